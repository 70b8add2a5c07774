"""The Python functions that work on studies."""
