import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from outgrow.errors import OutgrowError
from outgrow.vm import data, host, install, recipe, record
from tests.vm.support import define, program

ROOT = Path(__file__).parents[2]


def host_with(monkeypatch, memory_gib=64, cpus=16, free_gb=500, kvm=True):
    sizes = {"SC_PHYS_PAGES": memory_gib * 2**18, "SC_PAGE_SIZE": 4096}
    monkeypatch.setattr(os, "sysconf", lambda name, real=os.sysconf: sizes.get(name) or real(name))
    monkeypatch.setattr(os, "cpu_count", lambda: cpus)
    usage = shutil.disk_usage("/")._replace(free=free_gb * 2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr(host, "has_kvm", lambda: kvm)


def virt_install(result):
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("virt-install"))
    return line


def as_xml(command, run=host.run):
    """What the real virt-install makes of a command, without making anything."""
    line = shlex.join(command).replace(" --machine q35", "")  # which the test driver lacks
    return run([*shlex.split(line), "--print-xml", "1", "--dry-run"])


@pytest.fixture
def bare_host(home, tmp_path, monkeypatch):
    """A large one, with nothing installed."""
    host_with(monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setitem(sys.modules, "libvirt", None)


def test_a_dry_run_needs_nothing_and_changes_nothing(bare_host, vm, tmp_path):
    result = vm("up", "--dry-run")
    assert "--name self-extending-agent --osinfo fedora44 --memory 8192 --vcpus 4" in virt_install(result)
    assert "--connect qemu:///session" in virt_install(result) and "--virt-type" not in virt_install(result)
    assert "qemu-img resize disk.qcow2 40G" in result.stdout
    assert "Generic-44" in result.stdout and "archives.fedoraproject.org" in result.stdout
    assert not (tmp_path / "host").exists()


@pytest.mark.parametrize(("manager", "remedy"), [("dnf", "virt-install"), ("apt", "virtinst")])
def test_the_host_is_told_exactly_what_to_install(bare_host, vm, tmp_path, manager, remedy):
    program(tmp_path / "bin" / manager, "")
    program(tmp_path / "bin/xorriso", "")
    with pytest.raises(OutgrowError, match=f"(?s)sudo {manager} install {remedy}.*libvirt-python") as raised:
        vm("up")
    assert "xorriso" not in str(raised.value)


def test_a_folder_that_virt_install_would_garble_is_named(bare_host, vm, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "o'brien"))
    with pytest.raises(OutgrowError, match=r"o'brien.*XDG_DATA_HOME"):
        vm("up")


def test_a_small_host_gets_a_small_guest_and_a_notice(bare_host, vm, monkeypatch):
    host_with(monkeypatch, memory_gib=5, cpus=2, free_gb=20, kvm=False)
    result = vm("up", "--dry-run")
    assert "--memory 3072 --vcpus 2" in result.stdout and "20G" in result.stdout
    assert "--virt-type qemu" in result.stdout and "emulated" in result.stderr
    assert result.stderr.count("This host is small") == 3

    insisted = vm("up", "--dry-run", "--memory", 4000, "--cpus", 3, "--disk", 30, "--name", "other").stdout
    assert "--name other" in insisted and "--memory 4000 --vcpus 3" in insisted and "30G" in insisted
    host_with(monkeypatch, free_gb=2)
    with pytest.raises(OutgrowError, match="2 GB of disk"):
        vm("up", "--dry-run")


def test_another_release_or_image_can_be_chosen(bare_host, vm, tmp_path):
    assert "Generic-43" in vm("up", "--dry-run", "--release", 43).stdout
    with pytest.raises(OutgrowError, match="44 or 43"):
        vm("up", "--dry-run", "--release", 12)
    (image := tmp_path / "my image.qcow2").touch()
    shown = vm("up", "--dry-run", "--image", image).stdout
    assert f"'{image}'" in shown and "Download" not in shown
    (iso := tmp_path / "live.iso").touch()
    assert "--iso" in vm("up", "--dry-run", "--image", iso).stderr


@pytest.mark.parametrize(
    ("known", "chosen"),
    [
        ("fedora44 fedora-unknown", "fedora44"),
        ("fedora4 fedora-unknown", "fedora-unknown"),
        ("", "linux2022"),
    ],
)
def test_the_os_variant_is_one_that_the_host_knows(bare_host, vm, tmp_path, known, chosen):
    program(tmp_path / "bin/virt-install", f"#!/bin/sh\necho {known}\n")
    assert f"--osinfo {chosen} " in vm("up", "--dry-run").stdout


def test_the_desktop_is_an_installer_in_a_spice_window(bare_host, vm, tmp_path):
    (iso := tmp_path / "live.iso").touch()
    result = vm("up", "--dry-run", "--iso", iso)
    assert shlex.split(virt_install(result))[1:] == [
        *("--connect", "qemu:///system", "--name", "self-extending-agent", "--osinfo", "fedora44"),
        *("--memory", "8192", "--vcpus", "4", "--cdrom", str(iso), "--disk", "size=40"),
        *("--network", "network=default", "--graphics", "spice"),
    ]
    assert "scripts/run" in result.stderr and "its own key" in result.stderr


@pytest.fixture
def up(libvirt, inside, vm, tmp_path, monkeypatch):
    """`up` with the real ssh-keygen, xorriso, qemu-img and virt-install. Nothing boots or is installed."""
    host_with(monkeypatch)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "odd, with spaces"))
    monkeypatch.setattr(host, "check", lambda: None)
    monkeypatch.setattr(host, "os_variant", lambda release: "linux2022")
    (image := tmp_path / "image.raw").write_bytes(bytes(1024))

    def run(command, folder, real=host.run):
        if command[0] != "virt-install":
            return real(command, folder)
        start.xml = ElementTree.fromstring(as_xml(command))
        define(libvirt, start.xml.findtext("name"), start.xml.findtext("uuid")).create()
        return ""

    def start(*options):
        return vm("up", "--image", image, *options)

    start.installs = []
    monkeypatch.setattr(host, "run", run)
    monkeypatch.setattr(install, "install", start.installs.append)
    return start


def test_up_makes_a_guest_with_no_network_of_its_own_and_a_pinned_key(up, vm, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the-real-key-0123")
    up()
    folder = record.folder()
    assert "Snapshots: clean" in vm("status").stdout
    assert up.xml.findall("devices/interface") == up.xml.findall("devices/filesystem") == []
    assert "restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:" in ElementTree.tostring(up.xml, "unicode")
    disks = [source.get("file") for source in up.xml.findall("devices/disk/source")]
    assert disks == [str(folder / record.DISK), str(folder / record.SEED)]
    seed = (folder / record.SEED).read_bytes()
    assert (folder / record.KNOWN_HOSTS).read_bytes().split()[2] in seed
    assert json.dumps((folder / record.CLIENT_KEY).read_text()).encode() not in seed
    assert b"the-real-key-0123" not in seed
    assert folder.stat().st_mode & 0o077 == 0


def test_up_again_keeps_the_guest_and_updates_an_old_outgrow(up, vm, inside):
    up()
    first = record.ready()
    vm("stop")
    up()
    vm("up")
    assert (record.ready(), len(up.installs)) == (first, 1)
    (inside / ".stamp").write_text("older")
    vm("up")
    assert (record.ready(), len(up.installs)) == (first, 2)
    with pytest.raises(OutgrowError, match="other options"):
        up("--memory", 2048)


def test_up_after_an_interruption_starts_afresh(up, vm, libvirt, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(recipe, "packages", interrupt)
        assert up().exit_code
    abandoned = record.load().uuid
    assert "not fully set up" in vm("status").stdout
    up()
    assert libvirt.lookupByName("self-extending-agent").UUIDString() == record.ready().uuid != abandoned


def test_up_outlasts_a_restart_of_sshd(up, tmp_path):
    ssh = tmp_path / "bin/ssh"
    real = ssh.rename(ssh.with_name("working-ssh"))
    dropping = f'case "$*" in *cloud-init*) mkdir {tmp_path}/dropped 2>/dev/null && exit 255;; esac'
    program(ssh, f'#!/bin/sh\n{dropping}\nexec {real} "$@"\n')
    up()
    assert record.ready() and (tmp_path / "dropped").exists()


def test_up_reports_a_failure_of_cloud_init(up, inside):
    program(inside / ".bin/sudo", "#!/bin/sh\necho status: error; exit 1\n")
    with pytest.raises(OutgrowError, match="status: error"):
        up()
    assert not record.load().ready


@pytest.mark.parametrize("code", [1, 2], ids=["error", "warning"])
def test_up_goes_on_when_cloud_init_complains_but_has_done_its_work(up, inside, code):
    program(inside / ".bin/sudo", f'#!/bin/sh\n[ "$1" != cloud-init ] || exit {code}\n')
    up()
    assert record.ready()


def test_cloud_init_is_not_asked_to_name_the_machine_before_d_bus_is_up(up):
    up("--name", "mine")
    assert up.xml.find("sysinfo") is None
    assert "hostname" not in (record.folder() / "meta-data").read_text()
    assert 'hostname: "mine"' in (record.folder() / "user-data").read_text()


def test_up_leaves_someone_elses_domain_of_that_name_alone(up, libvirt):
    other = define(libvirt, "self-extending-agent")
    with pytest.raises(OutgrowError, match="--name"):
        up()
    assert record.load() is None and not other.isActive()


def test_the_guest_gets_the_running_code(tmp_path):
    install.copy_outgrow(tmp_path)
    code = "import outgrow.vm.install as copy; print(copy.__file__, copy.fingerprint())"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == [str(tmp_path / "outgrow/vm/install.py"), install.fingerprint()]


def test_the_wheel_takes_every_data_file_of_the_recipe():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    included = build["targets"]["wheel"]["force-include"]
    assert [included[f"vm/{n}"] for n in data.NAMES] == [f"outgrow/vm/files/{n}" for n in data.NAMES]


def test_the_script_names_what_libvirt_python_needs_before_building_it(tmp_path):
    (clone := tmp_path / "clone/vm").mkdir(parents=True)
    shutil.copy(ROOT / "vm/provision.sh", clone)
    program(tmp_path / "clone/scripts/run", '#!/bin/sh\necho "$@"\n')
    program(tmp_path / "bin/pkg-config", "#!/bin/sh\nexit 1\n")

    def provision(*options):
        environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
        return subprocess.run(
            [clone / "provision.sh", *options], env=environment, capture_output=True, text=True
        )

    refused = provision()
    assert refused.returncode == 1 and "sudo dnf install gcc" in refused.stderr and not refused.stdout
    assert provision("--dry-run").stdout == "vm up --dry-run\n"

    program(tmp_path / "clone/.venv/bin/python", "#!/bin/sh\necho $2 | grep -q version && echo 3.13\n")
    assert "python3.13-devel" in provision().stderr


@pytest.mark.parametrize(("minor", "taken"), [(10, False), (11, True), (15, True)])
def test_setup_takes_any_python_from_3_11_on(tmp_path, minor, taken):
    (clone := tmp_path / "clone/scripts").mkdir(parents=True)
    shutil.copy(ROOT / "scripts/environment", clone)
    for name in ("bash", "dirname", "readlink"):
        program(tmp_path / "bin" / name, f'#!/bin/sh\nexec {shutil.which(name)} "$@"\n')
    pretender = f"""#!{sys.executable} -S
import sys
sys.version_info = (3, {minor}, 1)
exec(sys.argv[2]) if sys.argv[1] == "-c" else sys.exit("Making the venv")
"""
    program(tmp_path / "bin/python3", pretender)
    done = subprocess.run(
        [clone / "environment"], env={"PATH": str(tmp_path / "bin")}, capture_output=True, text=True
    )
    assert ("Making the venv" in done.stderr) == taken, done.stderr
