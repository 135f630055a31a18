"""What each role is told. The texts are the files beside this one."""

from datetime import date
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def prompt(name: str) -> str:
    return (_FOLDER / f"{name}.md").read_text(encoding="utf-8").strip()


def today() -> str:
    return f"Today is {date.today():%A %Y-%m-%d}."


def examples(role: str) -> list[str]:
    """Worked examples for a small model: the user's turns and its own, by turns."""
    return prompt(f"examples/{role}").split("\n=====\n") if (_FOLDER / f"examples/{role}.md").exists() else []
