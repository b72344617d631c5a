"""The engine: it records operations and differentiates them, and knows almost none by name."""
