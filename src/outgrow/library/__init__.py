"""The tools: how they are read, stored, found, permitted and called."""
