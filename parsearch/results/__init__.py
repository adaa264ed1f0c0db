"""The result of a search, and what is computed from it."""
