import shutil
import tarfile
import zipfile

import pytest

from outgrow.errors import OutgrowError
from outgrow.sandbox import packages


@pytest.fixture
def index(tmp_path, monkeypatch, user):
    """A folder of wheels, in place of PyPI."""
    index = tmp_path / "index"
    index.mkdir()
    settings = user / ".config/uv/uv.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(f"no-index = true\noffline = true\nfind-links = ['{index}']")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    return index


def publish(index, name, version, needs=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = '{version}'")
        requires = f"Requires-Dist: {needs}\n" if needs else ""
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{file},,\n" for file in wheel.namelist()))


def test_packages_are_pinned_and_come_back_the_same(index, home, run, workspace, monkeypatch):
    publish(index, "tiny", "1.0", needs="tinier")
    publish(index, "tinier", "2.0")
    (workspace / "uv.toml").write_text("this would stop uv, were it read")
    monkeypatch.chdir(workspace)
    pins = packages.install(home, ["Tiny >= 1, <2"])
    assert pins == ("tinier==2.0", "tiny==1.0")
    publish(index, "tinier", "3.0")
    shutil.rmtree(packages.folder(home, pins))
    assert run("import tinier; return tinier.VERSION", packages=packages.folder(home, pins)).text == "2.0"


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
    ["-e .", "./tiny", "tiny @ https://files.test/t", "tiny-1-py3-none-any.whl", "a\n--index x", "a; x", ""],
)
def test_only_plain_names_are_accepted(index, home, requirement):
    for attempt in (packages.install, packages.folder):
        with pytest.raises(OutgrowError, match="not a plain package name"):
            attempt(home, [requirement])
