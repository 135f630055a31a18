import os

import pytest

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library.registry import ToolRegistry
from tests.vm.support import program, tar, tool

pytestmark = pytest.mark.usefixtures("guest")


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def test_a_folder_goes_in_without_its_secrets(vm, inside, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the-real-key-0123")
    project = tmp_path / "my project"
    write(project, {"a.py": "1", "empty": "", ".env.example": "X=", "deep/.env": "X=1", ".ssh/id": "x"})
    write(project, {"notes.txt": "it is the-real-key-0123"})
    (project / "linked").symlink_to(project / "notes.txt")

    assert "my project/notes.txt" in vm("put", project).stderr
    assert listing(inside / "work/my project") == [".env.example", "a.py", "empty", "linked"]
    assert (inside / "work/my project/linked").is_symlink()
    for secret in ("notes.txt", "deep/.env"):
        with pytest.raises(OutgrowError, match="stays on the host"):
            vm("put", project / secret)


def test_work_in_the_guest_is_not_overwritten(vm, inside, tmp_path):
    write(tmp_path, {"project/a.py": "old", "inside/work/project/a.py": "fixed"})
    with pytest.raises(OutgrowError, match="already has work/project"):
        vm("put", tmp_path / "project")
    assert (inside / "work/project/a.py").read_text() == "fixed"


def test_results_come_out_as_plain_files_in_a_new_place(vm, inside, tmp_path):
    project, copy = inside / "work/-it's", tmp_path / "copy"
    write(project, {"a.py": "fixed", "n" * 150: "long", ".git/config": "[core]", "run": ""})
    (project / "run").chmod(0o4755)
    (project / "link").symlink_to("a.py")
    (project / "twin").hardlink_to(project / "a.py")
    os.mkfifo(project / "pipe")

    said = vm("get", "work/-it's/", copy).stderr

    assert listing(copy) == ["a.py", "n" * 150, "run", "twin"]
    assert (copy / "twin").read_text() == "fixed"
    assert (copy / "run").stat().st_mode & 0o4100 == 0o100
    assert all(name in said for name in ("s/.git", "s/link", "s/pipe"))
    with pytest.raises(OutgrowError, match="exists"):
        vm("get", "work/-it's", copy)
    with pytest.raises(OutgrowError, match="Cannot read"):
        vm("get", "work/absent", tmp_path / "other")


@pytest.mark.parametrize(
    "names", [["result", "../../escaped"], ["result", "{here}/escaped"], ["escaped"], ["result", "result"]]
)
def test_a_forged_archive_writes_nothing(vm, inside, tmp_path, names):
    out = tmp_path / "a/out"
    out.mkdir(parents=True)
    (inside / "forged").write_bytes(tar(*((name.format(here=out), b"x") for name in names)))
    program(inside / ".bin/tar", f"#!/bin/sh\ncat {inside}/forged\n")
    with pytest.raises(OutgrowError):
        vm("get", "result", out / "result")
    assert listing(tmp_path / "a") == []


def test_an_endless_archive_is_cut_off(vm, inside, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COPIED_SIZE", 100_000)
    program(inside / ".bin/tar", "#!/bin/sh\nexec yes\n")
    with pytest.raises(OutgrowError, match="more than the limit"):
        vm("get", "tools", tmp_path / "copy")


def test_a_pulled_tool_is_untested_and_has_no_grants(vm, inside, home):
    manifest = '{"weather": {"tested": true, "grants": ["shell"]}}'
    write(inside / "tools", {"weather.py": tool("weather"), "manifest.json": manifest})
    write(inside / "tools/tests", {"test_weather.py": "# tests", "conftest.py": "# would run"})

    assert vm("pull").exit_code == 0

    assert [name for name in listing(home.tools) if name.endswith(".py")] == [
        "tests/test_weather.py",
        "weather.py",
    ]
    registry = ToolRegistry(home, pytest.fail)
    assert registry.get("weather")
    assert not registry.manifest.get("weather").tested and not registry.manifest.get("weather").grants
    registry.close()
    assert "no tool that the host lacks" in vm("pull").stderr


def test_pulling_takes_only_sound_tools_and_replaces_none(vm, inside, home):
    write(home.tools, {"mine.py": tool("mine")})
    refused = {"mine.py": tool("mine", "2"), "a.py": tool("mine", "3"), "\x1b[2J.py": tool("b"), "os.py": "1"}
    write(
        inside / "tools",
        refused | {"big.py": tool("big") + "#" * limits.TOOL_SOURCE_SIZE, "ok.py": tool("ok")},
    )
    (inside / "tools/link.py").symlink_to("ok.py")

    result = vm("pull")

    assert result.exit_code == 1
    assert result.stderr.count("Not pulled") == 6 and r"\x1b[2J" in result.stderr
    assert sorted(path.name for path in home.tools.glob("*.py")) == ["mine.py", "ok.py"]
    assert (home.tools / "mine.py").read_text() == tool("mine")
