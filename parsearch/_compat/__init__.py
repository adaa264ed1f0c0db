"""Typed adapters for other libraries' private names."""
