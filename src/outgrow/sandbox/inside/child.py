"""The forked child: loads one module, calls one function, and reports in lines of JSON."""

import gc
import json
import os
import pickle
import resource
import signal
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import AsyncGeneratorType, CoroutineType, GeneratorType, ModuleType
from typing import Any, NoReturn

from . import kernel
from .results import plain

FILE = "/sandbox/tool.py"
_CHANNEL = 3
_RESERVE = 32 << 20  # never touched, and freed in order to report that memory has run out
_NETWORK_ERRORS = frozenset(
    {"URLError", "HTTPException", "SSLError", "ConnectionError", "TimeoutError", "gaierror"}  # the library's
    | {"RequestException", "HTTPError", "ClientError"}  # requests, httpx and urllib3, aiohttp
)
_MISTAKES = frozenset({"InvalidURL", "MissingSchema", "JSONDecodeError"})  # filed among those by the clients
_written = [""]  # the last path opened for writing: "no such file" does not say which was meant


class _Loader(SourceFileLoader):
    def __init__(self, source: str) -> None:
        super().__init__("tool", FILE)
        self._source = source

    def get_source(self, fullname: str) -> str:
        return self._source

    def get_code(self, fullname: str) -> Any:
        return compile(self._source, FILE, "exec", dont_inherit=True)


def main(channel: int, output: int, limits: dict[str, int]) -> NoReturn:
    try:
        _settle(channel, output, limits)
        with open(_CHANNEL, "rb", closefd=False) as stream:
            task = pickle.loads(stream.read())
        os.environ.update(task["environment"])
        sys.path[:0] = task["path"]
        pid, reserve = os.getpid(), bytes(_RESERVE)
        try:
            ending = _result(_call(task))
        except BaseException as error:
            del reserve
            ending = _failure(error)
        for printed in (sys.__stdout__, sys.__stderr__):
            if printed and not printed.closed:
                printed.flush()
        if os.getpid() == pid:  # a tool that forks returns twice
            report(ending)
        os._exit(0)
    except BaseException as error:
        os.write(2, f"{error!r}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def report(record: dict[str, Any]) -> None:
    with open(_CHANNEL, "wb", closefd=False) as stream:
        stream.write(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")


def _settle(channel: int, output: int, limits: dict[str, int]) -> None:
    gc.freeze()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.setsid()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.set_inheritable(os.dup2(channel, _CHANNEL), False)
    os.closerange(_CHANNEL + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    kernel.set_dumpable(True)
    # Not RLIMIT_AS: Node, Go and the JVM reserve far more than they use.
    _lower(resource.RLIMIT_DATA, limits["memory"] + _RESERVE)
    _lower(resource.RLIMIT_NPROC, 8 * limits["processes"])  # it counts threads too
    _lower(resource.RLIMIT_CORE, 1)  # unlike 0, this also stops a dump that is piped to a collector
    sys.set_int_max_str_digits(0)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]


def _lower(limit: int, value: int) -> None:
    most = resource.getrlimit(limit)[1]
    value = value if most == resource.RLIM_INFINITY else min(value, most)
    resource.setrlimit(limit, (value, value))


def _note_writes(event: str, args: tuple[Any, ...]) -> None:
    if event == "os.mkdir" or (event == "open" and args[2] & os.O_CREAT):
        _written[0] = args[0]


def _call(task: dict[str, Any]) -> object:
    from importlib.util import module_from_spec

    loader = _Loader(task["source"])
    spec = ModuleSpec("tool", loader, origin=FILE)
    spec.has_location = True
    module: ModuleType = module_from_spec(spec)
    sys.modules["tool"] = module
    if "multiprocessing" in task["source"] or "ProcessPool" in task["source"]:
        import multiprocessing

        # Only a forked process has the tool's module. The tool may still choose for itself.
        context: Any = multiprocessing.context._default_context
        context._default_context = multiprocessing.get_context("fork")
    sys.addaudithook(_note_writes)
    loader.exec_module(module)
    value = getattr(module, task["function"])(*task["args"], **task["kwargs"])
    if isinstance(value, (CoroutineType, AsyncGeneratorType)):
        import asyncio

        value = asyncio.run(_awaited(value))
    return list(value) if isinstance(value, (GeneratorType, map, filter, zip)) else value


async def _awaited(value: Any) -> object:
    return await value if isinstance(value, CoroutineType) else [item async for item in value]


def _result(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        return {"kind": "result", "text": value}
    try:
        return {
            "kind": "result",
            "text": json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain),
            "json": True,
        }
    except (TypeError, ValueError, RecursionError):
        return {"kind": "result", "text": repr(value)}


def _failure(error: BaseException) -> dict[str, Any]:
    import traceback

    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    types = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    refusal = next((cause for cause in reversed(causes) if isinstance(cause, OSError) and cause.errno), None)
    path = refusal and (refusal.filename2 or refusal.filename)
    return {
        "kind": "failure",
        "text": "".join(traceback.format_exception_only(error)).strip().replace(FILE, "tool.py"),
        "errno": refusal.errno if refusal and isinstance(refusal.errno, int) else 0,
        "paths": [_absolute(name) for name in (refusal.filename, refusal.filename2) if name]
        if refusal
        else [],
        "writing": bool(path) and _absolute(path) == _absolute(_written[0]),
        "memory": "MemoryError" in types,
        "network": bool(types & _NETWORK_ERRORS and not types & _MISTAKES),
    }


def _absolute(path: Any) -> str:
    try:
        return os.path.join(os.getcwd(), os.fsdecode(path))
    except (TypeError, OSError):  # a descriptor, or a working directory that is gone
        return ""
