"""TO BE WRITTEN."""

load = save = None
