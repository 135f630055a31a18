"""How the agent changes itself: a reflector proposes, replay judges, and every change can be undone."""
