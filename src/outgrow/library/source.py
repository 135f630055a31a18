"""Python source that we read but never run."""

import ast
import importlib.util
import warnings
from pathlib import Path

from outgrow import limits
from outgrow.text import python_bytes


class InvalidCode(ValueError):
    """Its text lists the problems."""


def read_source(path: Path) -> str:
    """Decoded as Python itself would."""
    try:
        with path.open("rb") as file:
            return importlib.util.decode_source(file.read(limits.TOOL_SOURCE_SIZE * 4 + 1))
    except (SyntaxError, ValueError, LookupError):
        raise InvalidCode("it is not UTF-8, so save it as UTF-8") from None
    except OSError as error:
        raise InvalidCode(f"it cannot be read: {error.strerror}") from None


def parse_python(source: str) -> ast.Module:
    if len(source) > limits.TOOL_SOURCE_SIZE:
        raise InvalidCode(f"it is longer than the limit of {limits.TOOL_SOURCE_SIZE:,} bytes")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(python_bytes(source))
    except SyntaxError as error:
        raise InvalidCode(f"line {error.lineno}: {error.msg}") from None
    except (ValueError, LookupError, RecursionError, MemoryError):
        raise InvalidCode("it is nested too deeply, or is not text") from None
