"""Recurrent layers: what a cell is, the cells themselves, and stacks of them."""
