import os
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from outgrow import paths

pytestmark = pytest.mark.published


def test_the_wheel_holds_only_the_package_and_runs_outside_the_checkout(tmp_path):
    def run(*command, **env):
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | env, text=True, stdin=subprocess.DEVNULL
        )

    run(find_uv_bin(), "build", "-q", "-o", "dist", paths.checkout())
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"outgrow"}
    run(find_uv_bin(), "venv", "-q", "-p", sys.executable, "env")
    run(find_uv_bin(), "pip", "install", "-q", "-p", "env", wheel)
    at_home = {"XDG_DATA_HOME": str(tmp_path / "data"), "OUTGROW_HOME": ""}
    assert "It is 3628800." in run("env/bin/outgrow", "demo", **at_home)
    assert "virt-install" in run("env/bin/outgrow", "vm", "up", "--dry-run", **at_home)
    assert "rules remove" in run(
        "env/bin/outgrow", "tools", "call", "search_manual", "forget a fact", **at_home
    )
    run("env/bin/outgrow", **at_home)
    assert (tmp_path / "data/outgrow/config.json").exists()
