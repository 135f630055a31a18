"""Calling tools: one `call` for every kind, with its permissions, and the tools that are built in."""
