"""Reads an Agent Skill: a folder with a SKILL.md, whose YAML header says what it is for."""

import re
import unicodedata
import zlib
from pathlib import Path

from msgspec import Struct

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.text import encodable, one_line, visible

CARD = "SKILL.md"
_HEADER = re.compile(r"\s*---[ \t\r]*\n(.*?)^---[ \t\r]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):(.*(?:\n(?:[ \t\r].*)?$)*)", re.MULTILINE)


class Header(Struct, frozen=True):
    name: str  # in lower case, with hyphens
    description: str
    only_by_name: bool = False  # its author does not want a model to pick it


def read_card(folder: Path) -> str:
    try:
        if not (folder / CARD).is_file():  # a pipe would never end
            raise OutgrowError(f"{folder / CARD} is not a file.")
        return files.read_text(folder / CARD, limits.TOOL_SOURCE_SIZE)
    except OSError as error:
        raise OutgrowError(f"Cannot read {folder / CARD}: {error.strerror}.") from None


def read_header(folder: Path) -> Header:
    found = _HEADER.match(read_card(folder)[: limits.SKILL_HEADER_CHARS])
    fields = _fields(found[1]) if found else {}
    name = _spelled(fields.get("name", "")) or _spelled(folder.name) or "unnamed"
    if not (description := visible(encodable(one_line(fields.get("description", ""), limits.KIB)))):
        hint = "Begin it with three lines: ---, then `description: what it is for`, then ---."
        raise OutgrowError(f"{folder / CARD} has no description.", hint)
    return Header(name, description, fields.get("disable-model-invocation", "").strip().lower() == "true")


def _spelled(name: str) -> str:
    """A checksum stands for the letters that a tool's name cannot have."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.lower()))
    ending = [f"{zlib.crc32(ascii(name).encode()):08x}"] * bool(re.search(r"[^\W_a-z0-9]", plain))
    return "-".join([*re.findall("[a-z0-9]+", plain), *ending])[: limits.SKILL_NAME_CHARS].rstrip("-")


def _fields(header: str) -> dict[str, str]:
    """Many are not quite YAML, which other agents let pass. Then each field is read by itself."""
    if fields := _as_yaml(header):
        return fields
    return {field[1]: _as_yaml(field[0]).get(field[1], field[2].strip()) for field in _FIELD.finditer(header)}


def _as_yaml(text: str) -> dict[str, str]:
    import yaml

    try:
        fields = yaml.load(text, yaml.BaseLoader)  # which makes nothing but strings, lists and dicts
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}
    return {k: v for k, v in fields.items() if isinstance(v, str)} if isinstance(fields, dict) else {}
