"""The one loop behind every pointwise op, loss and optimizer update."""
