"""Reading a tar archive that the guest made, and so may have made to do harm.

tarfile reads each header, but does not walk the archive: it would follow extended headers of any size.
"""

import os
import tarfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Literal, NamedTuple

from outgrow import limits
from outgrow.errors import OutgrowError

COMMAND = "tar -c --format=gnu --hard-dereference"
_BLOCK = tarfile.BLOCKSIZE


class Member(NamedTuple):
    path: PurePosixPath  # relative, and never leading upward
    kind: Literal["file", "folder", "other"]
    executable: bool
    size: int
    offset: int


def members(file: IO[bytes]) -> list[Member]:
    try:
        return list(_walk(file))
    except (tarfile.HeaderError, ValueError) as error:
        raise OutgrowError(f"The guest sent a bad archive: {error}.", "Nothing was copied.") from None


def content(file: IO[bytes], member: Member) -> Iterator[bytes]:
    file.seek(member.offset)
    for start in range(0, member.size, limits.MIB):
        yield file.read(min(limits.MIB, member.size - start))


def _walk(file: IO[bytes]) -> Iterator[Member]:
    end, offset, long_name = file.seek(0, os.SEEK_END), 0, ""
    for _ in range(2 * limits.COPIED_FILES + 1):  # a long name has a header of its own
        file.seek(offset)
        if (block := file.read(_BLOCK)) == bytes(_BLOCK):
            return
        header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        offset += _BLOCK
        if not 0 <= header.size <= end - offset:
            raise ValueError("it is cut short")
        if header.type == tarfile.GNUTYPE_LONGNAME:
            if header.size > limits.GUEST_PATH_SIZE:
                raise ValueError("a name is too long")
            long_name = os.fsdecode(file.read(header.size).partition(b"\0")[0])
        elif header.type != tarfile.GNUTYPE_LONGLINK:
            path, long_name = PurePosixPath(long_name or header.name), ""
            if path.is_absolute() or ".." in path.parts:
                raise ValueError("a name leads out of its folder")
            regular = header.type in (tarfile.REGTYPE, tarfile.AREGTYPE)
            kind: Literal["file", "folder", "other"] = (
                "file" if regular else "folder" if header.isdir() else "other"
            )
            yield Member(path, kind, bool(header.mode & 0o100), header.size, offset)
        offset += -(-header.size // _BLOCK) * _BLOCK
    raise ValueError(f"it holds more than {limits.COPIED_FILES:,} files")
