"""Finding what a call depends on besides the values of its tensors, and testing that again."""
