"""Taking a state dict from one library to the other."""


def carried(state, source, target):
    """Return a copy of a nest of containers, with the tensors of `source` as those of `target`."""
    if isinstance(state, source.Tensor):
        return target.tensor(state.detach().numpy())
    if isinstance(state, dict):
        return type(state)({key: carried(value, source, target) for key, value in state.items()})
    if isinstance(state, list | tuple):
        return type(state)(carried(item, source, target) for item in state)
    return state
