"""Taking a state dict from one library to the other."""

import io


def carried(state, source, target):
    """Return what `target` loads from the checkpoint that `source` saves."""
    file = io.BytesIO()
    source.save(state, file)
    file.seek(0)
    return target.load(file)
