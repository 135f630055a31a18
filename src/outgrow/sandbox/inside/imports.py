"""`from tools import NAME`: other tools, as functions."""

import importlib
import json
import sys
from collections.abc import Callable, Container, Mapping
from functools import cache, partial
from types import ModuleType
from typing import Any

from .results import NOT_JSON, finished, json_text, plain

FILE_TOOLS = ("read_file", "list_files", "search_files")  # ours, and so run in the caller's own process


def provide(names: Container[str], call: Callable[..., Any]) -> None:
    """`call` gets a tool's name, then its arguments."""

    def find(name: str) -> Any:
        if name in FILE_TOOLS:
            return getattr(importlib.import_module(".reading.functions", __package__), name)
        if name in names:
            return partial(call, name)
        raise AttributeError(name)

    sys.modules["tools"] = ModuleType("tools")
    vars(sys.modules["tools"])["__getattr__"] = find


def provide_here(sources: Mapping[str, str]) -> None:
    """For tests and exports, where there is no agent to ask: the tools run in this process."""

    @cache
    def function(name: str) -> Any:
        module = sys.modules[f"tools.{name}"] = ModuleType(f"tools.{name}")
        exec(compile(sources[name], f"{name}.py", "exec", dont_inherit=True), vars(module))
        return converting(module.tool_func, sources[name])

    def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = json.loads(json.dumps([args, kwargs], default=plain))
        if (result := json_text(function(name)(*args, **kwargs))) is None:
            raise TypeError(f"{name} failed: {NOT_JSON}")
        return json.loads(result)

    provide(sources, call)


def converting(function: Callable[..., Any], source: str) -> Callable[..., Any]:
    """With its arguments converted to the types that it declares, as the agent does for a real call."""
    import inspect

    from . import schemas

    declared, signature = schemas.of_parameters(source), inspect.signature(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = value if value is None else schemas.fitted(value, declared.get(name))
        return finished(function(*bound.args, **bound.kwargs))

    return call
