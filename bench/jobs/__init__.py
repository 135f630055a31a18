"""Real jobs on messy input, for any live model. See `python -m bench.jobs --help`."""
