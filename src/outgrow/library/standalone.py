"""Runs the tool beside this file: python run.py NAME=VALUE ... A value is JSON, or else text."""

import importlib
import inspect
import json
import os
import sys
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from outgrow.sandbox.inside import imports, schemas
from outgrow.sandbox.inside.results import json_text

HERE = Path(__file__).resolve().parent


def value_of(text: str, schema: schemas.Schema) -> Any:
    kinds = {option.get("type") for option in schema.get("anyOf", [schema])}
    if kinds - {"null"} != {"string"}:
        with suppress(ValueError):
            return json.loads(text)
    return text


def provide_tools() -> None:
    imports.provide_here({path.stem: decode_source(path.read_bytes()) for path in HERE.glob("uses/*.py")})


def main() -> None:
    if any(b"TOOL_STATE" in path.read_bytes() for path in (HERE / "tool.py", *HERE.glob("uses/*.py"))):
        Path(os.environ.setdefault("TOOL_STATE", str(HERE.parent / "state"))).mkdir(exist_ok=True)
    provide_tools()
    source = decode_source((HERE / "tool.py").read_bytes())
    function, declared = importlib.import_module("tool").tool_func, schemas.of_parameters(source)
    given = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
    values = {name: value_of(text, declared.get(name, {})) for name, text in given.items()}
    parameters = inspect.signature(function).parameters.values()
    ordered = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY and p.name in values]
    result = imports.converting(function, source)(*ordered, **values)
    print(result if isinstance(result, str) else json_text(result) or repr(result))


if __name__ == "__main__":
    main()
