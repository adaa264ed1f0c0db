"""The one description of a search space."""
