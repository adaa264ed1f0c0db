"""Rules that answer several candidates from one piece of work."""
