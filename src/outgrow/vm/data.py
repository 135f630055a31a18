"""The files of `vm/`, which a checkout keeps at its top and a wheel inside this package."""

import tomllib

import msgspec

from outgrow import paths


class Release(msgspec.Struct, frozen=True):
    path: str
    sha256: str


class Catalogue(msgspec.Struct, frozen=True):
    default: str
    mirrors: list[str]
    releases: dict[str, Release]
    install: dict[str, str]


def read(name: str) -> str:
    checkout = paths.checkout()
    return ((checkout / "vm" if checkout else paths.PACKAGE / "vm/files") / name).read_text("utf-8")


def catalogue() -> Catalogue:
    return msgspec.convert(tomllib.loads(read("images.toml")), Catalogue)
