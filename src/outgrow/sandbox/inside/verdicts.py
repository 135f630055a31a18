"""Runs one pytest file against one tool, and reports each verdict as soon as it is known."""

import dis
import os
import reprlib
import signal
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from . import child, fixtures, imports

_FOLDER = Path("/sandbox/proof")
_UNUSED = """
    cacheprovider doctest faulthandler junitxml pastebin stepwise setuponly setupplan legacypath
    unraisableexception threadexception terminalprogress
"""
_OPTIONS = [
    *("-c", os.devnull, f"--rootdir={_FOLDER}", "--noconftest", "--disable-plugin-autoload", "--capture=sys"),
    *("-qq", "--tb=no", "--no-summary", "--basetemp=/tmp/pytest", "-o", "verbosity_assertions=0"),
    *(option for plugin in _UNUSED.split() for option in ("-p", f"no:{plugin}")),
]
_MESSAGE_CHARS = 1_000
_BRIEFLY = reprlib.Repr()
_BRIEFLY.maxstring = _BRIEFLY.maxother = 80
_RING_AGAIN = 0.5  # seconds, for a tool that catches everything


class _TooSlow(BaseException):
    """Not an Exception, so that `pytest.raises(Exception)` cannot pass on it."""


class _Judge:
    def __init__(self, timeout: float, report: Callable[[dict[str, Any]], None]) -> None:
        self._timeout = timeout
        self._report = report
        self._problem = self._exception = self._mismatch = ""
        self.error = ""

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        with self._alarm(session, self._timeout):
            return (yield)

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            self.error = _describe(error.__cause__ or error)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._report({"kind": "collected", "names": [fixtures.name_of(item) for item in session.items]})

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._problem = self._exception = self._mismatch = ""
        with self._alarm(item.session, self._timeout * _calls_in(item)):
            result = yield
        self._report(
            {
                "kind": "verdict",
                "name": fixtures.name_of(item),
                "problem": self._problem,
                "exception": self._exception,
            }
        )
        return result

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        """A first line for people, before pytest's own account."""
        self._mismatch = f"got {_BRIEFLY.repr(left)}, expected {_BRIEFLY.repr(right)}\n" * (
            op in ("==", "is")
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[Any]) -> pytest.TestReport:
        """Judged here, since pytest's own report parses the source for a traceback that nobody reads."""
        # unittest keeps its failures on the item rather than raising them.
        raised = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)
        if raised:
            self._problem = self._problem or self._mismatch + _describe(raised.value)
            self._exception = self._exception or raised.typename
        elif item.get_closest_marker("xfail"):
            self._problem = self._problem or "The test is marked as expected to fail."
        phase: Any = call.when
        return pytest.TestReport(item.nodeid, ("", 0, ""), {}, "failed" if raised else "passed", None, phase)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._problem = self._problem or "A subtest did not pass."

    @contextmanager
    def _alarm(self, session: pytest.Session, seconds: float) -> Iterator[None]:
        def ring(*_: object) -> None:
            self._problem = f"Still running after {seconds:g} s."
            session.shouldstop = self._problem  # a tool that hangs once tends to hang again
            raise _TooSlow(self._problem)

        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds, _RING_AGAIN)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def prove(
    source: bytes, tests: bytes, files: dict[str, bytes | str], uses: dict[str, str], timeout: float
) -> str:
    """Why the tests could not be collected, or "". A file is its content, or the path that it links to."""
    for name, content in sorted(files.items()):
        path = Path(name)
        if not os.path.lexists(path) and not any(folder.is_symlink() for folder in path.parents):
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.symlink_to(content)
    imports.provide_here(uses)
    child.prepare_for(f"{source!r}{tests!r}{uses}")
    return _session(source, tests, _Judge(timeout, child.report))


def _session(source: bytes, tests: bytes, judge: _Judge) -> str:
    (_FOLDER / "tool.py").write_bytes(source)
    (_FOLDER / "test_tool.py").write_bytes(tests)
    sys.modules.pop("tool", None)
    pytest.main([*_OPTIONS, str(_FOLDER / "test_tool.py")], [judge, fixtures])
    return judge.error


def _calls_in(item: Any) -> int:
    """As it is written: a loop counts once."""
    code = getattr(getattr(item, "function", None), "__code__", None)
    return max(1, sum(step.argval == "tool_func" for step in dis.get_instructions(code)) if code else 1)


def _describe(error: BaseException) -> str:
    text = str(error).replace(f"{_FOLDER}/", "")
    if not isinstance(error, (AssertionError, _TooSlow)) or not text:
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    lines = (line for line in text.splitlines() if line.strip() and "Use -v" not in line)
    return "\n".join(lines)[:_MESSAGE_CHARS]


def rehearse() -> None:
    """One run in the worker, so that no child has to import what pytest loads late."""
    path = sys.path[:]
    _session(b"", b"def test(http, tmp_path): assert [1] == [2]", _Judge(60, lambda record: None))
    sys.path[:] = path
    for name in list(sys.modules):
        # A tool must not pass here by importing what only pytest brought along.
        if name.partition(".")[0] in ("test_tool", "packaging", "pygments", "iniconfig"):
            del sys.modules[name]
    sys.path_importer_cache.clear()
