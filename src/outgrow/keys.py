"""Keys and secrets: from the environment or the home's `.env`, never from the workspace."""

import io
import json
import os
import re

from outgrow import files, limits
from outgrow.paths import Home

MODEL_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OLLAMA_API_KEY")
_SOUNDS_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|AUTH|CREDENTIAL", re.IGNORECASE)


class Keys:
    """Looks names up without exporting them, so no child process inherits what `.env` holds."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._stored = self._read()
        self._masked: dict[str, str] = {}
        for name in {*MODEL_KEYS, *filter(_SOUNDS_SECRET.search, self._stored)}:
            self._mask_values_of(name, limits.SHORTEST_MASKED)

    def get(self, name: str) -> str:
        """The value, or "" where it is not set."""
        return os.environ.get(name, "").strip() or self._stored.get(name, "")

    def stored(self, name: str) -> str:
        return self._stored.get(name, "")

    def secret(self, name: str) -> str:
        """A value for a tool, which from now on is masked."""
        self._mask_values_of(name, 1)
        return self.get(name)

    def mask(self, text: str) -> str:
        for value, label in self._masked.items():
            if len(value) < limits.SHORTEST_MASKED:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", label, text)
            else:
                text = text.replace(value, label)
            if len(value) >= 2 * limits.MASKED_PIECE:
                text = _without_pieces(text, value, label)
        return text

    def labels_in(self, text: str) -> set[str]:
        """What `mask` may have put there."""
        return {label for label in self._masked.values() if label in text}

    def save(self, name: str, value: str) -> None:
        from dotenv import set_key

        with files.locked(self._home.lock("env")), files.writing(self._home.env):
            self._home.env.touch(files.PRIVATE)
            self._home.env.chmod(files.PRIVATE)
            set_key(self._home.env, name, value, encoding="utf-8")
        self._stored[name] = value
        self._mask_values_of(name, limits.SHORTEST_MASKED)

    def _mask_values_of(self, name: str, shortest: int) -> None:
        values = (os.environ.get(name, "").strip(), self._stored.get(name, ""))
        forms = (form for value in values if len(value) >= shortest for form in _spellings(value))
        masked = self._masked | dict.fromkeys(forms, f"[{name}]")
        # Longest first: one secret may contain another.
        self._masked = dict(sorted(masked.items(), key=lambda item: -len(item[0])))

    def _read(self) -> dict[str, str]:
        try:
            text = files.read_text(self._home.env, limits.CONFIG_SIZE)
        except FileNotFoundError:
            return {}
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value.strip() for name, value in values.items() if value}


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
