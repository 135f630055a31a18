"""The forked child: loads one module, calls one function, and reports in lines of JSON."""

import _thread
import atexit
import builtins
import gc
import json
import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from . import imports, kernel
from .results import finished, json_text, plain
from .traffic import Traffic

FILE = "/sandbox/tool.py"
_NOWHERE = "/sandbox"  # for a folder that only the caller has: no relative path can work here by mistake
_CHANNEL = 3
_RESERVE = 32 << 20  # never touched, and freed in order to report that memory has run out
_calling = _thread.allocate_lock()  # one call of another tool at a time
_written = [""]  # the last path opened for writing: "no such file" does not say which was meant


class _Loader(SourceFileLoader):
    """Lets `inspect` and tracebacks find the source."""

    def __init__(self, name: str, source: str) -> None:
        super().__init__(name, FILE)
        self._source = source

    def get_source(self, fullname: str) -> str:
        return self._source


def main(
    limits: dict[str, int],
    await_call: Callable[[], tuple[bytes, list[int]]],
    enter_stage: Callable[[bytes, list[int]], None],
) -> NoReturn:
    try:
        _settle(limits)
        _rehearse()
        pid, reserve = os.getpid(), bytes(_RESERVE)
        mounts, (channel, output, *overlays) = await_call()
        os.dup2(output, 2)
        enter_stage(mounts, overlays)
        _keep_only(channel, output)
        task = _receive()
        os.environ.update(task["environment"])
        sys.path[:0] = task["path"]
        traffic = Traffic(task["only_reading"])
        sys.addaudithook(_note_writes)
        sys.addaudithook(traffic.audit)
        if "httpx" in task["source"]:
            traffic.watch_httpx()
        prepare_for(task["source"])
        if task["uses"]:
            imports.provide(task["uses"], _call_tool)
        if task["directory"]:
            os.chdir(task["directory"] if os.path.isdir(task["directory"]) else _NOWHERE)
        try:
            ending = _result(_call(task), task["image_side"]) if task["function"] else _script_result(task)
            _wind_up("tool" if task["function"] else "__main__")
        except BaseException as error:
            del reserve
            from .failures import describe

            ending = describe(error, FILE, task["source"], _written[0])
        for printed in (sys.__stdout__, sys.__stderr__):
            if printed and not printed.closed:
                printed.flush()
        if os.getpid() == pid:  # a tool that forks returns twice
            report(
                traffic.record(bool(task["only_reading"] or task["directory"]) or ending["kind"] == "failure")
            )
            report(ending)
        os._exit(0)
    except BaseException as error:
        os.write(2, f"{error!r}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def prepare_for(source: str) -> None:
    if "sqlite" in source:
        from . import sqlite

        sqlite.install()


def report(record: dict[str, Any]) -> None:
    line = json.dumps(record, ensure_ascii=False, default=plain)
    with open(_CHANNEL, "wb", closefd=False) as stream:
        stream.write(line.encode(errors="backslashreplace") + b"\n")


def _receive() -> Any:
    with open(_CHANNEL, "rb", closefd=False) as stream:
        return pickle.load(stream)


def _call_tool(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Have the agent call another tool, in a sandbox of its own."""
    import fcntl

    directory = os.readlink("/proc/self/cwd")  # which, unlike getcwd, has a name for one that is deleted

    with _calling:
        fcntl.lockf(_CHANNEL, fcntl.LOCK_EX)  # forked processes share the channel too
        try:
            report({"kind": "call", "name": name, "args": args, "kwargs": kwargs, "directory": directory})
            value, failure = _receive()
        finally:
            fcntl.lockf(_CHANNEL, fcntl.LOCK_UN)
    if not failure:
        return value
    kind, exception, text = failure
    # The same type as in a test, where the tool is called directly. Unicode errors need more than a text.
    is_plain = exception.endswith("Error") and not exception.startswith("Unicode")
    error = vars(builtins).get(exception if is_plain else "ValueError", RuntimeError)(text)
    error.failure = kind
    raise error


def _settle(limits: dict[str, int]) -> None:
    gc.freeze()
    atexit._clear()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.setsid()
    # Not RLIMIT_AS: Node, Go and the JVM reserve far more than they use.
    _lower(resource.RLIMIT_DATA, limits["memory"] + _RESERVE)
    _lower(resource.RLIMIT_NPROC, 8 * limits["processes"])  # it counts threads too
    _lower(resource.RLIMIT_CORE, 1)  # unlike 0, this also stops a dump that is piped to a collector
    sys.set_int_max_str_digits(0)
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # as `site` would
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]


def _rehearse() -> None:
    """Most of a short call is page faults, at its first touch of what it shares with the worker."""
    source = "def tool_func(text: str = '') -> dict:\n    return {'text': [f'{text}', len(text) + 1]}"
    task = pickle.loads(pickle.dumps({"source": source, "function": "tool_func", "args": (), "kwargs": {}}))
    json.dumps([_result(_call(task), 0), Traffic(False).record(True)], ensure_ascii=False, default=plain)
    _wind_up("tool")
    del sys.modules["tool"]


def _keep_only(channel: int, output: int) -> None:
    os.dup2(output, 1)
    os.set_inheritable(os.dup2(channel, _CHANNEL), False)
    os.closerange(_CHANNEL + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    kernel.set_dumpable(True)


def _lower(limit: int, value: int) -> None:
    most = resource.getrlimit(limit)[1]
    value = value if most == resource.RLIM_INFINITY else min(value, most)
    resource.setrlimit(limit, (value, value))


def _note_writes(event: str, args: tuple[Any, ...]) -> None:
    if event == "os.mkdir" or (event == "open" and args[2] & os.O_CREAT):
        _written[0] = args[0]


def _module(name: str, source: str) -> ModuleType:
    from importlib.util import module_from_spec

    spec = ModuleSpec(name, _Loader(name, source), origin=FILE)
    spec.has_location = True
    module = sys.modules[name] = module_from_spec(spec)
    if "multiprocessing" in source or "ProcessPool" in source:
        import multiprocessing

        # Only a forked process has the tool's module, whichever way the tool asks for.
        contexts: Any = multiprocessing.context
        contexts._default_context._default_context = forking = multiprocessing.get_context("fork")
        contexts._concrete_contexts.update(spawn=forking, forkserver=forking)
    return module


def _call(task: dict[str, Any]) -> object:
    module = _module("tool", task["source"])
    exec(compile(task["source"], FILE, "exec", dont_inherit=True), vars(module))
    return finished(getattr(module, task["function"])(*task["args"], **task["kwargs"]))


def _script(source: str) -> object:
    """As `python script.py` in the workspace would run it, but giving its last expression."""
    import ast

    sys.argv[:] = [FILE]
    tree, scope = ast.parse(source, FILE), vars(_module("__main__", source))
    last = tree.body[-1].value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    tree.body = tree.body[: -1 if last else None]
    try:
        exec(compile(tree, FILE, "exec", dont_inherit=True), scope)
        value: Any = last and eval(compile(ast.Expression(last), FILE, "eval"), scope)
    except SystemExit as ending:
        if ending.code:
            raise
        return None
    return value.to_string() if hasattr(value, "to_string") else finished(value)


def _script_result(task: dict[str, Any]) -> dict[str, Any]:
    source, side = task["source"], task["image_side"]
    sys.path.insert(0, os.getcwd())
    if "matplotlib" not in source or ".show(" not in source:
        return _result(_script(source), side)
    from .figures import Shown

    shown = Shown(side)
    result = _result(_script(source), side)
    return {"picture": _result(shown.picture(), side).get("picture", "")} | result


def _wind_up(module: str) -> None:
    """As at Python's own exit, so that files which were left open are written whole."""
    atexit._run_exitfuncs()
    scope = vars(sys.modules[module]) if module in sys.modules else {}
    for name in reversed([name for name in scope if not name.startswith("__")]):
        scope[name] = None
    gc.collect()


def _result(value: object, image_side: int) -> dict[str, Any]:
    if isinstance(value, str):
        return {"kind": "result", "text": value}
    if not isinstance(value, dict | list | int | float | None) and (picture := _picture(value, image_side)):
        return {"kind": "result", "text": "[an image]", "picture": picture}
    if (text := json_text(value)) is not None:
        return {"kind": "result", "text": text, "json": True}
    fields = value if isinstance(value, dict) else {}
    if pictures := {name: made for name, part in fields.items() if (made := _picture(part, image_side))}:
        first, *others = pictures
        named = fields | {first: "[an image]"} | dict.fromkeys(others, "[an image: only the first is shown]")
        return _result(named, image_side) | {"picture": pictures[first]}
    return {"kind": "result", "text": repr(value), "is_repr": True}


def _picture(value: object, side: int) -> str:
    import base64

    from .reading.pictures import sendable

    return base64.b64encode(sendable(value, side) or b"").decode()
