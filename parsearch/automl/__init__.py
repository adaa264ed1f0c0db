"""From a table to a learning problem: the target, the split, the preparation and the models."""
