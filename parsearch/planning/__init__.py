"""The planner, and its plan as plain data."""
