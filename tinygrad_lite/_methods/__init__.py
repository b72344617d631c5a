"""The operations of `ops`, bound as `Tensor`'s methods and grouped by subject."""
