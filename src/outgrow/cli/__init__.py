"""The command line. Each command's module is loaded only when it runs."""

from outgrow.cli.main import main

__all__ = ["main"]
