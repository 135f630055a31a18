"""Keys and secrets: from the environment or the home's `.env`, never from the workspace."""

import io
import os

from outgrow import files, limits
from outgrow.paths import Home

MODEL_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OLLAMA_API_KEY")
_ADDRESSES = {"GOOGLE_GEMINI_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST"}
_SHORTEST_MASKED = 8  # masking "dummy" or "1" everywhere would garble results and protect nothing


class Keys:
    """Looks names up without exporting them, so no child process inherits what `.env` holds."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._stored = self._read()
        self._masked: dict[str, str] = {}
        for name in {*MODEL_KEYS, *self._stored} - _ADDRESSES:
            self._mask_values_of(name, _SHORTEST_MASKED)

    def get(self, name: str) -> str:
        """The value, or "" where it is not set."""
        return os.environ.get(name, "").strip() or self._stored.get(name, "")

    def secret(self, name: str) -> str:
        """A value for a tool, which from now on is masked."""
        self._mask_values_of(name, 1)
        return self.get(name)

    def mask(self, text: str) -> str:
        for value, label in self._masked.items():
            text = text.replace(value, label)
        return text

    def save(self, name: str, value: str) -> None:
        from dotenv import set_key

        with files.locked(self._home.lock("env")), files.writing(self._home.env):
            self._home.env.touch(files.PRIVATE)
            self._home.env.chmod(files.PRIVATE)
            set_key(self._home.env, name, value, encoding="utf-8")
        self._stored[name] = value
        self._mask_values_of(name, _SHORTEST_MASKED)

    def _mask_values_of(self, name: str, shortest: int) -> None:
        values = (os.environ.get(name, "").strip(), self._stored.get(name, ""))
        masked = self._masked | {value: f"[{name}]" for value in values if len(value) >= shortest}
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
