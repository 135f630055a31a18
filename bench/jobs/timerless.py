"""Keeps an agent whose every question is approved from installing a timer on this machine."""


def without_timers(folder, path):
    """The variables under which units go to that folder, and systemctl does nothing."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin/systemctl").write_text("#!/bin/sh\n")
    (folder / "bin/systemctl").chmod(0o755)
    return {"XDG_CONFIG_HOME": str(folder / "config"), "PATH": f"{folder / 'bin'}:{path}"}
