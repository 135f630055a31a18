"""Keys and secrets: from the environment or the home's `.env`, never from the workspace."""

import io
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import asdict, replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.keys import forms, values
from outgrow.paths import Home

MODEL_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OLLAMA_API_KEY")
_MODEL_URLS = ("GOOGLE_GEMINI_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST")
_Data = TypeVar("_Data")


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
        """A value for a tool, which from now on is masked unless it is a plain word or a setting."""
        with self._lock:
            self._granted.add(name)
            self._mask_values_of(name)
        return self.get(name)

    def mask(self, text: str) -> str:
        return self.masker()(text)

    def masked(self, data: _Data) -> _Data:
        """A copy of a record, list or dictionary with all its text masked."""
        return cast(_Data, _throughout(self.masker(), data))

    def masker(self) -> Callable[[str], str]:
        """`mask` for many texts at once, with one look at the file."""
        with suppress(OutgrowError, OSError):  # errors are masked too: a broken file is for `get` to report
            self._current()
        return partial(_masked, self._labels)

    def labels_in(self, text: str) -> set[str]:
        """What `mask` may have put there."""
        return {label for label in (forms.MASK, *self._labels.values()) if label in text}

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
                for name in {*MODEL_KEYS, *self._granted, *self._stored}:
                    self._mask_values_of(name)
            return self._stored

    def _mask_values_of(self, name: str) -> None:
        both = filter(None, (os.environ.get(name, "").strip(), self._stored.get(name, "")))
        secrets = (value for value in both if values.is_worth_masking(name, value, name in self._granted))
        masked = self._labels | {each: f"[{name}]" for value in secrets for each in values.spellings(value)}
        # Longest first: one secret may contain another.
        self._labels = dict(sorted(masked.items(), key=lambda item: -len(item[0])))

    def _read(self) -> dict[str, str]:
        try:
            text = files.read_text(self._home.env, limits.CONFIG_SIZE)
        except FileNotFoundError:
            return {}
        from dotenv import dotenv_values

        found = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value.strip() for name, value in found.items() if value}


def _version_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _masked(labels: dict[str, str], text: str) -> str:
    for value, label in labels.items():
        text = values.masked(text, value, label)
    return forms.masked(text)


def _throughout(mask: Callable[[str], str], data: Any) -> Any:
    inside = partial(_throughout, mask)
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, Struct):
        return replace(data, **{name: inside(item) for name, item in asdict(data).items()})
    if isinstance(data, dict):
        return {inside(name): inside(forms.masked_field(name, item)) for name, item in data.items()}
    return type(data)(map(inside, data)) if type(data) in (list, tuple) else data
