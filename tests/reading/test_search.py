import gzip
import os
import random
import re
import shutil

import pytest

from outgrow import limits
from tests.reading import samples


@pytest.fixture
def search(agent):
    return lambda *args, **kwargs: agent.call("search_files", *args, **kwargs).text


def files_in(text):
    return {line.partition(":")[0] for line in text.splitlines() if not line.startswith("[")}


def test_each_matching_line_is_given_once_with_its_number(world, search):
    world.file("a.py", "x = 1\n\ntotal = total + 1\r\nlast total")
    world.file("sub/b.txt", "filler\n" * 400_000 + "total\r\n")
    world.file("blob.bin", b"\0\1\2total")
    assert search("total") == "a.py:3: total = total + 1\na.py:4: last total\nsub/b.txt:400001: total"
    assert search("^total$", "sub/b.txt") == "sub/b.txt:400001: total"


@pytest.mark.parametrize(
    ("path", "glob", "found"),
    [
        (".", "*.{js,ts}", {"a.js", "src/b.ts"}),
        (".", "src/**/*.py", {"src/c.py", "src/deep/d.py"}),
        (".", "./src/*.py", {"src/c.py"}),
        ("src", "src/*.py", {"src/c.py"}),
        ("src", "deep/*", {"src/deep/d.py"}),
        (".", "*.js,*.ts", {"a.js", "src/b.ts"}),
        (".", "*.{js,ts}, ./src/*.py", {"a.js", "src/b.ts", "src/c.py"}),
        (".", "[ab].*", {"a.js", "src/b.ts"}),
        (".", "[a-b].*", {"a.js", "src/b.ts"}),
        (".", "*.JS", {"a.js"}),
        (".", "**/*.yml", {".github/ci.yml"}),
        (".", "!src/**", {"a.js", "e.py", ".github/ci.yml"}),
        (".", "*.py !**/deep/**", {"e.py", "src/c.py"}),
        (".", "*.js|*.ts", {"a.js", "src/b.ts"}),
        (".", "src/deep/", {"src/deep/d.py"}),
        (".", ".ts", {"src/b.ts"}),
    ],
)
def test_globs_work_as_people_write_them(world, search, path, glob, found):
    for name in ("a.js", "src/b.ts", "src/c.py", "src/deep/d.py", "e.py", ".github/ci.yml"):
        world.file(name, "hit")
    assert files_in(search("hit", path, glob)) == found


def test_a_name_is_found_in_any_encoding_and_in_gzip(world, search):
    for encoding in ("cp1252", "utf-16", "utf-8"):
        world.file(encoding, "Herr Müller\n".encode(encoding))
    world.file("z.gz", gzip.compress("Herr Müller\n".encode()))
    for pattern in ("Müller", "Herr"):
        assert search(pattern).split("\n") == [
            f"{n}:1: Herr Müller" for n in ("cp1252", "utf-16", "utf-8", "z.gz")
        ]
    assert search("Ã") == "[no match]"


@pytest.mark.parametrize(
    ("line", "encoding"), [("4242;Иванов Сергей Петрович", "cp1251"), ("4242;佐藤 山田 鈴木", "cp932")]
)
def test_a_line_that_is_found_by_a_number_is_shown_in_its_own_encoding(world, search, line, encoding):
    world.file("a.csv", f"{line}\n".encode(encoding))
    assert search("4242") == f"a.csv:1: {line}"


def test_what_cannot_be_searched_is_not_taken_to_have_no_match(world, search):
    world.file("a.docx", samples.letter())
    assert "read_file" in search("Dear", "a.docx")
    world.file("logs/cut.gz", gzip.compress(b"a")[:-4])
    assert "not searched: logs/cut.gz" in search("ERROR", "logs")
    world.file("crash.log", b"boot ok\n" * 90_000 + b"\0" * 9 + b"\nERROR disk\n")
    assert search("ERROR", "crash.log") == "crash.log:90002: ERROR disk"


def test_what_is_ignored_does_not_crowd_out_the_source_and_is_named(world, search):
    world.file(".gitignore", "dist/\n")
    for name in ("dist/app.js", "node_modules/x/index.js"):
        world.file(name, "hit\n" * 500)
    world.file("src/app.js", "hit")
    world.file("offer.pdf", samples.pdf("hit"))
    for glob in ("*", "**/*", "*.js"):
        assert search("hit", glob=glob).startswith("src/app.js:1: hit\n[not searched: dist, node_modules")
    assert "offer.pdf" in search("hit")
    assert search("hit", "dist").endswith("[there are more: narrow the pattern, path or glob]")


@pytest.mark.parametrize("pattern", [r"(?<=\$)\d+", r"cost(?! nothing)", r"(\d)\1", r"11\nnext", "-x|cost"])
def test_python_s_patterns_work(world, search, pattern):
    world.file("f.txt", "cost $11\nnext\n")
    assert search(pattern).startswith("f.txt:1: cost $11")


def test_a_match_deep_in_a_long_line_is_shown(world, search):
    world.file("min.js", "é" * 100_000 + "needle" + "x" * 100_000)
    assert "éneedlex" in (text := search("needle")) and len(text) < 300


def test_hidden_files_leave_no_trace(world, search):
    world.file(".gitignore", ".env\n.aws/\n")
    for name in (".env", "sub/.env.local", ".aws/credentials", ".ssh/key.pdf"):
        world.file(name, "hunter2")
    assert {search("hunter", glob=glob) for glob in ("*", ".env*", ".aws/*")} == {"[no match]"}


def test_the_users_own_settings_for_ripgrep_are_not_used(world, search, monkeypatch):
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(world.file("rc", "--invert-match\n")))
    world.file("f.txt", "hit\nmiss\n")
    assert search("hit") == "f.txt:1: hit"


@pytest.mark.parametrize("arguments", [("(a",), ("(?:a{9999}){9999}",), ("a", ".", "{x"), ("a\0",)])
def test_a_bad_pattern_or_glob_is_called_so(world, agent, arguments):
    world.file("f.txt", "a")
    assert agent.call("search_files", *arguments).failure == "arguments"


def test_a_file_on_which_the_pattern_gives_up_is_named(world, search):
    world.file("a.txt", "a" * 5000 + "!")
    assert "not searched: a.txt (PCRE2" in search(r"^(a|aa)+\1$")


def test_a_search_is_stopped_at_its_limit(world, agent, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_TIME", 0.05)
    world.file("endless.gz", gzip.compress(b"line\n" * 2_000_000) * 500)
    assert agent.call("search_files", "absent").failure == "limit"


def test_without_ripgrep_the_remedy_is_given(world, search, monkeypatch, tmp_path):
    (folder := tmp_path / "programs").mkdir()
    (folder / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(folder))
    assert "install ripgrep" in search("x")
    assert "FAIL  ripgrep" in world.cli("doctor").stdout


@pytest.mark.parametrize(
    ("text", "encoding"), [("Łódź, ul. Piękna", "cp1250"), ("Привет, как твои дела сегодня?", "cp1251")]
)
def test_other_code_pages_are_searched_too(world, agent, text, encoding):
    world.file("f.txt", f"{text}\n".encode(encoding) * 3)
    assert f"f.txt:1: {text}" in agent.call("search_files", text[:4]).text


@pytest.mark.parametrize("pattern", ["Müller", "(?i)MÜLLER", r"M[üö]ller(?! junior)"])
@pytest.mark.parametrize("others", [1, 600])
def test_a_code_page_is_searched_among_other_files_that_are_not_utf8(world, search, pattern, others):
    for number in range(others):
        world.file(f"old/{number}.txt", "Café au lait\n".encode("cp1252"))
    world.file("deep/er/f.txt", "Grüße\nHerr Müller\n".encode("cp1252"))
    world.file("deep/er/node_modules/f.txt", "Müller")
    assert search(pattern).startswith("deep/er/f.txt:2: Herr Müller\n[not searched: ")
    assert "deep/er/node_modules" in search("Möller")


@pytest.mark.parametrize("pattern", ["(a", "(ä"])
def test_the_complaint_about_a_pattern_holds_nothing_else(world, search, pattern):
    assert "unclosed group" in (text := search(pattern)) and "DEBUG" not in text and "x80" not in text


def test_a_file_whose_name_is_not_utf_8_is_found(world, search):
    world.file("caf\udce9.txt", "hit")
    assert search("hit") == "caf\\udce9.txt:1: hit"


@pytest.mark.parametrize("folder", ["[id]", "[user-id]", "[[...slug]]", "a,b"])
def test_a_glob_may_be_absolute_and_name_a_folder_as_it_is_spelled(world, search, folder):
    for name in (f"app/{folder}/page.tsx", "app/other/page.tsx"):
        world.file(name, "hit")
    for start in ("app", "**", f"{world.workspace}/app"):
        assert files_in(search("hit", glob=f"{start}/{folder}/*.tsx")) == {f"app/{folder}/page.tsx"}


@pytest.mark.parametrize("path", [".", "f.csv"])
@pytest.mark.parametrize(
    ("name", "encoding"), [("山田 佐藤", "cp932"), ("张伟", "gb18030"), ("김민수", "cp949")]
)
def test_east_asian_code_pages_are_searched(world, search, name, encoding, path):
    world.file("f.csv", "".join(f"{n};{name};{n * 3}\n" for n in range(30)).encode(encoding))
    assert search(name, path).startswith(f"f.csv:1: 0;{name};0")


def test_a_character_with_two_codes_is_found_by_the_one_that_windows_saves(world, search):
    rows = "".join(f"{n};山田 佐藤;{n * 3}\n" for n in range(30)).encode("cp932")
    world.file("f.csv", b"\xfb\xfc" + "橋\n".encode("cp932") + rows)
    assert search("髙橋") == "f.csv:1: 髙橋"


def test_a_file_that_matches_only_in_another_encoding_than_it_seems_to_have_is_named(world, search):
    world.file("f.csv", "山田,100\n".encode("cp932"))
    assert "f.csv (taken for cp1252, but it matches as cp932)" in search("山田")


LARGE = 60_000  # lines: too many for the walk itself to read


@pytest.mark.parametrize("path", [".", "f.txt"])
@pytest.mark.parametrize(
    "content",
    [
        b"a\rb\rhit\rc",
        b"10%\r99%\nhit\n",
        b"a\r\r\nhit\r\n",
        "a\rb\rhit\r".encode("utf-16"),
        b"a\n\0\0\0\nhit\0\0\n",
        bytes(100_000) + b"a\nb\nhit\n",
        bytes(1_000_000) + b"a\nb\nhit\n",
        b"a\nb\n" + bytes(1_000_000) + b"hit\n" + b"line\n" * LARGE,
    ],
    ids=range(8),
)
def test_lines_are_those_of_read_file_whatever_ends_them_and_despite_zeros(
    world, agent, search, content, path
):
    world.file("f.txt", content)
    assert search("hit", path) == search("hit", path, "*.txt") == "f.txt:3: hit"
    assert re.search(r"(?m)^\0?hit", agent.call("read_file", "f.txt", line=3, lines=1).text)


def test_each_of_several_such_files_has_its_own_lines(world, search):
    world.file("a.csv", "Name\rMüller\rMüller".encode("cp1252"))
    world.file("b.log", "Müller\n".encode() + b"line\n" * LARGE + "cut\0\0\0Müller\n".encode())
    world.file("c.log.gz", gzip.compress(bytes(50_000) + "Müller\n".encode()))
    world.file("d.txt", "Müller\r\n")
    lines = ["a.csv:2: ", "a.csv:3: ", "b.log:1: ", f"b.log:{LARGE + 2}: cut ", "c.log.gz:1: ", "d.txt:1: "]
    for pattern in ("Müller", "ller"):
        assert search(pattern).split("\n") == [f"{line}Müller" for line in lines]


def test_anchors_hold_at_a_lone_cr_and_after_zeros(world, search):
    world.file("a.txt", "a hit\rhit\rhit b\r")
    world.file("b.log", b"a hit\n\0\0hit\n")
    assert (search("^hit$", "a.txt"), search("^hit$", "b.log")) == ("a.txt:2: hit", "b.log:2: hit")


def test_true_binaries_are_passed_over_but_large_text_is_not(world, search):
    world.file("program", b"\x7fELF\2\1\1" + bytes(500) + b"\3\4\nhit\n")
    world.file("film", random.Random(1).randbytes(1_000_000) + b"\nhit\n")
    world.file("records", b"hit\n".rjust(32, b"\0").ljust(40, b"x") * 50)
    world.file("files.tgz", samples.tarred("hit"))
    world.file("fix.log", b"8=FIX\0019=1\001\n" * LARGE + b"hit\n")
    assert search("hit") == f"fix.log:{LARGE + 1}: hit"
    assert "program (binary)" in search("hit", "program")


def test_a_search_of_such_files_stops_when_it_has_enough(world, search):
    world.file("f.txt", "hit\r" * 500_000)
    assert search("hit").endswith("f.txt:50: hit\n[there are more: narrow the pattern, path or glob]")


def test_a_glob_does_not_have_a_film_read_to_its_end(world, search, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_TIME", 3)
    os.truncate(world.file("a/film", random.Random(1).randbytes(100_000)), 1 << 36)
    for name in ("a/large.txt", "large.txt"):
        world.file(name, "line\n" * LARGE + "hit\n")
    assert search("hit", glob="a/**") == f"a/large.txt:{LARGE + 1}: hit"


def test_a_lone_cr_can_itself_be_searched_for(world, search):
    world.file("f.txt", "a\nb\rc\n")
    assert search(r"\r").startswith("f.txt:2: b")


def test_a_match_does_not_run_from_one_file_into_the_next(world, search):
    for name in ("a.txt", "b.txt"):
        world.file(name, "end\rstart\nend\nstart\n")
    assert re.findall(r"txt:(\d)", search(r"start\nend")) == ["2", "3", "2", "3"]


@pytest.mark.parametrize("path", [".", "old.log"])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Müller", "cp1252"),
        ("Иванов и Петров", "cp1251"),
        ("山田さんと田中さん", "cp932"),
        ("Müller", "utf-16"),
    ],
)
@pytest.mark.parametrize(
    "pattern", ["ERROR.*timeout", r"ERROR [\w ]+ timeout", r"ERROR (\w+ )+timeout", "(?<=ERROR)[^;]+timeout"]
)
def test_a_wildcard_takes_the_letters_of_a_code_page(world, search, pattern, name, encoding, path):
    world.file("old.log", f"ERROR {name} timeout\nINFO {name}\nERROR Meier timeout\n".encode(encoding))
    assert search(pattern, path) == f"old.log:1: ERROR {name} timeout\nold.log:3: ERROR Meier timeout"


def test_a_wildcard_takes_in_a_code_page_only_what_it_would_in_utf_8(world, search):
    for encoding in ("cp1252", "utf-8"):
        world.file(encoding, ("Herr Müller\n" + "Preis 12 €\n" * 100).encode(encoding))
    world.file("z/deep.txt", "12 apples\n")
    assert search("M.ller") == "cp1252:1: Herr Müller\nutf-8:1: Herr Müller"
    assert "no match" in search(r"M..ller|M\Wller")
    assert search(r"\d+ \w+") == "z/deep.txt:1: 12 apples"


@pytest.mark.parametrize("pattern", [r"(\w+", r"[+-\w]"])
def test_the_complaint_about_a_pattern_with_wildcards_quotes_it_as_given(world, search, pattern):
    world.file("a.txt", "any words\n")
    complaint = search(pattern)
    assert "is not valid" in complaint
    assert pattern in complaint


def test_random_patterns_find_the_same_lines_in_a_code_page_as_in_utf_8(world, search):
    lines = ["Herr Müller", "Preis 12\xa0€", "Grüße aus Köln", "a-b.c", r"C:\work\sé", "plain 7 words", "[é]"]
    for encoding in ("cp1252", "utf-8"):
        world.file(encoding, "\n".join(lines).encode(encoding))
    parts = [".", ".*", r"\w", r"\w+", r"\W", r"\s", r"\S+", r"\d", r"\D"]
    parts += [r"[\w.-]+", r"[^\w]", "[^a-z]", r"[\s\d]", r"\\w", r"\.", r"\[", *"erl2a"]
    chance = random.Random(7)
    found = 0
    for _ in range(60):
        pattern = chance.choice(["", "^"]) + "".join(chance.choices(parts, k=3)) + chance.choice(["", "$"])
        expected = search(pattern, "utf-8")
        assert search(pattern, "cp1252") == expected.replace("utf-8", "cp1252"), pattern
        found += "no match" not in expected
    assert found > 10
