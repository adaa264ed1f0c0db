"""Cross-validation, plain and nested, and ``evaluate``."""
