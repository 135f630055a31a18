"""What each role is told. The texts are the files beside this one."""

from datetime import date
from functools import cache
from pathlib import Path


@cache
def prompt(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8").strip()


def today() -> str:
    return f"Today is {date.today():%A %Y-%m-%d}."
