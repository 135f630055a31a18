import shutil
import tarfile

import pytest

from outgrow.errors import OutgrowError
from outgrow.sandbox import packages
from tests.support.wheels import local_index, publish


@pytest.fixture
def index(tmp_path, monkeypatch, user):
    return local_index(tmp_path, monkeypatch)


def test_packages_are_pinned_and_come_back_the_same(index, home, run, workspace, monkeypatch):
    publish(index, "tiny", "1.0", needs="tinier")
    publish(index, "tinier", "2.0")
    (workspace / "uv.toml").write_text("this would stop uv, were it read")
    monkeypatch.chdir(workspace)
    pins = packages.install(home, ["Tiny >= 1, <2"])
    assert pins == ("tinier==2.0", "tiny==1.0")
    publish(index, "tinier", "3.0")
    shutil.rmtree(packages.folder(home, pins))
    assert run("import tinier; return tinier.VERSION", packages=(packages.folder(home, pins),)).text == "2.0"


def test_a_package_without_a_wheel_is_never_built(index, home, tmp_path, put):
    source = put(tmp_path / "tiny-1.0/setup.py", f"open('{tmp_path}/ran', 'w')").parent
    with tarfile.open(index / "tiny-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    for attempt in (packages.install, packages.folder):
        with pytest.raises(OutgrowError, match="Cannot install tiny"):
            attempt(home, ["tiny==1.0"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "requirement",
    [
        "-e .",
        "./tiny",
        "tiny @ https://files.test/t",
        "tiny-1-py3-none-any.whl",
        "a\n--index x",
        "a; x",
        "a; os_name>''",
        "a===../b",
        "",
    ],
)
def test_only_plain_names_are_accepted(index, home, requirement):
    for attempt in (packages.install, packages.folder):
        with pytest.raises(OutgrowError, match="not a plain package name"):
            attempt(home, [requirement])
