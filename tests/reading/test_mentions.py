"""Which files a request names, and the names that piped input gets."""

import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.events import Notice
from outgrow.sandbox.inside import documents
from outgrow.tools import mentions
from tests.reading import samples
from tests.support.world import echo


def named(agent, text):
    found = mentions.files_in(agent.begin(), agent.toolbox.access, text)
    return [("@" * each.attached + each.name) for each in found if each.path]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("total report (1).csv, please", "report (1).csv"),
        ("see plan [final].pdf", "plan [final].pdf"),
        ("see O'Brien.csv", "O'Brien.csv"),
        ('see @"O\'Brien.csv"', "@O'Brien.csv"),
        ("a fault at main.py:12:3", "main.py"),
        ("the file (@a.txt)", "@a.txt"),
        ("@Sales March.csv now", "@Sales March.csv"),
        ("first\nSales March.csv", "Sales March.csv"),
        (r"sum My\ File.csv", "My File.csv"),
        (r"sum @a\ \(1\).csv", "@a (1).csv"),
        ("sum @big.csv\u2014quickly", "@big.csv"),
        ("see @main.py#L10-20", "@main.py"),
        ("read year=2024/part.csv", "year=2024/part.csv"),
        ("lis «bank.csv»", "bank.csv"),
        ("请看bank.csv里的总数。", "bank.csv"),
        ("请看@报表.xlsx。", "@报表.xlsx"),
    ],
)
def test_a_file_is_found_however_people_write_its_name(world, agent, text, name):
    world.file(name.removeprefix("@"), "x")
    assert named(agent, text) == [name]


def test_a_screenshots_narrow_space_may_be_typed_as_a_plain_one(world, agent):
    world.file("Shot at 10.11.12\u202fAM.png", "x")
    assert named(agent, "see @Shot at 10.11.12 AM.png") == ["@Shot at 10.11.12 AM.png"]


def test_a_file_may_be_named_by_its_address(world, agent):
    assert named(agent, f"sum {(path := world.file('a b.csv', 'x')).as_uri()}") == [str(path)]


@pytest.mark.parametrize("name", ["*.csv", "Screenshot 2024-03-05 at 10.11.12 AM.png"])
def test_what_is_plainly_meant_as_a_file_is_not_dropped_in_silence(world, name):
    world.run("Which?", request=f"see @{name}")
    assert f"@{name} is not attached" in world.seen(Notice)[0].text


def test_the_user_is_told_which_images_had_no_room(world):
    names = [world.file(f"{n}.png", samples.picture(size=(9, n))).name for n in range(1, 6)]
    world.run("Red.", request=" ".join(f"@{name}" for name in names))
    assert ["5.png" in notice.text for notice in world.seen(Notice)] == [True]


@pytest.mark.parametrize("text", ["a/b token", "a.txt token", "me@token", '"token"', "请看token", "(token)"])
def test_a_plain_word_names_no_file(world, agent, text):
    world.file("token", "x")
    assert named(agent, text) == []


def test_any_text_may_be_searched_for_names(agent):
    @given(st.text(st.sampled_from("a@/.\\ '\"()[]:1~\n\0看") | st.characters()))
    def check(text):
        assert all(name.strip("@") for name in named(agent, text))

    check()


def test_an_address_keeps_its_own_brackets_and_no_others():
    text = "https://a.test/Foo_(bar) (https://a.test/b), **https://a.test/c** https://a.test/d。好"
    assert [url[15:] for url in mentions.urls_in(text)] == ["Foo_(bar)", "b", "c", "d"]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("xlsx", documents.xlsx([[1]])),
        ("docx", documents.docx("a")),
        ("pdf", documents.pdf("a")),
        ("gz", gzip.compress(b"a")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_piped_input_has_the_extension_that_libraries_look_for(world, agent, suffix, content):
    world.script(echo)
    assert f"input-1.{suffix}," in agent.run("read it", attach=io.BytesIO(content)).answer


@pytest.mark.parametrize(
    "text", ["compare @a.png,@b.png", "@a.png;@b.png", "**@a.png** *@b.png*", "[@a.png] (**@b.png**)"]
)
def test_punctuation_around_an_attachment_does_not_drop_it(world, agent, text):
    for name in ("a.png", "b.png"):
        world.file(name, "x")
    assert named(agent, text) == ["@a.png", "@b.png"]


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("see @Dockerfile and @.gitignore", ["Dockerfile", ".gitignore"]),
        ("see @Not There.png", ["Not There.png"]),
        ("see @My Shot 1.png", ["My Shot 1.png"]),
        ("@a.png\n@b.png\nclass is over", ["a.png", "b.png"]),
        ("ask @alice or @Bob about out.png", []),
        ("turn @Makefile build.sh", []),
        ("why @Override, or @Profile?", []),
        ("fix\n@pytest.fixture\n@app.get('/')\ndef page():", []),
    ],
)
def test_a_missing_file_is_told_from_a_person_and_a_decorator(world, agent, text, missing):
    world.file("Makefile", "x")
    found = mentions.files_in(agent.begin(), agent.toolbox.access, text)
    assert [each.name for each in found if each.attached and not each.path] == missing


def test_the_user_is_told_of_an_attachment_that_cannot_be_sent(world):
    world.file("IMG.HEIC", b"\0\0\0\x18ftypheic" + bytes(9000))
    world.run("ok", request="What is @IMG.HEIC?")
    assert ["IMG.HEIC" in notice.text for notice in world.seen(Notice)] == [True]
