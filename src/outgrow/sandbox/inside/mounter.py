"""Mounts overlays in a namespace of its own, and lends them as descriptors. It runs no tool's code."""

import json
import os
import socket
import sys

from . import kernel


def _mount(lower: str, upper: str, work: str) -> None:
    """Over its own work folder. Folders go by descriptor, since an option cannot hold every name."""
    folders = [os.open(path, os.O_PATH | os.O_DIRECTORY) for path in (lower, upper, work)]
    try:
        options = "lowerdir={},upperdir={},workdir={}".format(*(f"/proc/self/fd/{each}" for each in folders))
        kernel.mount_overlay(work, f"{options},userxattr,volatile")
    finally:
        for folder in folders:
            os.close(folder)


def _lend(overlay: str, inside: str, read_only: bool) -> int:
    """No link is followed: a call that is under way could have pointed one at any real folder."""
    folder = os.open(overlay, os.O_PATH)
    try:
        for name in filter(None, inside.split("/")):
            folder, outer = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder), folder
            os.close(outer)
        return kernel.copy_mount(".", folder=folder, read_only=read_only)
    finally:
        os.close(folder)


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    while message := control.recv(1 << 16):
        order = json.loads(message)
        try:
            if order["mount"]:
                _mount(*order["mount"])
            lent = _lend(*order["lend"])
        except OSError as error:
            control.send(str(error.errno).encode())
        else:
            socket.send_fds(control, [b"0"], [lent])
            os.close(lent)
