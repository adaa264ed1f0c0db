"""Trials with a quick model, which show what would flatter a run's score."""
