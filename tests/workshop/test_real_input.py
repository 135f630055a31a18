"""Admission on the user's whole files and live services."""

import gzip
import io
import json
import sqlite3
from contextlib import closing

import pytest

from outgrow.events import BuildProgressed, CallStarted
from outgrow.sandbox.inside import documents
from tests.support.model_script import picture
from tests.support.wheels import local_index, publish
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, Person, echo, first_call, suite, tool_source

CREATE = "[CREATE_TOOL: a tool for it]"
NUMBERS = list(range(1000, 2000))


def database():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE t (n)")
        db.executemany("INSERT INTO t VALUES (?)", zip(NUMBERS))
        return db.serialize()


def stored(world):
    return "".join(path.read_text() for path in (world.home / "tools").rglob("*.*"))


LINES = "\n".join(map(str, NUMBERS))
WORDS = """
from tools import read_file
return sum(word.isdigit() and len(word) == 4 for word in read_file(path).split())
"""
KINDS = {  # the real file, the body that counts what is in it, and how a test makes one that holds 2
    "orders.json": (
        json.dumps(NUMBERS),
        "import json\nreturn len(json.load(open(path)))",
        "open(p, 'w').write('[1, 2]')",
    ),
    "orders.xml": (
        "<r>" + "<n>1</n>" * 1000 + "</r>",
        "import xml.etree.ElementTree as tree\nreturn len(tree.parse(path).getroot())",
        "open(p, 'w').write('<r><n/><n/></r>')",
    ),
    "orders.xlsx": (
        documents.xlsx({"A": [[n] for n in NUMBERS[:400]], "B": [[n] for n in NUMBERS[400:]]}),
        WORDS,
        "p = document('a.xlsx', {'A': [[5555]], 'B': [[6666]]})",
    ),
    "orders.pdf": (
        documents.pdf([f"Item {n} sold" for n in NUMBERS]),
        WORDS,
        "p = document('a.pdf', ['Item 5555 and 6666'])",
    ),
    "orders.docx": (documents.docx(LINES), WORDS, "p = document('a.docx', ['5555', ['6666', 'x']])"),
    "orders.png": (
        picture().content + bytes(1000 - len(picture().content)),
        "return len(open(path, 'rb').read())",
        "open(p, 'w').write('ab')",
    ),
    "orders.gz": (
        gzip.compress(LINES.encode()),
        "import gzip\nreturn len(gzip.open(path).readlines())",
        "import gzip; open(p, 'wb').write(gzip.compress(b'1\\n2'))",
    ),
    "orders.db": (
        database(),
        "import sqlite3\nreturn sqlite3.connect(path).execute('SELECT count(*) FROM t').fetchone()[0]",
        "import sqlite3; sqlite3.connect(p).execute('CREATE TABLE t AS VALUES (1), (2)')",
    ),
    "orders.txt": (
        LINES.encode("utf-16"),
        "return len(open(path, encoding='utf-16').readlines())",
        "open(p, 'wb').write('1\\n2'.encode('utf-16'))",
    ),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_tool_for_any_kind_of_file_meets_it_whole_and_answers_in_four_calls(world, name):
    content, body, make = KINDS[name]
    world.file(name, content)
    tests = (
        f"def test_real():\n    assert tool_func({name!r}) == 1000\n"
        "def test_own(tmp_path, document):\n    p = str(tmp_path / 'own')\n"
        f"    {make}\n    assert tool_func(p) == 2\n"
    )
    world.script(coder=[tool_source("count", "path: str", body) + first_call(path=name)], tester=[tests])
    result = world.run(CREATE, echo, request=f"Count what is in {name}, as every week.")
    assert (result.status, result.steps, result.answer[-5:]) == ("success", 4, "\n1000"), result
    assert [call.name for call in result.calls] == ["CREATE_TOOL", "count"]
    assert "it passes 2 tests. Tests of the real data are not stored: 1 here." in result.answer
    assert "test_real" not in stored(world) and "tool_first_call" not in stored(world)
    (world.workspace / name).unlink()
    assert world.cli("tools", "test", "count").stdout == "count passes 1 test.\n"


TOTAL = tool_source("total", "path: str", "return sum(float(line.split(';')[1]) for line in open(path))")
SIGNED = TOTAL.replace(
    "float(line.split(';')[1])", "float(line.split(';')[1].strip('-\\n')) * (-1 if '-' in line else 1)"
)
OWN_TEST = """
def test_own(tmp_path):
    (p := tmp_path / 'a').write_text('x;2\\ny;3')
    assert tool_func(str(p)) == 5
"""


@pytest.fixture
def bank(world):
    world.file("bank.csv", "Shop;2.00\n" * 527 + "Rent;1318.00-\n" + "Shop;2.00\n" * 473)
    return world


def test_the_first_call_sends_a_draft_back_with_the_record_that_broke_it(bank):
    bank.script(coder=[source + first_call(path="bank.csv") for source in (TOTAL, SIGNED)], tester=[OWN_TEST])
    result = bank.run(CREATE, echo, request="Total bank.csv")
    first, second = (request.last for request in bank.asked("coder"))
    assert "Rent;1318.00-" in first and "Rent;1318.00-" in bank.asked("tester")[0].last
    assert "line = 'Rent;1318.00-\\n'" in second and "ValueError" in second
    assert result.answer.endswith("682.0")
    trace = bank.cli("trace", "--full").stdout
    assert "float(line.split(';')[1]) for" in trace and "its first call failed" in trace


def test_a_tool_whose_first_call_keeps_failing_is_not_kept(bank):
    bank.otherwise["coder"] = TOTAL + first_call(path="bank.csv")
    bank.script(tester=[OWN_TEST])
    result = bank.run(CREATE, "It did not work.", request="Total bank.csv")
    assert (result.status, result.answer, bank.manifest) == ("error", "It did not work.", {})


def test_tests_cannot_change_the_users_file_nor_see_another(bank):
    bank.file("other.txt", "private")
    prying = (
        "def test_real():\n    import os\n    assert tool_func('bank.csv') == 682\n"
        f"    assert not os.path.exists({str(bank.workspace / 'other.txt')!r})\n"
        "    with pytest.raises(OSError):\n        open('bank.csv', 'a')\n"
    )
    bank.build(SIGNED, OWN_TEST + prying, "total bank.csv")


def test_tests_that_all_need_the_users_file_are_not_enough(bank):
    bank.script(coder=[SIGNED], tester=[suite("tool_func('bank.csv') == 682"), OWN_TEST])
    assert bank.agent().build("total bank.csv").tool
    assert "their own input" in bank.asked("tester")[1].last
    assert "682" not in stored(bank) and "test_own" in stored(bank)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (TOTAL + first_call(path="absent.csv"), "FileNotFoundError"),
        (
            TOTAL.replace("\n\n", "\ntool_permissions = {'network': ['a.test']}\n", 1) + first_call(path="a"),
            "--allow",
        ),
    ],
)
def test_a_first_call_that_cannot_be_made_is_skipped_and_that_is_said(world, source, said):
    world.script(coder=[source], tester=[OWN_TEST])
    answer = world.run(CREATE, echo, allow="write").answer
    assert "could not be tried" in answer and said in answer and "total" in world.manifest


def test_a_first_call_that_finds_nothing_is_questioned_once(world):
    world.file("app.log", "2026-01-01 ERROR disk\n" * 5818)
    blind = tool_source("errors", "path: str", "return {'errors': open(path).read().count('[error]')}")
    mended = blind.replace(".count('[error]')", ".lower().count('error')")
    test = OWN_TEST.replace("x;2", "[error]").replace("== 5", "== {'errors': 1}")
    world.script(coder=[source + first_call(path="app.log") for source in (blind, mended)], tester=[test])
    assert world.run(CREATE, echo, request="errors in app.log").answer.endswith('{"errors": 5818}')


def test_a_result_is_never_judged_by_its_words(world):
    world.tool(
        "last_line", "", "try:\n    return 'Failed password'\nexcept OSError:\n    return 'Error: none'"
    )
    assert world.agent().call("last_line").ok


ORDERS = """
import json, os, urllib.request
total, cursor = 0, ""
while cursor is not None:
    request = urllib.request.Request("http://shop.test/orders" + cursor, headers={HEADER})
    page = json.load(urllib.request.urlopen(request))
    total, cursor = total + len(page["data"]), page["meta"]["next_cursor"]
return total
"""
ORDERS_TESTS = """
def test_pages(http, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "x")
    http("http://shop.test/orders", {"data": [1, 2], "meta": {"next_cursor": "/2"}})
    http("http://shop.test/orders/2", {"data": [3], "meta": {"next_cursor": None}})
    assert tool_func() == 3
"""
SHOP = {"network": ["shop.test"], "secrets": ["SHOP_TOKEN"]}


def shop(world, header, value):
    (world.home / ".env").write_text("SHOP_TOKEN=tok-0123456789")
    rows = [{"id": n, "status": "paid"} for n in range(182)]
    rows[99]["refund_of"] = 7
    world.web.required = {header: value.format("tok-0123456789")}
    world.web.page("/orders", {"data": rows[:147], "meta": {"next_cursor": "/2"}})
    world.web.page("/orders/2", {"data": rows[147:], "meta": {"next_cursor": None}})
    body = ORDERS.replace("HEADER", f"{header!r}: {value!r}.format(os.environ['SHOP_TOKEN'])")
    return tool_source("orders", "", body, permissions=SHOP) + first_call()


@pytest.mark.parametrize(
    ("header", "value", "drafts"), [("Authorization", "Bearer {}", 1), ("X-Api-Key", "{}", 2)]
)
def test_a_tool_for_a_service_is_written_from_a_real_reply(world, header, value, drafts):
    world.script(coder=[shop(world, header, value)] * drafts, tester=[ORDERS_TESTS])
    person = Person("always")
    result = world.run(CREATE, echo, request="Count http://shop.test/orders, with SHOP_TOKEN.", user=person)
    assert result.answer.endswith("\n182") and result.steps == 3 + drafts
    for role in ("coder", "tester"):
        told = world.asked(role)[-1].last
        assert all(part in told for part in ("next_cursor", "refund_of", "147 items"))
        assert 0 < told.count("paid") < 100  # a part of the reply, not all of it
    assert not any("tok-0123456789" in request.text for request in world.server.requests)
    assert len(person.questions) == 1
    assert world.manifest["orders"]["grants"] == ["network:shop.test", "secret:SHOP_TOKEN"]


def test_a_host_that_the_user_refuses_is_not_reached_nor_asked_about_again(world):
    world.script(coder=[shop(world, "Authorization", "Bearer {}")], tester=[ORDERS_TESTS])
    result = world.run(
        CREATE, echo, request="Count http://shop.test/orders, with SHOP_TOKEN.", user=Person("no")
    )
    assert "could not be tried" in result.answer and not world.web.requests


def test_a_draft_has_none_of_its_namesakes_grants(world):
    source = shop(world, "Authorization", "Bearer {}")
    world.tool("orders", "", "return 1", permissions=SHOP)
    world.cli("tools", "grant", "orders")
    world.script(coder=[source], tester=[ORDERS_TESTS])
    assert "Built orders_2" in world.run(CREATE, echo).answer and not world.web.requests


def test_when_a_service_changes_the_repair_sees_its_reply_and_the_call_then_works(world):
    source = shop(world, "Authorization", "Bearer {}")
    world.build(source, ORDERS_TESTS)
    world.cli("tools", "grant", "orders")
    world.web.page("/orders", {"items": [1] * 9, "meta": {"next_cursor": None}})
    assert world.cli("tools", "call", "orders").returncode == 1

    half = source.replace('page["data"]', 'page.get("data") or page["items"]["rows"]')
    mended = half.replace('["rows"]', "")
    world.script(coder=[half, mended], tester=[ORDERS_TESTS.replace("test_pages", "test_again")])
    assert world.cli("build", "--repair", "orders").returncode == 0
    coder, tester = world.asked("coder")[1].last, world.asked("tester")[1].last
    assert all("KeyError" in told and '"items": [1' in told for told in (coder, tester))
    assert "line 1" in coder and "urlopen" not in tester
    assert world.cli("tools", "call", "orders").stdout == "9\n"


POSTING = "import urllib.request\nurllib.request.urlopen('http://mail.test/send', b'hi')\nreturn 6 // n"
POSTING_TESTS = "def test_sent(http):\n    http('http://mail.test/', '')\n    assert tool_func(2) == 3"


def poster(body=POSTING, n=0):
    return tool_source("send", "n: int", body, permissions={"network": ["mail.test"]}) + first_call(n=n)


def test_what_a_draft_may_have_sent_is_not_sent_again(world):
    world.web.page("/send", "sent")
    world.script(coder=[poster(), poster(POSTING.replace("// n", "// (n or 1)"))], tester=[POSTING_TESTS])
    answer = world.run(CREATE, echo, allow="network:mail.test").answer
    assert "Built send" in answer and "ask the user before" in answer
    assert [request.method for request in world.web.requests] == ["POST"]


@pytest.mark.parametrize(
    "body", [POSTING, POSTING.replace("import", "import os\nn - 3 or os.system('true')\nimport")]
)
def test_a_build_outside_a_request_sends_nothing(world, body):
    world.build(poster(body, 3), POSTING_TESTS, allow="network:mail.test")
    assert not world.web.requests


def test_a_yes_gives_both_roles_the_job_its_results_and_the_rules(bank):
    bank.configure(rules=["Amounts are in euros."])
    agent = bank.agent()
    bank.script('[TOOL: run_python("6 * 7")]', "Shall I make a tool that totals it?", CREATE, "Done.")
    bank.script(coder=[SIGNED], tester=[OWN_TEST])
    agent.run("What is the balance of bank.csv?")
    agent.run("Yes, build it")
    coder, tester = (bank.asked(role)[0].last for role in ("coder", "tester"))
    for part in ("the balance of bank.csv", "totals it", "42", "in euros", "Rent;1318.00-"):
        assert part in coder and part in tester
    assert "6 * 7" in coder and "6 * 7" not in tester


def test_only_what_is_named_as_a_file_is_sent_and_that_is_shown(world):
    world.file("token", "eyJ-private")
    world.file("Sales March.csv", "region\nnorth-private\n")
    world.build(request="Count the parts of a JWT token, as in Sales March.csv.")
    told = "".join(request.text for request in world.server.requests)
    assert "eyJ-private" not in told and "north-private" in told
    assert "Sales March.csv" in world.seen(BuildProgressed)[0].summary
    assert "private" not in stored(world)


def test_a_named_folder_is_met_without_its_secrets(world):
    world.file("data/a.txt", "a")
    world.file("data/.env", "TOKEN=hunter2")
    prying = "def test_real():\n    assert tool_func(1) == 1\n    assert open('data/a.txt').read() == 'a'\n"
    prying += "    with pytest.raises(OSError):\n        open('data/.env').read()\n"
    world.build(FACTORIAL, FACTORIAL_TESTS + prying, "look in data/")
    assert "The user's data/a.txt" in world.asked("coder")[0].last
    assert not any("hunter2" in request.text for request in world.server.requests)


def test_piped_input_is_met_whole(world):
    def path_in(asked):
        return asked.last.split("The user's /")[1].split(":")[0]

    world.script(coder=[lambda asked: SIGNED + first_call(path="/" + path_in(asked))], tester=[OWN_TEST])
    world.script(CREATE, echo)
    assert world.agent().run("total it", attach=io.BytesIO(b"a;1\n" * 50_000)).answer.endswith("50000.0")
    assert max(request.size for request in world.server.requests) < 8000


def test_tests_get_the_tools_time_and_its_packages(world, tmp_path, monkeypatch):
    publish(local_index(tmp_path, monkeypatch), "openpyxl", "1.2")
    slow = "import time, openpyxl\ntime.sleep(4.2)\n" + tool_source(
        "f", "", "return openpyxl.VERSION", timeout=60
    )
    world.build(slow, "import openpyxl\n" + suite("tool_func() == openpyxl.VERSION"), allow="install")
    assert world.manifest["f"]["pins"] == ["openpyxl==1.2"]


def test_a_refused_tools_packages_are_removed(world, tmp_path, monkeypatch):
    publish(local_index(tmp_path, monkeypatch), "tinypkg", "1.2")
    world.otherwise |= {
        "coder": tool_source("f", "", "return 1", requires=["tinypkg"]),
        "tester": suite("tool_func() == 2"),
    }
    assert not world.agent(allow="install").build("two").tool
    assert not list(world.home.glob("state/packages/*"))


def test_the_first_call_hangs_under_its_build(world):
    world.script(coder=[FACTORIAL + first_call(n=5)], tester=[FACTORIAL_TESTS])
    world.run(CREATE, echo)
    assert [(call.action, call.id, call.parent) for call in world.seen(CallStarted)] == [
        ("CREATE_TOOL", 1, 0),
        ("factorial", 2, 1),
    ]


@pytest.mark.parametrize(
    "requests",
    [
        ["Compare http://a.test/x (A_TOKEN) with http://b.test/x (B_TOKEN)"],
        ["Compare http://a.test/x (A_TOKEN) with http://b.test/x"],
        ["http://a.test/x takes A_TOKEN", "Now count http://b.test/x"],
    ],
)
def test_one_services_secret_is_not_tried_on_another(world, requests):
    (world.home / ".env").write_text("A_TOKEN=tok-0123456789\nB_TOKEN=tok-9876543210")
    world.web.required = {"Authorization": "none that is known"}
    world.script(*["Noted."] * (len(requests) - 1), CREATE, echo, coder=[FACTORIAL], tester=[FACTORIAL_TESTS])
    agent = world.agent(allow="network:a.test,network:b.test,secret:A_TOKEN,secret:B_TOKEN")
    for request in requests:
        agent.run(request)
    to_b = [seen.headers.get("Authorization") for seen in world.web.requests if "b.test" in seen.target]
    assert to_b == [None]


def test_a_page_about_a_service_does_not_stand_for_its_reply(world):
    world.script(coder=[shop(world, "Authorization", "Bearer {}")] * 2, tester=[ORDERS_TESTS])
    world.web.required = {}
    world.web.page("/manual", "How to list orders")
    allow = "network:docs.test,network:shop.test,secret:SHOP_TOKEN"
    world.run(CREATE, echo, request="Count the orders, as http://docs.test/manual says", allow=allow)
    assert all(part in world.asked("tester")[0].last for part in ("How to list", "refund_of"))


def test_a_reply_that_is_not_text_is_not_shown_as_text(world):
    world.web.page("/a.xlsx", documents.xlsx([[1]]))
    world.build(request="read http://shop.test/a.xlsx", allow="network:shop.test")
    assert "Not text" in (told := world.asked("coder")[0].last) and "\0" not in told


def test_a_test_that_asserts_only_where_the_users_file_exists_still_meets_it(bank):
    guarded = (
        "import os\ndef test_real():\n    if os.path.exists('bank.csv'):\n"
        "        assert tool_func('bank.csv') == 682\n"
    )
    bank.otherwise |= {"coder": tool_source("total", "path: str", "return 5"), "tester": OWN_TEST + guarded}
    assert "test_real" in bank.agent().build("total bank.csv").text and not bank.manifest


def test_a_test_may_make_its_own_file_under_the_users_name(bank):
    bank.build(
        SIGNED,
        "def test_own():\n    print('x;2', file=open('bank.csv', 'w'), flush=True)\n"
        "    assert tool_func('bank.csv') == 2",
        "total bank.csv",
    )


def test_tests_of_the_users_file_bind_later_drafts_too(bank):
    drafts = [tool_source("total", "path: str", f"return open(path) and {n}") for n in (682, 5, 5)]
    bank.script(coder=drafts, tester=[suite("tool_func('bank.csv') == 682")])
    bank.otherwise["tester"] = OWN_TEST
    assert not bank.agent().build("total bank.csv").tool


def test_a_repair_keeps_the_earlier_tests_when_the_new_ones_load_the_users_file(world):
    world.build()
    world.file("n.txt", "-4")
    loading = "N = int(open('n.txt').read())\n" + suite("tool_func(N) == -1")
    mended = FACTORIAL.replace("return product", "return -1 if n < 0 else product")
    world.script(coder=[mended], tester=[loading, suite("tool_func(-2) == -1")])
    assert world.agent().repair("factorial", "give -1 for what is in n.txt").tool
    assert world.cli("tools", "test").stdout == "factorial passes 4 tests.\n"


def test_a_repair_cannot_shed_earlier_tests_by_depending_on_the_users_file(world):
    world.build()
    world.file("n.txt", "1")
    world.otherwise |= {
        "coder": FACTORIAL.replace(
            "return product", "return -1 if n < 0 else product * int(open('n.txt').read())"
        ),
        "tester": suite("tool_func(-2) == -1"),
    }
    assert not world.agent().repair("factorial", "give -1 below zero, see n.txt").tool


def test_a_later_draft_that_finds_nothing_is_questioned_too(world):
    world.file("app.log", "ERROR\n" * 9)
    drafts = [
        tool_source("errors", "path: str", f"return {body}") + first_call(path="app.log")
        for body in ("7", "open(path).read().count('error')", "open(path).read().lower().count('error')")
    ]
    world.script(coder=drafts, tester=[OWN_TEST.replace("x;2", "error").replace("== 5", "== 1")])
    world.otherwise["tester"] = OWN_TEST.replace("x;2", "error").replace("== 5", "== 1")
    assert world.run(CREATE, echo, request="errors in app.log").answer.endswith("\n9")


def test_a_first_call_with_wrong_arguments_does_not_count_as_sent(world):
    world.web.page("/send", "sent")
    misnamed = poster(n=2).replace("{'n': 2}", "{'m': 2}")
    world.script(coder=[misnamed, poster(n=2)], tester=[POSTING_TESTS])
    assert world.run(CREATE, echo, allow="network:mail.test").answer.endswith("\n3")
    assert [request.method for request in world.web.requests] == ["POST"]


def test_a_service_that_pages_by_a_header_can_be_tested(world):
    body = """
    import json, urllib.request
    url, count = "http://shop.test/orders", 0
    while url:
        reply = urllib.request.urlopen(url)
        url, count = reply.headers.get("Link", "").partition(">")[0][1:], count + len(json.load(reply))
    return count
    """
    tests = (
        "def test_pages(http):\n"
        "    http('http://shop.test/orders', [1, 2], headers={'Link': '<http://shop.test/2>; rel=next'})\n"
        "    http('http://shop.test/2', [3])\n    assert tool_func() == 3"
    )
    world.build(tool_source("orders", "", body, permissions={"network": ["shop.test"]}), tests)


def test_an_argument_named_code_is_not_taken_for_a_script(world):
    world.tool("status_text", "code: int", "return 'Not Found'")
    world.script(coder=[FACTORIAL], tester=[FACTORIAL_TESTS])
    assert world.run("[TOOL: status_text(404)]", CREATE, "Done.").status == "success"
    assert "status_text(code=404) gave" in world.asked("tester")[0].last


def test_a_first_call_that_never_began_is_not_said_to_have_taken_effect(world):
    source = FACTORIAL + "tool_permissions = {'secrets': ['SHOP_TOKEN']}" + first_call(n=3)
    world.script(coder=[source], tester=[FACTORIAL_TESTS])
    answer = world.run(CREATE, echo, allow="secret:SHOP_TOKEN").answer
    assert "SHOP_TOKEN is not set" in answer and "taken effect" not in answer


TICKET = """
import os
with open(os.environ["TOOL_STATE"] + "/n", "a") as n:
    n.write("x")
    return n.tell()
"""


def test_a_first_call_keeps_its_state_and_meets_none_of_a_removed_namesakes(world):
    world.otherwise |= {
        "coder": tool_source("ticket", "", TICKET) + first_call(),
        "tester": suite("tool_func() + 1 == tool_func()"),
    }
    for _ in range(2):
        assert world.run(CREATE, echo).answer.endswith("\n1")
        assert world.agent().call("ticket").value == 2
        assert world.cli("tools", "remove", "ticket").returncode == 0


HEADER, ROW = "name;2024 in EUR", "Ann Private;12.50"
WRITES = (
    "def test_{}(tmp_path):\n    (p := tmp_path / 'a').write_text({})\n    assert tool_func(str(p)) == 12.5\n"
)


@pytest.mark.parametrize(
    "copying",
    [
        WRITES.format("copy", repr(f"{HEADER}\n{ROW}")),
        WRITES.format("copy", r"'\n' + ';'.join(['Ann Private', '12.50'])"),
        f"ROW = {ROW!r}\ndef rows():\n    return '\\n' + ROW\n" + WRITES.format("copy", "rows()"),
    ],
    ids=["pasted", "as cells", "in a constant"],
)
def test_a_test_that_copies_the_users_rows_is_not_stored_but_one_with_their_header_is(world, copying):
    world.file("pay.csv", f"{HEADER}\n{ROW}\nBob Private;7.25\nCy Private;1.00\n")
    own = WRITES.format("own", repr(f"{HEADER}\nSome One;12.50"))
    world.script(coder=[TOTAL.replace("open(path)", "list(open(path))[1:]")], tester=[copying, own])
    assert "not stored: 1 here" in world.agent().build("total pay.csv").text
    assert "Private" not in stored(world) and HEADER in stored(world)
    assert world.cli("tools", "test").stdout == "total passes 1 test.\n"


def test_headers_that_page_are_shown_and_those_that_sign_in_are_not(world):
    headers = {"X-Next-Page": "2", "Link": "</o?p=2>", "Set-Cookie": "id=private", "X-Token": "private123"}
    world.web.page("/o", [1], 200, headers)
    world.build(request="total http://shop.test/o", allow="network:shop.test")
    told = world.asked("coder")[0].last
    assert "X-Next-Page: 2" in told and "</o?p=2>" in told and "private" not in told


def test_a_reply_with_a_byte_order_mark_keeps_every_key(world):
    reply = {"before": NUMBERS, "meta": {"next_cursor": 2}, "after": NUMBERS}
    world.web.page("/o", json.dumps(reply).encode("utf-8-sig"))
    world.build(request="total http://shop.test/o", allow="network:shop.test")
    assert all(part in world.asked("coder")[0].last for part in ("next_cursor", "byte order mark"))


def test_one_short_year_among_full_ones_is_an_odd_row(world):
    rows = [f"{n % 28 + 1:02}.05.2024;{n}" for n in range(1200)]
    rows[527] = "03.05.24;527"
    world.file("bank.csv", "\n".join(["Date;Amount", *rows]))
    world.build(request="total bank.csv")
    assert "Unlike the rest:\nline 529: 03.05.24;527\n```" in world.asked("coder")[0].last


COUNT = "import sqlite3\nreturn sqlite3.connect(path).execute('select count(*) from t').fetchone()[0]"


def test_a_tool_that_only_reads_can_open_a_database_in_wal_mode(world):
    tests = (
        "def test_real():\n    assert tool_func('app.db') == 3\n"
        "def test_own():\n    import sqlite3\n"
        "    sqlite3.connect('a').execute('create table t as values (1)')\n    assert tool_func('a') == 1\n"
    )
    path, agent = world.workspace / "app.db", world.agent()
    with closing(sqlite3.connect(path)) as db:
        db.executescript("pragma journal_mode = wal; create table t as values (1), (2), (3)")
    world.script(coder=[tool_source("count", "path: str", COUNT) + first_call(path="app.db")], tester=[tests])
    assert world.run(CREATE, echo, request="count app.db").answer.endswith("\n3")
    with closing(sqlite3.connect(path)) as db:
        db.executescript("insert into t values (4)")
        assert agent.call("count", "app.db").value == 4
        for ending in ("", "-wal"):  # as after a crash, with a row still in the log
            world.file(f"copy.db{ending}", (world.workspace / f"app.db{ending}").read_bytes())
    assert agent.call("count", "copy.db").value == 4


@pytest.mark.parametrize("copied", ['{"name": "Ann Private0", "pay": 5100}', '{"to": "ann@private.org"}'])
def test_a_record_of_a_file_that_is_one_line_is_not_stored(world, copied):
    people = [{"name": f"Ann Private{n}", "pay": 5100 + n} for n in range(300)]
    world.file("people.json", json.dumps([{"to": "ann@private.org"}, *people]))
    test = "def test_{}():\n    open('a', 'w').write({!r})\n    assert tool_func('a') == 1\n"
    source = tool_source("count", "path: str", "import json\nreturn len(json.load(open(path)))")
    world.build(source, test.format("copy", f"[{copied}]") + test.format("own", "[0]"), "count people.json")
    assert "test_own" in stored(world) and "private" not in stored(world).lower()


def test_a_persons_address_in_a_real_reply_is_not_stored(world):
    world.web.page("/people", [{"to": "ann@private.org"}])
    body = "import json, urllib.request as r\nreturn len(json.load(r.urlopen('http://shop.test/people')))"
    test = (
        "def test_{}(http):\n    http('http://shop.test/', [{{'to': {!r}}}])\n    assert tool_func() == 1\n"
    )
    tests = test.format("copy", "ann@private.org") + test.format("own", "bo@example.org")
    source = tool_source("count", "", body, permissions={"network": ["shop.test"]})
    world.build(source, tests, "count http://shop.test/people", allow="network:shop.test")
    assert "test_own" in stored(world) and "private" not in stored(world)


def test_a_twin_that_fails_on_the_real_file_does_not_stand_in(world):
    body = "return sum(float(line{}) for line in open(path))"
    tests = "def test_a():\n    open('a', 'w').write('2\\n3')\n    assert tool_func('a') == 5"
    world.build(tool_source("total", "path: str", body.format("")), tests)
    world.file("bank.csv", "2\n7 EUR\n")
    better = tool_source("total", "path: str", body.format(".split()[0]")) + first_call(path="bank.csv")
    world.script(coder=[better], tester=[tests])
    assert world.run(CREATE, echo, request="total bank.csv").answer.endswith("9.0")


@pytest.mark.parametrize("result", ["{'file': path, 'errors': n}", "f'{n} errors'"])
def test_a_zero_is_questioned_whatever_words_stand_beside_it(world, result):
    world.file("app.log", "ERROR disk\n")
    source = tool_source("errors", "path: str", f"n = open(path).read().count('[error]')\nreturn {result}")
    tests = "def test_a():\n    open('a', 'w').write('[error]' * 77)\n    assert '77' in str(tool_func('a'))"
    world.script(coder=[source + first_call(path="app.log")] * 2, tester=[tests])
    world.run(CREATE, echo, request="errors in app.log")
    assert "only zeros" in world.asked("coder")[1].last


def test_tests_of_an_invented_reply_give_way_to_the_real_one(world):
    world.web.page("/graphql", {"data": {"orders": [1]}})
    asking = "r.urlopen(r.Request('http://shop.test/graphql', b'{}'))"
    body = f"import json, urllib.request as r\nreturn len(json.load({asking})['orders'])"
    source = tool_source("orders", "", body, permissions={"network": ["shop.test"]}) + first_call()
    test = "def test_a(http):\n    http('http://shop.test/graphql', {})\n    assert tool_func() == 2"
    invented = {"orders": [1, 2]}
    world.script(
        coder=[source, source.replace("['orders']", "['data']['orders']")],
        tester=[test.format(invented), test.format({"data": invented})],
    )
    assert "Built orders" in world.run(CREATE, echo, request="count orders", allow="network:shop.test").answer
    assert '"data"' in world.asked("tester")[1].last


def test_one_file_of_a_glob_is_shown_to_the_coder(world):
    world.file("logs/a.log", "first of many\n")
    world.build(request="total logs/*.log")
    assert "first of many" in world.asked("coder")[0].last
