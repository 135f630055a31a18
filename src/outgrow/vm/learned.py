"""The tools that the guest learned. They reach the host as plain files: untested, and with no grants."""

import os
import re
import tempfile
from typing import NamedTuple

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.paths import Home
from outgrow.vm import archive, record
from outgrow.vm.ssh import HOME, Ssh

_TOOL = re.compile(rf"([A-Za-z][A-Za-z0-9_-]{{0,{limits.TOOL_NAME_CHARS - 1}}})\.py")
_SCRIPT = f"""mkdir -p {HOME}/tools && cd {HOME}/tools &&
    find . -maxdepth 2 -name '*.py' -print0 | {archive.COMMAND} --no-recursion --null -T -"""


class Learned(NamedTuple):
    name: str
    source: bytes
    tests: bytes
    problem: str = ""  # why it cannot be pulled


def fetch(ssh: Ssh, home: Home) -> list[Learned]:
    """Those of which the host has no exact copy."""
    with tempfile.TemporaryFile(dir=record.folder()) as file:
        if not ssh.download(_SCRIPT, file, limits.PULLED_SIZE):
            raise OutgrowError("Cannot read the guest's tools.", "Look at them with `outgrow vm shell`.")
        members = {str(member.path): member for member in archive.members(file)}

        def read(path: str) -> bytes | None:
            member = members.get(path)
            plain = member and member.kind == "file" and member.size <= limits.TOOL_SOURCE_SIZE
            return b"".join(archive.content(file, member)) if member and plain else None

        found = []
        for path in sorted(path for path in members if "/" not in path):
            name, source = path.removesuffix(".py"), read(path)
            if source is None or not _TOOL.fullmatch(path):
                most = limits.TOOL_SOURCE_SIZE
                problem = f"only a plain file with a tool's name, of up to {most:,} bytes, is copied"
                found.append(Learned(name, b"", b"", problem))
            elif not os.path.lexists(own := home.tools / path):
                found.append(Learned(name, source, read(f"tests/test_{path}") or b""))
            elif not own.is_file() or own.read_bytes() != source:
                found.append(Learned(name, b"", b"", "the host has another tool of that name"))
        return found


def keep(tool: Learned, home: Home) -> None:
    tests = home.tools / "tests" / f"test_{tool.name}.py"
    with files.locked(home.lock("tools")):
        for path, content in ((home.tools / f"{tool.name}.py", tool.source), (tests, tool.tests)):
            if content and not os.path.lexists(path):
                files.write_atomically(path, content)
