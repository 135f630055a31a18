import os

import pytest
from click.testing import CliRunner

from outgrow.cli.vm import vm as commands
from outgrow.paths import Home
from outgrow.vm import recipe
from tests.vm import support


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A host on which outgrow has never run."""
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_api_key", "_base_url")):
            monkeypatch.delenv(name)
    for name in ("OUTGROW_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "host" / name.lower()))
    return Home()


@pytest.fixture
def vm(home):
    """Runs `outgrow vm ...` with nobody at the terminal. An OutgrowError passes through."""
    return lambda *arguments: CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def libvirt(home, monkeypatch):
    """A connection to the test driver, whose state lasts as long as one is open."""
    module = pytest.importorskip("libvirt", reason="libvirt-python is absent: scripts/environment vm")
    monkeypatch.setattr(recipe, "SESSION", support.TEST_DRIVER)
    connection = module.open(support.TEST_DRIVER)
    yield connection
    for domain in connection.listAllDomains():
        if domain.isActive():
            domain.destroy()
        domain.undefineFlags(module.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA)
    for pool in connection.listAllStoragePools():
        pool.destroy()
        pool.undefine()
    connection.close()


@pytest.fixture
def inside(tmp_path, monkeypatch):
    """The folder that plays the guest's home."""
    folder = tmp_path / "inside"
    (folder / "tools/tests").mkdir(parents=True)
    support.pretend_ssh(tmp_path / "bin", folder)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return folder


@pytest.fixture
def guest(libvirt, inside):
    return support.ready_guest(libvirt)
