"""A bug that spans two files of a real code base: a copy of an installed package, with two lines spoiled."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from bench.jobs.checks import Passes
from bench.jobs.job import Turn, job


def spoiled(desk, packages, slips, assertions):
    """`slips` maps a file to a right text and the wrong one, which replaces its last occurrence."""
    for package in packages:
        source = Path(find_spec(package).origin).parent
        shutil.copytree(source, desk.path(package), ignore=shutil.ignore_patterns("__pycache__"))
    mended = {name: desk.path(name).read_text() for name in slips}
    for name, (right, wrong) in slips.items():
        before, found, after = mended[name].rpartition(right)
        if not found:
            raise LookupError(f"{name} has changed: install the version in requirements.txt")
        installed = desk.path(name).stat()
        desk.write(name, before + wrong + after)
        os.utime(desk.path(name), (installed.st_atime, installed.st_mtime))  # or `ls -t` would name it
    return Passes(desk.workspace, assertions, mended)


@job()
def fence_language(desk):
    slips = {
        "markdown_it/rules_block/fence.py": ("token.info = params", "token.info = params[1:]"),
        "markdown_it/renderer.py": ("langName = arr[0]", "langName = arr[-1]"),
    }
    assertions = (
        "from markdown_it import MarkdownIt\n"
        "for info in ('python', ' python', 'python title=a.py'):\n"
        "    assert 'class=\"language-python\"' in MarkdownIt().render(f'~~~{info}\\nx\\n~~~')"
    )
    yield Turn(
        "Our Markdown renderer gives fenced code the wrong CSS class. With the info string `python` or "
        "`python title=a.py` it should be language-python, and it is with neither. Find why, and fix it.",
        spoiled(desk, ["markdown_it", "mdurl"], slips, assertions),
    )


@job()
def option_from_the_environment(desk):
    slips = {
        "click/core.py": ('_prefix}_{self.name.upper()}"', '_prefix}_{self.name}"'),
        "click/types.py": ("self._clamp(max, -1,", "self._clamp(min, -1,"),
    }
    assertions = (
        "import click, os\n"
        "os.environ['APP_LEVEL'] = '99'\n"
        "option = click.Option(['--level'], type=click.IntRange(0, 10, clamp=True), default=3)\n"
        "command = click.Command('app', params=[option], callback=lambda level: level)\n"
        "assert command.main([], auto_envvar_prefix='APP', standalone_mode=False) == 10"
    )
    yield Turn(
        "A bug report for this library: with auto_envvar_prefix APP and APP_LEVEL=99, an option --level of "
        "type IntRange(0, 10, clamp=True) should come out as 10. It keeps its default. Fix it.",
        spoiled(desk, ["click"], slips, assertions),
    )


@job()
def exported_default(desk):
    slips = {
        "dotenv/parser.py": ("(?:export[^", "(?:exports[^"),
        "dotenv/variables.py": ("env.get(self.name, default)", "env.get(self.name)"),
    }
    assertions = (
        "import dotenv, io\n"
        "assert dotenv.dotenv_values(stream=io.StringIO('export A=${B:-c}/d')) == {'A': 'c/d'}"
    )
    yield Turn(
        "The line `export URL=${HOST:-localhost}/api` should give URL=localhost/api when HOST is unset, "
        "but dotenv_values in this project returns nothing for it. Please fix that.",
        spoiled(desk, ["dotenv"], slips, assertions),
    )


def failing_check(desk, packages, slips, assertions):
    """The request names nothing to search for."""
    desk.write("check.py", assertions)
    request = (
        "`python3 check.py` passed until someone tidied up the library. Mend the library, not the check."
    )
    return Turn(request, spoiled(desk, packages, slips, assertions))


@job()
def upload_in_pieces(desk):
    slips = {
        "h11/_readers.py": ("base=16", "base=10"),
        "h11/_receivebuffer.py": ("max(0, self._next_line_search - 1)", "self._next_line_search"),
    }
    assertions = r"""import h11

sent = b"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n0123456789abcdef\r\n0\r\n\r\n"
for size in (len(sent), 1):
    server, body = h11.Connection(h11.SERVER), b""
    for start in range(0, len(sent), size):
        server.receive_data(sent[start : start + size])
        while (event := server.next_event()) is not h11.NEED_DATA:
            body += getattr(event, "data", b"")
    assert body == b"0123456789abcdef", body
"""
    yield failing_check(desk, ["h11"], slips, assertions)


@job()
def line_editing(desk):
    slips = {
        "pyte/streams.py": ('esc.ICH: "insert_characters"', 'esc.ICH: "erase_characters"'),
        "pyte/screens.py": ("line.pop(x + count,", "line.pop(x + 1,"),
    }
    assertions = r"""import pyte

screen = pyte.Screen(24, 1)
pyte.Stream(screen).feed("$ git stash -v\x1b[8D\x1b[3@sub\x1b[2P")
assert screen.display[0].rstrip() == "$ git subash -v", screen.display
"""
    yield failing_check(desk, ["pyte", "wcwidth"], slips, assertions)
