"""Folders as values, and seeded sequences of operations on them."""

import os
import random
from pathlib import Path

NAMES = ["a", "b", "c", "d", "e e", "caf\udce9", "-\n,:"]
# Run both directly and staged. It gives each operation's error, so that those are compared too.
OPERATE = """
import os, shutil

def operate(operations):
    errors = []
    for kind, path, other, number in operations:
        try:
            if os.path.realpath(os.path.dirname(path) or ".") != os.path.abspath(os.path.dirname(path)):
                continue
            if kind in ("write", "append"):
                with open(path, kind[0]) as file:
                    file.write(str(number) * (number % 50))
            elif kind == "open":
                open(path, "r+").close()
            elif kind == "mkdir":
                os.makedirs(path)
            elif kind == "remove":
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.remove(path)
            elif kind == "rename":
                os.rename(path, other)
            elif kind == "copy":
                shutil.copy2(path, other)
            elif kind == "link":
                os.symlink(os.path.basename(other), path)
            elif kind == "chmod":
                os.chmod(path, (0o700, 0o755, 0o770)[number % 3])
            elif kind == "touch":
                os.utime(path, (number, number))
            errors.append(0)
        except OSError:
            errors.append(1)
    return errors
"""
KINDS = ["append", "open", "mkdir", "copy", "link", "chmod", "touch"] + ["write", "remove", "rename"] * 3


def operations(seed, count, kinds=KINDS):
    chance = random.Random(seed)

    def path():
        return "/".join(chance.choices(NAMES, [9, 6, 3, 1, 1, 1, 1], k=chance.choice([1, 1, 2, 2, 3])))

    return [(chance.choice(kinds), path(), path(), chance.randrange(10**6)) for _ in range(count)]


def operate(folder, listed):
    scope, before = {}, Path.cwd()
    exec(OPERATE, scope)
    os.chdir(folder)
    try:
        return scope["operate"](listed)
    finally:
        os.chdir(before)


def fill(folder, seed):
    operate(folder, operations(f"folders {seed}", 4, ["mkdir"]))
    operate(folder, operations(f"files {seed}", 30, ["write"] * 5 + ["link", "chmod"]))


def tree(folder, times=True):
    """Each path with its mode, its bytes or target and, if asked, its time."""
    found = {}
    for top, folders, files in os.walk(folder):
        for path in (Path(top, name) for name in folders + files):
            status = path.lstat()
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(folder))] = status.st_mode, content, status.st_mtime_ns * times
    return found
