"""Running a function of one example on a whole batch, which is what `vmap` does."""
