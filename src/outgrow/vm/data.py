"""The files of `vm/`, which a checkout keeps at its top and a wheel inside this package."""

import tomllib
from pathlib import Path

import msgspec

from outgrow import paths

NAMES = ("images.toml", "user-data.yaml")
PACKAGED = Path("vm/files")


class Release(msgspec.Struct, frozen=True):
    path: str
    sha256: str


class Catalogue(msgspec.Struct, frozen=True):
    default: str
    mirrors: list[str]
    releases: dict[str, Release]
    install: dict[str, str]


def read(name: str) -> str:
    packaged = paths.PACKAGE / PACKAGED
    return ((packaged if packaged.is_dir() else paths.PACKAGE.parents[1] / "vm") / name).read_text("utf-8")


def catalogue() -> Catalogue:
    return msgspec.convert(tomllib.loads(read("images.toml")), Catalogue)
