import pytest

from outgrow.events import Notice
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, Person, echo, suite, tool_source


def mean(body):
    return tool_source(
        "mean", "numbers: list[float]", body, "The mean of some numbers, or 0 if there are none"
    )


FRAGILE = mean("return sum(numbers) / len(numbers)")
MENDED = mean("return sum(numbers) / max(1, len(numbers))")
EMPTY_CASE = suite("tool_func([]) == 0")


@pytest.fixture
def fragile(world):
    world.build(FRAGILE, suite("tool_func([1, 3]) == 2"))
    world.server.requests.clear()
    return world


def source(world):
    return (world.home / "tools/mean.py").read_text()


def test_a_tool_that_raises_is_repaired_and_the_call_goes_through(fragile):
    fragile.script(coder=[MENDED], tester=[EMPTY_CASE])
    told, _, repair = fragile.run("[TOOL: mean([])]", echo, user=Person()).answer.partition(
        "\n[The repair:]\n"
    )
    assert told.endswith("was repaired. It now gives:\n0.0")
    assert f"-{FRAGILE.splitlines()[-1]}\n+{MENDED.splitlines()[-1]}" in repair and "tool_name" not in repair
    assert "tool_func([]) failed with: ZeroDivisionError" in fragile.asked("tester")[0].last
    assert "sum(numbers)" not in fragile.asked("tester")[0].text
    assert fragile.manifest["mean"]["version"] == 2
    assert fragile.cli("tools", "test").stdout == "mean passes 2 tests.\n"


def test_the_coder_sees_the_line_behind_an_exception_that_was_raised_anew(world):
    source = mean(
        "try:\n    return sum(numbers) / len(numbers)\nexcept ArithmeticError:\n    raise ValueError"
    )
    world.build(source, suite("tool_func([1, 3]) == 2"))
    world.script(coder=[MENDED], tester=[EMPTY_CASE])
    world.run("[TOOL: mean([])]", echo, user=Person())
    lines = "line 7: return sum(numbers) / len(numbers)\nline 9: raise ValueError"
    assert lines in world.asked("coder")[-1].text


def test_a_repair_that_breaks_an_older_case_is_refused(fragile):
    fragile.otherwise |= {"coder": mean("return 0"), "tester": EMPTY_CASE}
    built = fragile.agent().repair("mean", "it fails on an empty list")
    assert not built.tool and "left as it was" in built.text
    assert source(fragile) == FRAGILE


def test_input_that_the_description_does_not_cover_is_no_reason_to_repair(fragile):
    raising = (
        "import pytest\ndef test_it():\n    with pytest.raises(ZeroDivisionError):\n        tool_func([])"
    )
    fragile.script(tester=[raising])
    assert "ZeroDivisionError" in fragile.run("[TOOL: mean([])]", echo, user=Person()).answer
    assert not fragile.asked("coder")


@pytest.mark.parametrize(
    "body", ["open('absent')", "open('x', 'w')", "import urllib.request as u; u.urlopen('http://down.test/')"]
)
def test_a_failure_of_the_surroundings_is_no_reason_to_repair(world, body):
    world.build(tool_source("f", "go: bool", f"if go:\n    {body}\nreturn 1"), suite("tool_func(False) == 1"))
    world.server.requests.clear()
    result = world.run("[TOOL: f(true)]", "oh", user=Person(), allow="network:down.test")
    assert not result.calls[0].ok
    assert not world.asked("tester")


def test_unattended_a_repair_is_only_suggested_and_can_be_run_later(fragile):
    fragile.run("[TOOL: mean([])]", "sorry")
    assert "outgrow build --repair mean" in fragile.seen(Notice)[0].text
    assert not fragile.asked("tester")
    fragile.script(coder=[MENDED], tester=[EMPTY_CASE])
    assert fragile.cli("build", "--repair", "mean").returncode == 0
    assert source(fragile) == MENDED


def test_the_users_own_tool_is_repaired_only_when_asked(world):
    (world.home / "tools/mean.py").write_text(FRAGILE)
    world.run("[TOOL: mean([])]", '[TOOL: repair_tool("mean", "it raises")]', "sorry", user=Person("no"))
    assert source(world) == FRAGILE and not world.asked("tester")

    world.script(coder=[MENDED], tester=[suite("tool_func([]) == 0", "tool_func([2]) == 2")])
    world.run('[TOOL: repair_tool("mean", "it raises")]', "done", request="fix mean", user=Person("once"))
    assert source(world) == MENDED
    world.cli("tools", "undo", "mean")
    assert source(world) == FRAGILE


def test_a_wrong_answer_that_the_user_reports_becomes_a_test(world):
    world.build(FACTORIAL.replace("return product", "return min(product, 500)"))
    world.script(coder=[FACTORIAL], tester=[suite("tool_func(7) == 5040")])
    complaint = "factorial(6) gives 500. Wrong: factorial(6) should be 720"
    world.run('[TOOL: repair_tool("factorial", "6 gives 500")]', "mended", request=complaint, user=Person())
    tests = (world.home / "tools/tests/test_factorial.py").read_text()
    assert "tool_func(6), 720" in tests and "500" not in tests
    assert world.agent().call("factorial", 6).text == "720"


def test_a_repair_is_shown_the_record_that_broke_the_tool(world):
    source = tool_source("total", "path", "return sum(int(line) for line in open(path))")
    test = (
        "def test_a(tmp_path):\n    (p := tmp_path / 'a').write_text('1\\n2')\n    assert tool_func(p) == 3"
    )
    world.build(source, test)
    world.file("n.txt", "1\n" * 5000 + "N/A\n" + "1\n" * 5000)
    world.script(
        coder=[source.replace("open(path))", "open(path) if line[0] != 'N')")],
        tester=[test.replace("2", "2\\nN/A")],
    )
    assert "gives:\n10000\n" in world.run('[TOOL: total("n.txt")]', echo, user=Person()).answer
    assert "line = 'N/A" in world.asked("tester")[1].last


def test_every_version_is_kept_and_can_be_gone_back_to(fragile):
    fragile.script(coder=[MENDED], tester=[EMPTY_CASE])
    fragile.agent().repair("mean", "it fails on an empty list")
    history = fragile.cli("tools", "history", "mean").stdout
    assert "Version 2" in history and "+    return sum(numbers) / max(1, len(numbers))" in history
    fragile.cli("tools", "undo", "mean")
    assert source(fragile) == FRAGILE
    assert fragile.cli("tools", "test", "mean").stdout == "mean passes 1 test.\n"


def test_a_removal_can_be_undone(fragile):
    fragile.cli("tools", "remove", "mean")
    assert fragile.cli("tools", "call", "mean", "[1]").returncode == 1
    fragile.cli("tools", "undo", "mean")
    assert fragile.cli("tools", "call", "mean", "[1]").stdout == "1.0\n"
    assert fragile.manifest["mean"]["tested"]


def test_tools_test_writes_tests_for_a_tool_that_has_none_and_notices_a_break(world):
    path = world.home / "tools/factorial.py"
    path.write_text(FACTORIAL)
    world.script(tester=[FACTORIAL_TESTS])
    assert world.cli("tools", "test", "factorial").returncode == 0
    assert world.manifest["factorial"]["tested"]
    path.write_text(FACTORIAL.replace("*=", "+="))
    failed = world.cli("tools", "test", "factorial", env={"GEMINI_API_KEY": ""})
    assert failed.returncode == 1 and "test_five" in failed.stdout
    assert not world.manifest["factorial"].get("tested")


def test_a_call_that_sent_something_is_not_run_again_after_its_repair(world):
    url = world.web.page("/send", "sent")
    body = f"import urllib.request\nif n != 1:\n    urllib.request.urlopen({url!r}, b'')\nreturn 1 / n"
    world.build(tool_source("send", "n: int", body), suite("tool_func(1) == 1"))
    mended = tool_source("send", "n: int", body.replace("1 / n", "1"))
    world.script(
        coder=[mended], tester=[f"def test_zero(http):\n    http({url!r}, '')\n    assert tool_func(0) == 1"]
    )
    assert (
        "Repaired send" in world.run("[TOOL: send(0)]", echo, user=Person(), allow="network:127.0.0.1").answer
    )
    assert len(world.web.requests) == 1


def test_a_fault_that_does_not_show_is_said_not_to(fragile):
    fragile.script(tester=[suite("tool_func([2, 4]) == 3")])
    result = fragile.run('[TOOL: repair_tool("mean", "2 and 4 go wrong")]', echo, user=Person())
    assert "could not reproduce" in result.answer and not fragile.asked("coder")


SUPPLIERS = tool_source("is_supplier", "kind: str", "return kind in ('vendor', 'staff')")
NO_STAFF = SUPPLIERS.replace(", 'staff'", ",")
CORRECTION = '[TOOL: repair_tool("is_supplier", "staff are not suppliers")]'


@pytest.fixture
def suppliers(world):
    world.build(SUPPLIERS, suite("tool_func('vendor') is True", "tool_func('staff') is True"))
    world.otherwise |= {
        "coder": NO_STAFF,
        "tester": "def test_staff():\n    assert tool_func('staff') is False",
    }
    return world


def test_the_users_word_retires_the_tests_that_go_against_it(suppliers):
    person = Person("once")
    assert suppliers.run(CORRECTION, "Mended.", user=person).status == "success"
    (question,) = person.questions
    assert "'staff') is True" in question.shown and "vendor" not in question.shown
    assert suppliers.agent().call("is_supplier", "staff").value is False
    assert suppliers.cli("tools", "test").stdout == "is_supplier passes 2 tests.\n"
    assert "retired: test_1" in suppliers.cli("tools", "history", "is_supplier").stdout
    suppliers.cli("tools", "undo", "is_supplier")
    assert "'staff') is True" in (suppliers.home / "tools/tests/test_is_supplier.py").read_text()


def test_without_the_users_word_no_test_retires(suppliers):
    assert suppliers.run(CORRECTION, "Sorry.", user=Person("no")).status == "error"
    assert "on a terminal" in suppliers.agent().repair("is_supplier", "staff are not").text
    assert suppliers.agent().call("is_supplier", "staff").value is True


@pytest.mark.parametrize("answer", ["once", "no", None])
def test_a_tool_is_removed_only_on_a_yes(fragile, answer):
    result = fragile.run('[TOOL: remove_tool("mean")]', echo, user=answer and Person(answer))
    assert ("mean" not in fragile.manifest) == (answer == "once")
    assert ("outgrow tools remove mean" in result.answer) == (answer is None)


def test_unattended_the_agent_can_only_suggest_a_correction(suppliers):
    assert "outgrow build --repair is_supplier" in suppliers.run(CORRECTION, echo).answer
    assert suppliers.manifest["is_supplier"]["version"] == 1


def test_a_repair_that_names_no_problem_goes_back_to_the_model(world):
    world.build()
    result = world.run("[TOOL: repair_tool('factorial', '')]", echo, user=Person())
    assert result.status == "success" and "Say what is wrong" in result.answer


KINDS = {"vendor": True, "staff": True, "bank": False}
GROUPED = {  # by the name of the one case that the correction goes against
    "TestKinds::test_staff": "class TestKinds:\n"
    + "".join(f"    def test_{k}(self):\n        assert tool_func({k!r}) is {v}\n" for k, v in KINDS.items()),
    "test_kind[staff-True]": f"KINDS = {KINDS}\n@pytest.mark.parametrize('kind, expected', KINDS.items())\n"
    "def test_kind(kind, expected):\n    assert tool_func(kind) is expected",
}


@pytest.mark.parametrize("case", GROUPED)
def test_one_case_retires_and_the_others_of_its_test_still_bind(world, case):
    world.build(SUPPLIERS, GROUPED[case])
    careless = tool_source("is_supplier", "kind: str", "return kind != 'staff'")
    world.script(coder=[careless, NO_STAFF], tester=[suite("tool_func('staff') is False"), f"WRONG: {case}"])
    person = Person("once")
    assert world.run(CORRECTION, "Mended.", user=person).status == "success"
    (question,) = person.questions
    assert question.shown.count("To drop") == 1 and f"To drop: {case}" in question.shown
    assert world.agent().call("is_supplier", "bank").value is False
    assert world.cli("tools", "test").stdout == "is_supplier passes 3 tests.\n"
