import time

import pytest

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.vm import record
from tests.vm.support import define, define_pool, program, tool


def names(things):
    return {thing.name() for thing in things}


def test_without_a_guest_each_command_says_so(vm):
    assert "no guest" in vm("status").stdout
    assert vm("destroy").exit_code == 0
    for command in ("chat", "shell", "stop", "snapshot", "reset", "pull", "hosts"):
        with pytest.raises(OutgrowError, match="outgrow vm up"):
            vm(command)


def test_a_stopped_guest_is_started_when_needed(guest, vm):
    assert "self-extending-agent: running" in vm("status").stdout
    vm("stop")
    vm("stop")
    assert "self-extending-agent: stopped" in vm("status").stdout
    assert "Starting the guest" in vm("pull").stderr
    assert guest.isActive()


def test_a_guest_that_was_left_paused_goes_on(guest, vm):
    guest.suspend()
    vm("pull")
    assert "running" in vm("status").stdout


def test_a_guest_that_never_answers_is_given_up_on(guest, vm, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "GUEST_BOOT_TIME", 0)
    program(tmp_path / "bin/ssh", "#!/bin/sh\necho Connection reset; exit 255\n")
    with pytest.raises(OutgrowError, match=r"(?s)Connection reset.*console\.log"):
        vm("pull")


def test_reset_goes_back_to_a_snapshot_and_sets_the_clock(guest, vm, inside):
    vm("snapshot", "later")
    assert "Snapshots: clean, later" in vm("status").stdout
    vm("stop")
    before = time.time()
    vm("reset", "--yes")
    assert guest.isActive() and guest.snapshotCurrent().getName() == "clean"
    assert float((inside / ".sudo").read_text().split("date -s @")[-1]) > before - 1
    vm("reset", "--yes", "--to", "later")
    assert guest.snapshotCurrent().getName() == "later"


def test_a_snapshot_is_neither_replaced_nor_guessed(guest, vm):
    with pytest.raises(OutgrowError, match="already"):
        vm("snapshot", "clean")
    with pytest.raises(OutgrowError, match="There are: clean"):
        vm("reset", "--to", "typo")
    assert vm("snapshot", "<a>").exit_code == 2


def test_destroy_leaves_nothing_of_its_own_and_all_of_others(guest, libvirt, vm, tmp_path):
    define(libvirt, "someone-elses")
    define_pool(libvirt, "theirs", tmp_path)
    domains, pools = names(libvirt.listAllDomains()), names(libvirt.listAllStoragePools())
    vm("hosts", "--allow", "wttr.example")
    vm("destroy", "--yes")
    assert names(libvirt.listAllDomains()) == domains - {"self-extending-agent"}
    assert names(libvirt.listAllStoragePools()) == pools - {"vm"}
    assert not record.folder().exists()


def test_a_domain_that_only_has_the_same_name_is_never_touched(guest, libvirt, vm):
    guest.destroy()
    guest.snapshotLookupByName("clean").delete()
    guest.undefine()
    other = define(libvirt, "self-extending-agent")
    other.create()
    assert "missing" in vm("status").stdout
    vm("stop")
    for command in (["reset", "--yes"], ["snapshot"], ["pull"]):
        with pytest.raises(OutgrowError, match="no longer knows"):
            vm(*command)
    vm("destroy", "--yes")
    assert other.isActive() and not other.snapshotNum()


@pytest.mark.parametrize("command", ["reset", "destroy"])
def test_nothing_is_lost_unattended_without_a_yes(guest, vm, inside, home, command):
    (inside / "tools/mine.py").write_text(tool("mine"))
    with pytest.raises(OutgrowError, match="--yes"):
        vm(command)
    vm(command, "--yes", "--pull")
    assert (home.tools / "mine.py").exists()


def test_a_tool_that_cannot_be_pulled_stops_the_destruction(guest, vm, inside):
    (inside / "tools/broken.py").write_text("def")
    with pytest.raises(OutgrowError, match="Not every tool"):
        vm("destroy", "--yes", "--pull")
    assert guest.isActive()


def test_chat_without_a_key_says_so_before_it_starts_the_guest(guest, vm):
    vm("stop")
    with pytest.raises(OutgrowError, match="GEMINI_API_KEY"):
        vm("chat")
    assert not guest.isActive()
