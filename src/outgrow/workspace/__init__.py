"""The user's folder: what in it is hidden or protected, and how a change to it is undone."""
