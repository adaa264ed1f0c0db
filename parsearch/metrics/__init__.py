"""Scoring, written once."""
