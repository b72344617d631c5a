"""Losses as modules, by family. The mathematics is explained on the functions."""
