"""The coordinator and the loop that drives it."""
