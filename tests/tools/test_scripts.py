import io
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from PIL import Image

from outgrow import Halt
from tests.support.model_script import picture
from tests.support.wheels import local_index, publish
from tests.support.world import Person, echo, script, tool_source


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("6 * 7", "42"),
        ("print('a')\nprint('b')", "a\nb\n"),
        ("x = 1", ""),
        ("import sys\nprint('done')\nsys.exit(0)", "done\n"),
        ("if __name__ == '__main__':\n    print(open('a.txt').read())", "milk\n"),
        ("import local\nlocal.N", "3"),
        (
            "from tools import read_file, list_files\n[read_file('a.txt'), list_files()[0]]",
            '["milk", "a.txt"]',
        ),
    ],
)
def test_a_script_runs_unasked_and_gives_what_it_printed_or_its_last_expression(world, code, text):
    world.file("a.txt", "milk")
    world.file("local.py", "N = 3")
    result = world.agent().call("run_python", code)
    assert (result.ok, result.text) == (True, text)


def test_a_question_about_a_table_costs_two_calls_and_sends_no_contents_unasked(world):
    world.file("sales.csv", "region;amount\n" + "Northumbria;1.234,50\n" * 300)
    result = world.run(script("len(open('sales.csv').readlines()) - 1"), echo, request="Rows in sales.csv?")
    assert (result.steps, result.answer) == (2, "Got: [RESULT run_python] 300")
    told = world.asked()[0].last
    assert "region" in told and "9.999,99" in told and "Northumbria" not in told


def test_a_failing_script_gives_its_line_and_what_it_had_printed(world):
    told = world.run(script("print('so far')\nrow = {}\nrow['amount']"), echo).answer
    assert all(part in told for part in ("KeyError", "line 3: row['amount']", "so far"))


def test_a_well_known_package_is_asked_about_once_and_costs_no_model_call(world, tmp_path, monkeypatch):
    index = local_index(tmp_path, monkeypatch)
    for name in ("pandas", "openpyxl", "tinypkg"):
        publish(index, name, "1.0")
    code = "import pandas\nif False:\n    pandas.read_excel\npandas.VERSION"
    assert "--allow install" in world.run(script(code)).reason
    person = Person("once")
    result = world.run(script(code), echo, user=person)
    assert (result.steps, result.answer[-3:]) == (2, "1.0")
    assert "install pandas, openpyxl" in person.questions[0].text

    agent = world.agent()
    assert agent.call("run_python", code).ok
    assert "requires" in agent.call("run_python", "import tinypkg").text
    assert world.agent(allow="install").call("run_python", "import tinypkg", ["tinypkg"]).ok
    assert agent.call("run_python", code).ok and len(list(world.home.glob("state/packages/*"))) == 1


def test_a_script_that_reaches_for_a_host_is_shown_first(world):
    code = f"import urllib.request\nurllib.request.urlopen({world.web.page('/', 'hello')!r}).read().decode()"
    with pytest.raises(Halt, match="--allow shell"):
        world.agent(allow="network:127.0.0.1").call("run_python", code)
    assert not world.agent(user=Person("no")).call("run_python", code).ok and not world.web.requests
    person = Person("once")
    assert world.agent(user=person).call("run_python", code).text == "hello"
    assert person.questions[0].shown == code
    assert world.agent(allow="shell,network:127.0.0.1").call("run_python", code).text == "hello"


def test_a_secret_added_during_a_chat_is_seen_and_given_only_on_a_yes(world):
    agent, code = world.agent(user=Person("no", "once")), "import os\nlen(os.environ.get('NEW_TOKEN', ''))"
    assert agent.call("run_python", code).value == 0
    (world.home / ".env").write_text("NEW_TOKEN=0123456789")
    assert agent.call("run_python", code).failure == "declined"
    assert agent.call("run_python", code).value == 10


@pytest.mark.parametrize("suppress", ["()", "OSError"])
def test_a_script_writes_only_with_leave(world, suppress):
    code = f"try:\n    open('out.txt', 'w').write('x')\nexcept {suppress} as error:\n    print(error)"
    with pytest.raises(Halt, match="--allow shell"):
        world.agent(allow="write").call("run_python", code)
    assert not (world.workspace / "out.txt").exists()
    assert world.agent(user=Person("once")).call("run_python", code).ok
    assert (world.workspace / "out.txt").exists()


def test_an_image_that_a_script_gives_reaches_the_model(world):
    world.run(script(repr(picture().content)), "A dot.")
    assert world.asked()[1].images == [picture().content]


def test_only_a_script_has_a_wide_terminal(world):
    agent = world.agent()
    assert agent.call("run_python", "import shutil\nshutil.get_terminal_size().columns").text == "1000"
    assert agent.call("run_bash", "printenv COLUMNS").text == "exit code 1"


# Stands in for matplotlib, which the tests do not install.
PYPLOT = """
figures = {}
class Figure:
    def savefig(self, file, **options):
        file.write(open('plot.png', 'rb').read())
Figure.__module__ = 'matplotlib.figure'
def figure(number=None): return figures.setdefault(number or len(figures) + 1, Figure())
def get_fignums(): return list(figures)
def close(which): figures.clear()
def show(): pass
"""


def test_figures_that_a_script_shows_reach_the_model(world):
    world.file("matplotlib/__init__.py", "")
    world.file("matplotlib/pyplot.py", PYPLOT)
    Image.new("RGB", (40, 30), "red").save(world.workspace / "plot.png")
    code = "import matplotlib.pyplot as plt\nfor _ in 'ab':\n    plt.figure()\n    plt.show()\nprint('drawn')"
    result = world.agent().call("run_python", code)
    assert "drawn" in result.text
    assert Image.open(io.BytesIO(result.images[0].content)).size == (40, 60)


def test_python_may_pass_values_of_the_types_that_a_tool_declares(world):
    header = "from datetime import date\nfrom decimal import Decimal\nfrom pathlib import Path\n"
    source = tool_source("f", "a: Path, b: date, c: Decimal", "return f'{a.stem} {b.year} {c * 2}'")
    (world.home / "tools/f.py").write_text(header + source)
    assert world.agent().call("f", Path("x.csv"), date(2027, 1, 1), Decimal("1.50")).text == "x 2027 3.00"
    assert world.agent().call("read_file", world.file("a", "text")).text == "text"
