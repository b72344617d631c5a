"""Copying, gathering and padding."""
