"""What is known about a tool without running it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, field

from outgrow import limits, literals
from outgrow.events import CREATE
from outgrow.sandbox.inside import schemas
from outgrow.text import one_line

ParameterKind = Literal["positional", "either", "keyword", "*", "**"]


class Call(Struct, frozen=True):
    name: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def tag(self) -> str:
        if self.name == CREATE:
            return f"[{CREATE}: {' '.join(map(str, [*self.args, *self.kwargs.values()]))}]"
        return f"[TOOL: {literals.spelled_call(self.name, self.args, self.kwargs)}]"


class BadArguments(ValueError):
    """The arguments do not fit the signature."""


class Parameter(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: ParameterKind = "either"
    annotation: str = ""
    schema: schemas.Schema = field(default_factory=dict)
    default: str = ""  # as source text

    @property
    def required(self) -> bool:
        return not self.default and self.kind not in ("*", "**")

    def read(self, text: str) -> Any:
        if not schemas.takes_text(self.schema):
            with suppress(literals.NotLiteral):
                return literals.parse(text)
        return text

    def fitted(self, value: Any) -> Any:
        if value is None and self.default == "None":
            return None
        try:
            return schemas.fitted(value, self.schema)
        except ValueError:
            wanted = self.annotation or "something else"
            raise BadArguments(f"{self.name} must be {wanted}, not {one_line(repr(value), 60)}") from None


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str
    signature: str  # name(parameters) -> result, as source text
    parameters: tuple[Parameter, ...] = ()
    doc: str = ""
    returns: str = ""  # the annotation, as source text
    needs: tuple[str, ...] = ()  # what it declares, as `--allow` spells it
    requires: tuple[str, ...] = ()
    timeout: float = limits.TOOL_TIME
    uses: tuple[str, ...] = ()  # what it imports from `tools`
    keeps_state: bool = False
    server: str = ""  # the MCP server that offers it
    remote_name: str = ""  # and what that server calls it

    @property
    def line(self) -> str:
        """How the tool is listed to a model."""
        description = one_line(self.description, limits.DESCRIPTION_CHARS)
        return f"{one_line(self.signature, 400)}: {description}{self.notes}"

    @property
    def notes(self) -> str:
        """What an MCP server says of its parameters, such as their units."""
        said = one_line("; ".join(self.doc.splitlines()).replace(".; ", "; "), limits.NOTES_CHARS)
        return f" ({said})" if self.server and said else ""

    @property
    def short_line(self) -> str:
        """For one that is unlikely to be needed."""
        names = ", ".join(parameter.name for parameter in self.parameters if parameter.required)
        optional = not all(parameter.required for parameter in self.parameters)
        description = one_line(self.description, limits.DESCRIPTION_CHARS // 3)
        return f"{self.name}({one_line(names, 60)}{', ...' * optional}): {description}".replace("(, ", "(")

    @property
    def json_schema(self) -> schemas.Schema:
        named = [parameter for parameter in self.parameters if parameter.kind not in ("*", "**")]
        return {
            "type": "object",
            "properties": {parameter.name: schemas.portable(parameter.schema) for parameter in named},
            "required": [parameter.name for parameter in named if parameter.required],
        }

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name, so that calls can be shown and compared however they were written."""
        names = [parameter.name for parameter in self._of("positional", "either")]
        surplus = {"*": list(args[len(names) :])} if len(args) > len(names) else {}
        return dict(zip(names, args, strict=False)) | surplus | dict(kwargs)

    def text_lacking(self, call: Call) -> str:
        """The argument, if any, that a fenced block after the call's tag would be."""
        given = self.named(call.args, call.kwargs)
        lacking = (p.name for p in self.parameters if p.required and p.name not in given)
        return next((name for name in lacking if name in ("code", "command", "content")), "")

    def from_words(self, words: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """Arguments as typed in a shell: VALUE or NAME=VALUE, where text needs no quotes."""
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        by_name, ordered = {p.name: p for p in self.parameters}, self._of("positional", "either", "*")
        for word in words:
            name, equals, text = word.partition("=")
            if equals and (name in by_name or name.isidentifier()):
                if name in kwargs:
                    raise BadArguments(f"{name} is given twice")
                kwargs[name] = by_name.get(name, Parameter(name)).read(text)
            else:
                args.append(ordered[min(len(args), len(ordered) - 1)].read(word) if ordered else word)
        return args, kwargs

    def as_words(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
        """What `from_words` reads as these arguments."""
        by_name, words = {p.name: p for p in self.parameters}, []
        named = self.named(args, kwargs)
        for name, value in (kwargs if "*" in named else named).items():
            parameter = by_name.get(name, Parameter(name))
            if repr(value) != parameter.default:
                is_plain = isinstance(value, str) and parameter.read(value) == value
                words.append(f"{name}={value if is_plain else repr(value)}")
        return [*(str(value) for value in args if "*" in named), *words]

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments checked against the signature, and converted to its types."""
        ordered, rest, extra = self._of("positional", "either"), self._of("*"), self._of("**")
        if len(args) > len(ordered) and not rest:
            raise BadArguments(f"{len(args)} positional arguments are too many")
        values, keywords = list(args), dict(kwargs)
        # Native function calling names every argument, even those that Python wants by position.
        for parameter in ordered[len(values) :]:
            if parameter.kind != "positional" or parameter.name not in keywords:
                break
            values.append(keywords.pop(parameter.name))
        given = {parameter.name for parameter in ordered[: len(values)]}
        known = {parameter.name: parameter for parameter in self._of("either", "keyword")}
        problems = [f"{name} is given twice" for name in keywords if name in given]
        problems += [f"there is no argument {name}" for name in keywords if name not in known and not extra]
        present = given | keywords.keys()
        problems += [f"{p.name} is missing" for p in self.parameters if p.required and p.name not in present]
        if problems:
            raise BadArguments("; ".join(problems))
        takers = ordered + rest * len(values)
        return (
            tuple(parameter.fitted(value) for parameter, value in zip(takers, values, strict=False)),
            {name: (known.get(name) or extra[0]).fitted(value) for name, value in keywords.items()},
        )

    def _of(self, *kinds: ParameterKind) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.kind in kinds]
