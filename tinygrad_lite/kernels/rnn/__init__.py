"""Recurrent layers, and the gated linear unit."""
