"""What staging has to know of git: where a repository is, what in it runs code, and what is only a cache."""

import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from outgrow.workspace.changes import Edit, Entry, text_of
from outgrow.workspace.places import entries, opened, parent, within

# Settings that shape what is committed, name no program and hold no secret.
PREFERENCES = r"""(user|author|committer)\.(name|email)|user\.useconfigonly|init\.defaultbranch
    |core\.(autocrlf|eol|safecrlf|whitespace|quotepath|abbrev|commentchar|precomposeunicode)
    |i18n\.(commit|logoutput)encoding|commit\.cleanup|apply\.whitespace|rerere\.(enabled|autoupdate)
    |merge\.(ff|log|conflictstyle|renames|renormalize|autostash)|rebase\.(autosquash|autostash|updaterefs)
    |pull\.(rebase|ff)|push\.(default|autosetupremote|followtags)|fetch\.(prune|prunetags)
    |branch\.autosetup(merge|rebase)|diff\.(algorithm|renames)"""
# Settings that name no program and lead to no other settings. Any other is asked about.
_HARMLESS = re.compile(
    PREFERENCES
    + r"""|core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|sparse\w+)
    |core\.(excludesfile|longpaths|compression|untrackedcache|preloadindex|trustctime|checkstat)
    |extensions\.(objectformat|refstorage)|(color|advice|column|status|index|feature|grep)\..+
    |diff\.(context|colormoved|mnemonicprefix|noprefix|renamelimit)|log\.(date|decorate|follow|abbrevcommit)
    |(branch|tag)\.sort|commit\.verbose|gc\.auto|remote\.pushdefault
    |branch\..+\.(remote|pushremote|merge|rebase|description)
    |remote\..+\.(url|pushurl|fetch|push|tagopt|mirror|prune|promisor|partialclonefilter)
    |submodule\.(.+\.)?(url|active)""",
    re.VERBOSE,
)
_SWITCHED_OFF = re.compile(r"(commit\.gpgsign|tag\.gpgsign|core\.fsmonitor)\nfalse")
# Every step of a rebase but exec, and the strategies that are no programs of their own.
_STEP = "pick|reword|edit|squash|fixup|drop|break|label|reset|merge|update-ref|noop|[presfdbltmu]"
_STEPS = re.compile(rf"((#.*|({_STEP})( .*)?)?\n)*")
_STRATEGY = re.compile(r"(ort|recursive|resolve|octopus|ours|subtree)\n")
_HELPER = re.compile(r"[\w+.-]+::|-")  # a URL such as ext::COMMAND
_OBJECT = re.compile(r"/objects/(\w\w/|\w\w/\w\w/|pack/pack-)[0-9a-f]{38,64}(\.\w+)?$")  # also Git LFS's
_ENTRIES = [struct.Struct(f">24xI12x{size}sH") for size in (20, 32)]  # the mode, SHA-1 or SHA-256, the flags
_NAME_LENGTH = 0xFFF
_EXTENDED = 0x4000
_LARGEST_INDEX = 1 << 28


def enclosing(workspace: str) -> str:
    """The top of the working tree that the workspace is a part of, if it lies above."""
    folder = workspace
    while folder and not os.path.lexists(f"{folder}/.git"):
        folder = parent(folder)
    return "" if folder == workspace else folder


def shared_folder(top: str) -> str:
    """For a linked worktree, its repository's folder. That must name the worktree too, or it could be any."""
    with suppress(OSError, ValueError):
        own = Path(top, Path(top, ".git").read_text().removeprefix("gitdir:").strip()).resolve()
        named = (own / (own / "gitdir").read_text().strip()).resolve()
        if named == Path(top, ".git") and own.parent.name == "worktrees":
            return str(own.parent.parent)
    return ""


def running_code(edits: Sequence[Edit], find: Callable[[str, Entry], str], workspace: str) -> list[Edit]:
    """The edits after which git could run a program that it would not have run before."""
    new = {edit.path for edit in edits if edit.after}
    top = enclosing(workspace) or workspace
    elsewhere = _code_elsewhere(top)
    worktrees = f"{shared_folder(top) or f'{top}/.git'}/worktrees"
    leading = {str(folder) for path in elsewhere for folder in Path(path).parents}

    def is_repository(folder: str) -> bool:
        head = f"{folder}/HEAD"
        return folder.endswith("/.git") or head in new or os.path.lexists(head)

    def text(edit: Edit) -> str:
        """What fits no pattern, unless it is a file of text."""
        found = text_of(edit.path, edit.after, find) if edit.after and edit.after.kind == "file" else None
        return "\0" if found is None else found

    def adds_worktree(edit: Edit) -> bool:
        """Of this repository, whose settings and hooks it shares, unless those lie in each working tree."""
        folder, _, name = edit.path.rpartition("/")
        if name == "commondir":
            return parent(folder) == worktrees and text(edit) == "../..\n"
        named = re.fullmatch(rf"gitdir: ({re.escape(worktrees)}/[^/\r\n]+)\n", text(edit))
        has_own_code = any(within(path, [top]) for path in elsewhere)
        return bool(named and os.path.realpath(named[1]) == named[1]) and not has_own_code

    def is_risky(edit: Edit, after: Entry) -> bool:
        folder, _, name = edit.path.rpartition("/")
        if within(edit.path, elsewhere) or edit.path in leading:
            return not after.is_folder
        if name == ".git" or (name == "commondir" and is_repository(folder)):
            return not after.is_folder and not adds_worktree(edit)
        if folder == worktrees or (name in ("hooks", "worktrees", "rebase-merge") and is_repository(folder)):
            return not after.is_folder
        if name in ("config", "config.worktree") and is_repository(folder) and not after.is_folder:
            old = _settings(edit.path) if edit.before and edit.before.kind == "file" else set()
            return after.kind != "file" or not all(map(_is_harmless, _settings(find(edit.path, after)) - old))
        if name == "HEAD" and not edit.before:  # this makes a repository of what lay there before
            config, hooks = f"{folder}/config", entries(f"{folder}/hooks")
            settings = _settings(config) if os.path.isfile(config) else set()
            is_plain = all(map(_is_harmless, settings)) and not os.path.lexists(f"{folder}/commondir")
            return not is_plain or not all(hook.endswith(".sample") for hook in hooks)
        if name == "git-rebase-todo":
            return not _STEPS.fullmatch(text(edit))
        if edit.path.endswith("/rebase-merge/strategy"):
            return not _STRATEGY.fullmatch(text(edit))
        above = (edit.path[: found.start()] for found in re.finditer("/hooks(?=/)", edit.path))
        is_hook = any(
            is_repository(each) for each in above if each == parent(folder) or each.endswith("/.git")
        )
        return is_hook and not name.endswith(".sample") and not after.is_folder

    return [edit for edit in edits if edit.after and not edit.private and is_risky(edit, edit.after)]


def untracked_by(edits: Sequence[Edit], find: Callable[[str, Entry], str], workspace: str) -> Iterator[str]:
    """The files that git tracks before the edits, and not after."""
    for edit in edits:
        if edit.before and edit.after and is_index(edit.path) and edit.after.kind == "file":
            top, _, inside = edit.path.rpartition("/.git/")
            top = top if inside == "index" else enclosing(workspace) or workspace
            old, new = index_of(edit.path), index_of(find(edit.path, edit.after))
            if old and new is not None:
                yield from {
                    f"{top}/{os.fsdecode(name)}" for name in {e[0] for e in old} - {e[0] for e in new}
                }


def is_own(path: str) -> bool:
    """Whether it is a repository's folder, or lies in one."""
    return any(
        each.name == ".git" or (os.path.isfile(each / "HEAD") and os.path.isdir(each / "objects"))
        for each in (Path(path), *Path(path).parents)
    )


def is_object(path: str) -> bool:
    """Whether its name stands for its contents."""
    return bool(_OBJECT.search(path))


def is_index(path: str) -> bool:
    return path.endswith("/index") and "/.git/" in path


def is_same_index(one: str, other: str) -> bool:
    """Whether they differ only in what git remembers of the files' times."""
    return (index := index_of(one)) is not None and index == index_of(other)


def _code_elsewhere(top: str) -> set[str]:
    """The hooks and settings that this repository keeps outside its folder, by a setting or by a link."""
    folder = shared_folder(top) or f"{top}/.git"
    hooks, included = [f"{folder}/hooks"], []
    with suppress(OSError):
        if re.search(rb"(?i)hookspath|include", Path(folder, "config").read_bytes()):
            for key, _, value in (setting.partition("\n") for setting in _settings(f"{folder}/config")):
                if key == "core.hookspath" and value:
                    hooks.append(os.path.join(top, os.path.expanduser(value)))
                elif key.startswith("include") and key.endswith(".path"):
                    included.append(os.path.join(folder, os.path.expanduser(value)))
    named = [*hooks[1:], *included]
    links = filter(
        os.path.islink, [f"{folder}/config", hooks[0], *(p for each in hooks for p in entries(each))]
    )
    return {*map(os.path.normpath, named), *map(os.path.realpath, (*named, *links))}


def index_of(path: str) -> list[tuple[bytes, object]] | None:
    """Each name, with what is staged for it. None where the file cannot be read as an index."""
    with suppress(OSError), opened(path) as file:
        if os.fstat(file.fileno()).st_size <= _LARGEST_INDEX:
            index = file.read()
            for entry in _ENTRIES:  # the file does not say which hash it uses
                with suppress(ValueError, IndexError, struct.error):
                    return list(_indexed(index, entry))
    return None


def _indexed(index: bytes, entry: struct.Struct) -> Iterator[tuple[bytes, object]]:
    signature, version, count = struct.unpack_from(">4sII", index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    start, name = 12, b""
    for _ in range(count):
        mode, blob, flags = entry.unpack_from(index, start)
        at = start + entry.size + 2 * bool(flags & _EXTENDED)
        more_flags, shared = index[start + entry.size : at], 0
        if version == 4:  # a name is the one before it, less some bytes and with a new ending
            dropped = index[at] & 0x7F
            while index[at] & 0x80 and dropped <= len(name):
                at += 1
                dropped = (dropped + 1) << 7 | index[at] & 0x7F
            at, shared = at + 1, max(len(name) - dropped, 0)
        end = index.index(0, at)
        name = name[:shared] + index[at:end]
        if min(len(name), _NAME_LENGTH) != flags & _NAME_LENGTH or shared > _NAME_LENGTH:
            raise ValueError
        yield name, (mode, blob, flags, more_flags)
        start = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
    if index[start : start + 4] == b"link":  # the entries are in another file
        yield b"", index[start:]


def _is_harmless(setting: str) -> bool:
    key, _, value = setting.partition("\n")
    return bool(_SWITCHED_OFF.fullmatch(setting) or (_HARMLESS.fullmatch(key) and not _HELPER.match(value)))


def _settings(file: str) -> set[str]:
    """As git itself reads them."""
    import subprocess

    command = ["git", "config", "--no-includes", "--null", "--list", "--file", file]
    try:
        listed = subprocess.check_output(
            command, cwd="/", env={"PATH": os.defpath}, stderr=subprocess.DEVNULL, timeout=10
        )
    except (OSError, subprocess.SubprocessError):
        return {f"unreadable {file}"}
    return set(os.fsdecode(listed).split("\0")) - {""}
