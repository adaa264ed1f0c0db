"""Typed adapters for other libraries' private names, and the names that have moved in this one."""
