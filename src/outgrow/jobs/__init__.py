"""Saved calls that run with no model: by hand, or on a timer."""
