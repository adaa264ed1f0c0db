"""The planner, and the functions that workers run."""
