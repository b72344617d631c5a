"""Recurrent layers: the cells, and stacks of them."""
