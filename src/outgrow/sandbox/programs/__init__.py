"""Built-in tools that run in the sandbox like any other. They are read as text."""

from functools import cache
from pathlib import Path


@cache
def program(name: str) -> str:
    """The source of run_bash, fetch_url or ping."""
    return Path(__file__).with_name(f"{name}.py").read_text("utf-8")
