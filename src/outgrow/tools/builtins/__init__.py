"""The tools that are always there. Each is a method, whose signature and docstring the model is shown."""
