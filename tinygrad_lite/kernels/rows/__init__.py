"""Reductions, scans and losses along one dimension."""
