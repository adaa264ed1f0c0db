"""What runs in a child process: fitting, scoring and caches."""
