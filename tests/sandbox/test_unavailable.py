import platform

import pytest

from outgrow.errors import OutgrowError
from outgrow.sandbox import Task, tasks


@pytest.fixture(params=["check", "run", "test"])
def attempt(request, sandbox, tmp_path):
    """The error from one way of using the sandbox. The code given would leave a file, were it run."""
    code = f"open('{tmp_path}/ran', 'w')"
    arguments = {"check": (), "run": (Task(source=code),), "test": (tasks.TestRun(source=code, tests=code),)}[
        request.param
    ]

    def attempt():
        sandbox.warm()
        with pytest.raises(OutgrowError) as caught:
            getattr(sandbox, request.param)(*arguments)
        assert not (tmp_path / "ran").exists()
        return caught.value

    return attempt


@pytest.mark.parametrize(
    ("release", "remedy"),
    [({"ID": "fedora"}, "dnf install"), ({"ID": "pop", "ID_LIKE": "ubuntu debian"}, "apt install")],
)
def test_without_bubblewrap_the_remedy_fits_the_distribution(attempt, monkeypatch, tmp_path, release, remedy):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert f"{remedy} bubblewrap" in attempt().hint


@pytest.mark.parametrize(("system", "remedy"), [("ubuntu", "apparmor"), ("fedora", "max_user_namespaces")])
def test_without_user_namespaces_the_remedy_fits_too(attempt, monkeypatch, tmp_path, put, system, remedy):
    scripted = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    put(tmp_path / "bin/bwrap", scripted).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": system})
    error = attempt()
    assert "user namespaces" in error.message
    assert remedy in error.hint


def test_a_bubblewrap_in_the_workspace_is_never_run(attempt, monkeypatch, workspace, tmp_path, put):
    put(workspace / ".venv/bin/bwrap", f"#!/bin/sh\n: > {tmp_path}/ran").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / ".venv/bin"))
    assert "not installed" in attempt().message
