"""Where results go as they arrive."""
