"""Keys and secrets: from the environment or the home's `.env`, never from the workspace."""

import io
import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.paths import Home

MODEL_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OLLAMA_API_KEY")
_MODEL_URLS = ("GOOGLE_GEMINI_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST")
_SOUNDS_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|AUTH|CREDENTIAL", re.IGNORECASE)


class Keys:
    """Looks names up without exporting them, so no child process inherits what `.env` holds.

    It follows changes to that file. A value that was once masked stays masked.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._version: tuple[int, ...] | None = None  # of the file that `_stored` was read from
        self._stored: dict[str, str] = {}
        self._granted: set[str] = set()
        self._labels: dict[str, str] = {}  # for each value that is masked
        self._current()

    def get(self, name: str) -> str:
        """The value, or "" where it is not set."""
        return os.environ.get(name, "").strip() or self.stored(name)

    def is_set(self, name: str) -> bool:
        return bool(self.get(name))

    def stored(self, name: str) -> str:
        return self._current().get(name, "")

    def names(self) -> list[str]:
        """Those in `.env` that a tool could be granted."""
        names = self._current().keys() - {*MODEL_KEYS, *_MODEL_URLS}
        return sorted(name for name in names if name.isascii() and name.isidentifier())

    def secret(self, name: str) -> str:
        """A value for a tool, which from now on is masked."""
        with self._lock:
            self._granted.add(name)
            self._mask_values_of(name)
        return self.get(name)

    def mask(self, text: str) -> str:
        return self.masker()(text)

    def masker(self) -> Callable[[str], str]:
        """`mask` for many texts at once, with one look at the file."""
        with suppress(OutgrowError, OSError):  # errors are masked too: a broken file is for `get` to report
            self._current()
        return partial(_masked, self._labels)

    def labels_in(self, text: str) -> set[str]:
        """What `mask` may have put there."""
        return {label for label in self._labels.values() if label in text}

    def save(self, name: str, value: str) -> None:
        from dotenv import set_key

        with files.locked(self._home.lock("env")), files.writing(self._home.env):
            self._home.env.touch(files.PRIVATE)
            self._home.env.chmod(files.PRIVATE)
            set_key(self._home.env, name, value, encoding="utf-8")
        self._version = None  # a file's times can be too coarse to show so quick a change

    def _current(self) -> dict[str, str]:
        """What the file holds now, for one `stat` unless it has changed."""
        with self._lock:
            if (version := _version_of(self._home.env)) != self._version:
                self._stored, self._version = self._read(), version
                for name in {*MODEL_KEYS, *self._granted, *filter(_SOUNDS_SECRET.search, self._stored)}:
                    self._mask_values_of(name)
            return self._stored

    def _mask_values_of(self, name: str) -> None:
        shortest = 1 if name in self._granted else limits.SHORTEST_MASKED
        values = (os.environ.get(name, "").strip(), self._stored.get(name, ""))
        forms = (form for value in values if len(value) >= shortest for form in _spellings(value))
        masked = self._labels | dict.fromkeys(forms, f"[{name}]")
        # Longest first: one secret may contain another.
        self._labels = dict(sorted(masked.items(), key=lambda item: -len(item[0])))

    def _read(self) -> dict[str, str]:
        try:
            text = files.read_text(self._home.env, limits.CONFIG_SIZE)
        except FileNotFoundError:
            return {}
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value.strip() for name, value in values.items() if value}


def _version_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _masked(labels: dict[str, str], text: str) -> str:
    for value, label in labels.items():
        if len(value) < limits.SHORTEST_MASKED:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", label, text)
        else:
            text = text.replace(value, label)
        if len(value) >= 2 * limits.MASKED_PIECE:
            text = _without_pieces(text, value, label)
    return text


def _without_pieces(text: str, value: str, label: str) -> str:
    """Where long text was cut, a secret's beginning can end a line, or its end begin one."""
    size = limits.MASKED_PIECE
    if value[:size] in text or value[-size:] in text:
        for length in range(len(value) - 1, size - 1, -1):
            head, tail = re.escape(value[:length]), re.escape(value[-length:])
            text = re.sub(rf"(?m){head}$|(?:^|(?<=: )){tail}", label, text)
    return text


def _spellings(value: str) -> set[str]:
    """As it is, and as it comes out of JSON, a repr or a URL."""
    if re.fullmatch(r"[\w.-]+", value, re.ASCII):
        return {value}
    from urllib.parse import quote, quote_plus

    escaped = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    raw = os.fsencode(value)
    return {value, *(text[1:-1] for text in escaped), quote(raw), quote(raw, safe=""), quote_plus(raw)}
