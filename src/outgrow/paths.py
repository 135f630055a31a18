"""Where outgrow keeps things."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def checkout() -> Path | None:
    """The source tree that the program runs from, unless it is an installed copy."""
    root = PACKAGE.parent.parent
    return root if PACKAGE.parent.name == "src" and (root / "main.py").is_file() else None


def manual_pages() -> list[Path]:
    """A checkout keeps them at its top, and a wheel inside the package."""
    return sorted(((checkout() or PACKAGE) / "docs").glob("*.md"))


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "outgrow"


class Home:
    """The folder that holds one agent: its configuration, keys, tools and chats."""

    def __init__(self, root: Path | str | None = None) -> None:
        chosen = root or os.environ.get("OUTGROW_HOME") or checkout() or data_folder()
        self.root = Path(chosen).expanduser().resolve()
        self.config = self.root / "config.json"
        self.env = self.root / ".env"
        self.orchestration = self.root / "orchestration.py"
        self.tools = self.root / "tools"
        self.skills = self.root / "skills"
        self.chats = self.root / "chats"
        self.state = self.root / "state"  # all that is not meant to be read or edited by hand

    def lock(self, name: str) -> Path:
        return self.state / f"{name}.lock"
