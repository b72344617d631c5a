"""Losses by family. `reduction` and `pointwise` hold what they share."""
