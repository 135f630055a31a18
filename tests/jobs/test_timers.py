"""What is written for systemd and cron, against systemd's own tools and a real shell."""

import ast
import os
import re
import subprocess
import sys

from hypothesis import example, given, settings
from hypothesis import strategies as st

from outgrow.jobs.timers import for_cron, for_systemd
from outgrow.jobs.times import Times

PIECES = [
    "%",
    "%h",
    "$",
    "$HOME",
    "${A}",
    "'",
    '"',
    "\\",
    "\n",
    " ",
    ";",
    "#",
    "`",
    "é",
    "\x1b",
    "\udcff",
    "n",
]
WORDS = st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join), max_size=5)
WORDS = WORDS.filter(lambda words: "\0" not in "".join(words))


def through_shell(words):
    """The arguments that they come to."""
    command = f"{sys.executable} -S -c 'import os, sys; print(list(map(os.fsencode, sys.argv[1:])))' "
    return ast.literal_eval(subprocess.check_output(["sh", "-c", command.encode() + words]).decode())


def as_cron_reads(command, escapable):
    """An unescaped % ends the command. Debian's cron also makes one backslash of two."""
    read = ""
    for piece in re.findall(r"\\.|.", command.partition("\n")[0]):
        if piece == "%":
            break
        read += piece[1] if piece[1:] in escapable else piece
    return read


def as_systemd_reads(service):
    """From its debugging output, where it quotes as a shell does. $$ stays until the command is started."""
    checking = ["systemd-analyze", "verify", "--man=no", "--generators=no", service]
    done = subprocess.run(checking, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    line = re.search(rb"Command Line: (.*)", done.stdout)[1]
    escapes = {b"a": 7, b"b": 8, b"t": 9, b"n": 10, b"v": 11, b"f": 12, b"r": 13}

    def unescaped(found):
        return bytes([int(found[1], 8) if len(found[1]) == 3 else escapes.get(found[1], found[1][0])])

    quoted = (inside or bare for inside, bare in re.findall(rb'"((?:\\.|[^"\\])*)"|([^ ]+)', line))
    words = [re.sub(rb"\\([0-7]{3}|.)", unescaped, word) for word in quoted]
    assert b"$" not in b" ".join(words).replace(b"$$", b"")
    return [word.replace(b"$$", b"$") for word in words]


@given(WORDS, st.sampled_from([("%",), ("%", "\\")]))
@example(PIECES, ("%", "\\"))
def test_any_word_stays_text_in_a_crontab_line(words, escapable):
    line = as_cron_reads(" ".join(map(for_cron, words)), escapable)
    assert through_shell(line.encode()) == list(map(os.fsencode, words))


@settings(max_examples=30)
@given(WORDS)
@example(PIECES)
def test_any_word_stays_text_in_a_unit(tmp_path_factory, words):
    service = tmp_path_factory.mktemp("unit") / "a.service"
    service.write_text(f"[Service]\nExecStart=/usr/bin/env {' '.join(map(for_systemd, words))}\n")
    assert as_systemd_reads(service)[1:] == list(map(os.fsencode, words))


def test_the_units_of_an_odd_name_in_an_odd_home_are_valid_and_run_the_job(world, machine):
    name, home = '-50% "$HOME" \\', world.home.with_name("my 'home' %h $A\n2")
    world.tool("hello", "text: str", "return text")
    world.home = world.home.rename(home)
    world.cli("jobs", "add", "--when", "Mon 08:00", "--", name, "hello", "%n $B\n'")
    checking = ["systemd-analyze", "verify", "--man=no", machine.unit("timer"), machine.unit("service")]
    assert "outgrow" not in subprocess.run(checking, check=True, capture_output=True, text=True).stderr
    done = subprocess.run(as_systemd_reads(machine.unit("service")), cwd="/", env={}, capture_output=True)
    assert done.stdout.decode() == f"The job {name} has a new result:\n%n $B\n'\n"


@settings(max_examples=40)
@given(
    st.sampled_from(["", "Mon", "Mon..Fri", "Sat,Sun"]),
    st.sampled_from(["", "*-*-01", "*-02-29", "*-01,07-15", "*-*~01"]),
    st.sampled_from(["08:00", "8:05", "3,15:30", "23:59"]),
)
def test_the_times_that_are_shown_are_systemds(weekdays, date, time):
    when = " ".join(filter(None, [weekdays, date, time, "UTC"]))
    asking = ["systemd-analyze", "calendar", "--iterations=3", when]
    times = Times(when)
    theirs = re.findall(
        r"\w{3} \d{4}-\S+ \d\d:\d\d", subprocess.check_output(asking, env={"TZ": "UTC"}, text=True)
    )
    assert ", ".join(theirs) + " UTC" in (str(times), str(Times(when)))  # one of them may have just passed
