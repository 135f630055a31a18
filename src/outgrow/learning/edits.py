"""One small change to the agent. Each knows how to be made, taken back and announced."""

import hashlib
import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from outgrow.config import Config, Rule
from outgrow.learning.gist import says_much_the_same
from outgrow.text import one_line


def identified(rule: Rule | str) -> Rule:
    """A rule typed into config.json needs no id: one follows from its text and project."""
    rule = Rule(rule) if isinstance(rule, str) else rule
    if rule.id:
        return rule
    # Adding a rule replaces one of the same id, so those that can come in thousands have longer ones.
    digits = 10 if rule.project or rule.is_remembered else 5
    return replace(rule, id="r" + hashlib.sha256((rule.project + rule.text).encode()).hexdigest()[:digits])


def rules_of(config: Config) -> list[Rule]:
    return [identified(rule) for rule in config.rules]


class AddRule(Struct, frozen=True, tag=True):
    rule: Rule


class DropRule(Struct, frozen=True, tag=True):
    rule: Rule


class SetVerbosity(Struct, frozen=True, tag=True):
    old: str
    new: str


class SetOrchestration(Struct, frozen=True, tag=True):
    old: str
    new: str


class BuildTool(Struct, frozen=True, tag=True):
    description: str
    name: str = ""


SelfEdit = AddRule | DropRule | SetVerbosity | SetOrchestration | BuildTool


def apply(edit: SelfEdit, document: dict[str, Any]) -> None:
    """Make the edit in config.json's raw content, leaving all else as the user wrote it."""
    match edit:
        case AddRule(rule) | DropRule(rule):
            written = document.get("rules", [])
            known = (identified(msgspec.convert(each, Rule | str)) for each in written)
            others = [each for each, other in zip(written, known, strict=True) if other.id != rule.id]
            document["rules"] = others + [msgspec.to_builtins(rule)] * isinstance(edit, AddRule)
        case SetVerbosity(new=new):
            document["verbosity"] = new


def applied(edits: list[SelfEdit], config: Config) -> Config:
    document = msgspec.json.decode(msgspec.json.encode(config))
    for edit in edits:
        apply(edit, document)
    return msgspec.convert(document, Config)


def inverse(edit: SelfEdit) -> SelfEdit:
    match edit:
        case AddRule(rule):
            return DropRule(rule)
        case DropRule(rule):
            return AddRule(rule)
        case SetVerbosity(old, new) | SetOrchestration(old, new):
            return type(edit)(new, old)
    return edit


def amounts_to(edit: SelfEdit, other: SelfEdit) -> bool:
    match edit, other:
        case (AddRule(one), AddRule(two)) | (DropRule(one), DropRule(two)):
            return says_much_the_same(one.text, two.text)
        case (SetVerbosity(new=new), SetVerbosity(new=old)) | (
            SetOrchestration(new=new),
            SetOrchestration(new=old),
        ):
            return _essence(new) == _essence(old)
        case BuildTool(wanted), BuildTool(built):
            return says_much_the_same(wanted, built)
    return False


def _essence(source: str) -> list[str]:
    return re.sub(r"(?m)(^|\s)#.*", "", source).split()


def in_words(edit: SelfEdit) -> str:
    match edit:
        case AddRule(rule):
            return f'add the rule "{rule.text}"'
        case DropRule(rule):
            return f'drop the rule "{rule.text}"'
        case SetVerbosity(new=new):
            return f"set verbosity to {new}"
        case SetOrchestration():
            return "change orchestration.py"
        case BuildTool(description, name):
            return f"build {name or one_line(description, 80)}"
