"""The code that runs inside bubblewrap, as the top-level package `inside`. It cannot import outgrow."""
