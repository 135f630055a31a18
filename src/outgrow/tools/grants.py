"""What each tool has been allowed: by `--allow`, for this chat, or for good."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.library import needs
from outgrow.library.registry import ToolRegistry
from outgrow.paths import Home


class Grants:
    """They belong to a subject, which is a tool's name. Every need here is anchored."""

    def __init__(self, home: Home, workspace: Path, registry: ToolRegistry, allow: Iterable[str]) -> None:
        self._home = home
        self._registry = registry
        self._other_grants = home.state / "grants.json"  # the manifest lists learned tools only
        self._allowed = [needs.anchored(need, workspace) for need in allow]
        self._for_chat: dict[str, set[str]] = {}
        self.machine_for_chat = False

    @property
    def has_machine(self) -> bool:
        """No stored grant counts."""
        return self.machine_for_chat or "machine" in self._allowed

    def begin_chat(self) -> None:
        self._for_chat.clear()
        self.machine_for_chat = False

    def stored(self, subject: str) -> tuple[str, ...]:
        if self._registry.is_learned(subject):
            return self._registry.manifest.get(subject).grants
        return self._read_others().get(_holder(subject), ())

    def held(self, subject: str) -> tuple[str, ...]:
        return (*self._allowed, *self._for_chat.get(self._identity(subject), ()), *self.stored(subject))

    def grant(self, subject: str, granted: Iterable[str]) -> None:
        if "machine" in (granted := tuple(granted)):
            raise OutgrowError("machine is never stored.", "Give it for one run, with --allow machine.")
        self._store(subject, lambda old: tuple(dict.fromkeys([*old, *granted])))

    def grant_for_chat(self, subject: str, granted: Iterable[str]) -> None:
        self._for_chat.setdefault(self._identity(subject), set()).update(granted)

    def revoke(self, subject: str, revoked: Iterable[str] = ()) -> None:
        """Take back these, in every folder; with none named, all."""
        flags = {needs.flag(need) for need in revoked}
        self._for_chat.pop(self._identity(subject), None)
        self._store(subject, lambda old: tuple(g for g in old if flags and needs.flag(g) not in flags))

    def _identity(self, subject: str) -> str:
        """An answer for this chat is about the code that was shown, not about whatever takes its name."""
        return self._registry.manifest.get(subject).sha256 or _holder(subject)

    def _store(self, subject: str, change: Callable[[tuple[str, ...]], tuple[str, ...]]) -> None:
        if self._registry.is_learned(subject):
            self._registry.update(subject, lambda entry: replace(entry, grants=change(entry.grants)))
            return
        with files.locked(self._home.lock("grants")):
            grants = self._read_others()
            grants[_holder(subject)] = change(grants.get(_holder(subject), ()))
            files.write_atomically(self._other_grants, files.pretty_json(grants))

    def _read_others(self) -> dict[str, tuple[str, ...]]:
        return files.read_record(self._other_grants, dict[str, tuple[str, ...]], {})


def _holder(subject: str) -> str:
    """One answer covers both of the tools that write."""
    return "write_file" if subject == "edit_file" else subject
