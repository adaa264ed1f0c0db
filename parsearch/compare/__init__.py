"""``compare_searches``."""
