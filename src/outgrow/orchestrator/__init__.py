"""The loop that serves a request, and what it says to and hears from its model."""
