"""One real guest from first boot to destruction, through the product's own commands: scripts/test --vm.

The tests run in order. The models' replies are scripted, and the weather and packages come from loopback.
"""

import json
import mmap
import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from outgrow.config import Roles
from outgrow.paths import Home
from outgrow.vm import install, recipe, record
from tests.support.model_server import ModelServer
from tests.support.terminal import Terminal
from tests.vm.support import web_server

pytestmark = pytest.mark.vm

ROOT = Path(__file__).parents[2]
OUTGROW = str(Path(sys.executable).with_name("outgrow"))
KEY = f"key-{os.urandom(16).hex()}"
ORCHESTRATOR, CODER, TESTER = Roles().orchestrator[0], Roles().coder[0], Roles().tester[0]
TIMEOUT = 600

FACTORIAL = '''\
import math

tool_name = "factorial"
tool_description = "The factorial of a whole number"


def tool_func(n: int) -> int:
    """Return n!. A negative n raises ValueError."""
    return math.factorial(n)
'''
FACTORIAL_TESTS = """\
from tool import tool_func


def test_zero():
    assert tool_func(0) == 1


def test_five():
    assert tool_func(5) == 120
"""
WEATHER = '''\
import urllib.request

tool_name = "get_weather"
tool_description = "Current weather for a city"
tool_permissions = {"network": ["wttr.example"]}


def tool_func(city: str) -> str:
    """Return one line: the conditions and the temperature."""
    with urllib.request.urlopen(f"http://wttr.example/{city}") as response:
        return response.read().decode()
'''
WEATHER_TESTS = """\
import io
from unittest import mock

from tool import tool_func


def test_it_returns_the_report():
    with mock.patch("urllib.request.urlopen", return_value=io.BytesIO(b"Sun, 20 C")):
        assert tool_func("Rome") == "Sun, 20 C"
"""


def the_internet(url, headers):
    if url.hostname == "wttr.example":
        return 200, {}, f"{url.path[1:]}: Drizzle, 11 C".encode()
    file = Path(os.environ["OUTGROW_STAND_IN"], "repository", Path(url.path).name)
    return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")


def run(*command, check=True):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr


def vm(*arguments, check=True):
    return run(OUTGROW, "vm", *arguments, check=check)


def provision():
    image = Path(os.environ["OUTGROW_STAND_IN"], "stand-in.qcow2")
    return run(ROOT / "vm/provision.sh", "--image", image, "--cpus", "1", "--memory", "1536")


def quoting(expected):
    """An answer that can only be right if the tool's real result came back through the relay."""
    return lambda request: f"Result: {expected}" if expected in request.last else f"Wrong: {request.last}"


@pytest.fixture(scope="module", autouse=True)
def models():
    with ModelServer() as server, web_server(the_internet) as proxy, pytest.MonkeyPatch.context() as patch:
        assert os.environ.get("OUTGROW_STAND_IN") and not record.load(), "Run these with scripts/test --vm"
        server.key, server.count_tokens = KEY, lambda text: 1
        for name, value in (server.env | {"http_proxy": proxy, "no_proxy": "127.0.0.1"}).items():
            patch.setenv(name, value)
        yield server
        vm("destroy", "--yes")


@pytest.fixture(scope="module")
def timed(pytestconfig):
    times = {}

    @contextmanager
    def measure(step):
        started = time.monotonic()
        yield
        times[step] = time.monotonic() - started

    yield measure
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print("\n", *(f"{seconds:7.1f} s  {step}" for step, seconds in times.items()), sep="\n")


def test_provisioning_makes_a_guest_and_can_be_run_again(timed):
    with timed("provision"):
        provision()
    with timed("provision again"):
        assert "up to date" not in provision()
    assert "running" in vm("status")
    with timed("a command in the guest"):
        assert "bubblewrap" in vm("shell", "bwrap", "--version")


def test_cloud_init_names_the_machine_over_d_bus_without_a_complaint():
    assert vm("shell", "sudo", "cloud-init", "status").split() == ["status:", "done"]
    assert vm("shell", "hostnamectl", "--static").strip() == record.ready().name


def test_the_guest_can_search_and_has_the_libraries_that_read_documents():
    assert "ripgrep" in vm("shell", "rg", "--version")
    code = "import anydoc, PIL.Image, pypdfium2, python_calamine; print(pypdfium2.PdfDocument.new())"
    assert "PdfDocument" in vm("shell", f"{install.PREFIX}/bin/python", "-c", code)


def test_the_guest_keeps_the_hosts_time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert vm("shell", "date", "+%z").strip() == "+0900"


def test_the_factorial_job_runs_through_the_relay(models, timed):
    replies = "[CREATE_TOOL: the factorial of n]", "[TOOL: factorial(n=10)]", quoting("3628800")
    models.script(*replies, model=ORCHESTRATOR)
    models.script(FACTORIAL, model=CODER)
    models.script(FACTORIAL_TESTS, model=TESTER)
    with timed("the factorial job"):
        assert "Result: 3628800" in vm("shell", "outgrow", "run", "What is the factorial of 10?")
    assert '"factorial"' in vm("shell", "cat", "tools/manifest.json")


def test_a_real_timer_fires_a_job_while_nobody_is_logged_in(timed):
    due = int(time.time()) + 90
    when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(due))
    with timed("making a job"):
        added = vm("shell", "outgrow", "jobs", "add", "5% $HOME", "factorial", "n=5", "--when", when)
    assert "crontab" not in added and "linger" not in added and time.time() < due - 15
    time.sleep(due + 45 - time.time())
    returned = time.time()
    log = vm("shell", "outgrow", "jobs", "log", "5% $HOME")
    assert "[job:5% $HOME.1]" in log, log
    first, *_ = json.loads(vm("shell", "outgrow", "trace", "--json", "job:5% $HOME.1"))
    assert due <= first["at"] < returned
    assert "success" in (log := vm("shell", "outgrow", "jobs", "log", "5% $HOME")) and "120" in log, log
    vm("shell", "outgrow", "jobs", "remove", "5% $HOME")
    assert "outgrow" not in vm("shell", "systemctl", "--user", "list-timers", "--all")


def test_the_weather_job_asks_about_its_host_once(models, timed):
    models.script("[CREATE_TOOL: the weather, from wttr.example]", "The tool is made.", model=ORCHESTRATOR)
    models.script('[TOOL: get_weather("London")]', quoting("London: Drizzle"), model=ORCHESTRATOR)
    models.script(WEATHER, model=CODER)
    models.script(WEATHER_TESTS, model=TESTER)
    with timed("the weather job, in a chat"):
        chat = Terminal(["vm", "chat"], None, os.environ, columns=160, program=(OUTGROW,))
        for request, reply in (
            ("make yourself a tool for getting the weather from wttr.example", "The tool is made"),
            ("what is the weather in London?", "The host asks: may the guest connect to wttr.example"),
        ):
            chat.ready(TIMEOUT)
            chat.say(request)
            chat.see(reply, TIMEOUT)
    time.sleep(12)  # longer than the tool may take: its clock must stand still meanwhile
    chat.type("always\n")
    chat.see("Result: London: Drizzle", 120)
    chat.say("quit")
    assert chat.end() == 0
    assert vm("hosts") == "wttr.example\n"


def test_the_guest_reaches_nothing_by_itself_and_not_the_host_by_the_proxy():
    routes = [line.split() for line in vm("shell", "cat", "/proc/net/route").splitlines()[1:]]
    assert routes and all(destination != "00000000" for _, destination, *_ in routes)
    with socket.create_server(("127.0.0.1", 0)) as service:
        port = service.getsockname()[1]
        # Inside QEMU, 10.0.2.2 stands for the host's loopback.
        direct = f"import socket; socket.create_connection(('10.0.2.2', {port}), 5)"
        assert "ConnectionRefusedError" in vm("shell", "python3", "-c", direct, check=False)
        proxied = f"import urllib.request as r; r.urlopen('http://127.0.0.1:{port}/', timeout=5)"
        assert "403" in vm("shell", "env", "no_proxy=", "python3", "-c", proxied, check=False)
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()
    assert "refused packages.example" in vm("shell", "sudo", "apt-get", "update", check=False)


def test_work_goes_in_and_results_and_tools_come_out(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "in.txt").write_text("work")
    (project / "notes.txt").write_text(KEY)
    vm("put", project)
    vm("shell", "--in", "work/project", "cp", "in.txt", "out.txt")
    vm("get", "work/project", tmp_path / "result")
    assert sorted(path.name for path in (tmp_path / "result").iterdir()) == ["in.txt", "out.txt"]
    vm("pull")
    assert (Home().tools / "factorial.py").read_text() == FACTORIAL


def test_changes_are_staged_and_undone_in_the_guest():
    def there(*words, check=True):
        return vm("shell", "bash", "-c", f"cd work/staged && {shlex.join(words)}", check=check)

    def bash(command, *options, check=True):
        return there("outgrow", "tools", "call", "run_bash", command, *options, check=check)

    vm("shell", "bash", "-c", "mkdir -p work/staged/old && cd work/staged && echo 1 > old/a && echo 2 > b")
    try:
        command = "python3 -c \"import os; os.rename('old', 'new')\" && rm b"
        assert "old/a -> new/a" in bash(command, "--dry-run")
        assert "--allow write,shell" in bash(command, check=False)
        assert there("ls").split() == ["b", "old"]
        bash(command, "--allow", "shell,write")
        assert there("ls").split() == ["new"]
        there("outgrow", "undo")
        assert there("cat", "old/a", "b").split() == ["1", "2"]
        pool = "import multiprocessing as m\nwith m.Pool(2) as p: print(p.map(abs, [-1, -2]))"
        assert "[1, 2]" in there("outgrow", "tools", "call", "run_python", pool)
    finally:
        vm("shell", "rm", "-r", "work/staged")


def test_the_key_is_nowhere_in_the_guests_disk_or_memory(timed):
    def holds(path, text):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(text.encode()) >= 0

    vm("shell", "sync")
    with timed("snapshot"):
        vm("snapshot", "used")  # which writes the memory to the disk as well
    with timed("stop"):
        assert "Stopped" in vm("stop")
    assert holds(record.folder() / record.DISK, "London: Drizzle")  # the search can find things
    assert not [path for path in record.folder().iterdir() if path.stat().st_size and holds(path, KEY)]


def test_after_a_restart_it_has_its_tools_and_nothing_is_asked(models, timed):
    with timed("start"):
        assert "Starting the guest" in vm("shell", "true")
    models.script('[TOOL: get_weather("Oslo")]', quoting("Oslo: Drizzle"), model=ORCHESTRATOR)
    assert "Result: Oslo: Drizzle" in vm("shell", "outgrow", "run", "what is the weather in Oslo?")
    assert not models.unused


def test_another_host_key_is_refused():
    pin = record.folder() / record.KNOWN_HOSTS
    real = pin.read_text()
    pin.write_text(f"{real.split()[0]} {(record.folder() / f'{record.CLIENT_KEY}.pub').read_text()}")
    try:
        assert "Host key verification failed" in vm("shell", "true", check=False)
    finally:
        pin.write_text(real)


def test_reset_forgets_what_was_learned_and_sets_the_clock(timed):
    with timed("reset"):
        vm("reset", "--yes")
    assert vm("shell", "find", ".").split() == [".", "./work"]
    before = time.time()
    assert before - 5 < int(vm("shell", "date", "+%s")) < time.time() + 5
    vm("reset", "--yes", "--to", "used")
    assert "factorial" in vm("shell", "cat", "tools/manifest.json")


def test_destroy_leaves_no_domain_disk_pool_or_key(timed):
    import libvirt

    with libvirt.open(recipe.SESSION) as connection:
        assert connection.listAllDomains() and connection.listAllStoragePools()
        with timed("destroy"):
            run(ROOT / "vm/destroy.sh", "--yes")
        assert connection.listAllDomains() == connection.listAllStoragePools() == []
    assert not record.folder().exists()
