"""TO BE WRITTEN."""

__all__: list[str] = []
