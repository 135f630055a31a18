"""Runs the tool beside this file: python run.py NAME=VALUE ... A value is JSON, or else text."""

import datetime
import decimal
import inspect
import json
import os
import re
import runpy
import sys
from collections.abc import Callable
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from outgrow.sandbox.inside import imports
from outgrow.sandbox.inside.results import finished, plain

HERE = Path(__file__).resolve().parent
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "str": str,
    "bool": lambda text: json.loads(text.lower()),
    "Path": Path,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "Decimal": decimal.Decimal,
}


def value_of(text: str, parameter: inspect.Parameter | None) -> Any:
    annotation = parameter.annotation if parameter else ""
    spelled = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    kinds = set(re.findall(r"\w+\b(?!\.)", spelled)) - {"Optional", "Union", "None", "NoneType"}
    if len(kinds) == 1 and (convert := FROM_TEXT.get(kinds.pop())):
        return convert(text)
    try:
        return json.loads(text)
    except ValueError:
        return text


def provide_tools() -> None:
    imports.provide_here({path.stem: decode_source(path.read_bytes()) for path in HERE.glob("uses/*.py")})


def main() -> None:
    source = HERE / "tool.py"
    if any(b"TOOL_STATE" in path.read_bytes() for path in (source, *HERE.glob("uses/*.py"))):
        Path(os.environ.setdefault("TOOL_STATE", str(HERE.parent / "state"))).mkdir(exist_ok=True)
    provide_tools()
    function = runpy.run_path(str(source))["tool_func"]
    parameters = inspect.signature(function).parameters
    given = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
    values = {name: value_of(text, parameters.get(name)) for name, text in given.items()}
    ordered = [
        values.pop(p.name) for p in parameters.values() if p.kind is p.POSITIONAL_ONLY and p.name in values
    ]
    result = finished(function(*ordered, **values))
    print(result if isinstance(result, str) else json.dumps(result, default=plain, ensure_ascii=False))


if __name__ == "__main__":
    main()
