"""What to tell a user whose machine cannot run the sandbox."""

from outgrow.errors import OutgrowError

_INSTALL = {
    "fedora": "sudo dnf install bubblewrap",
    "debian": "sudo apt install bubblewrap",
    "arch": "sudo pacman -S bubblewrap",
    "suse": "sudo zypper install bubblewrap",
    "alpine": "sudo apk add bubblewrap",
}
_RAISE_LIMIT = "sudo sysctl user.max_user_namespaces=15000"
_ALLOW = {
    "ubuntu": "sudo apt install apparmor-profiles && sudo install -m 644 "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict",
    "debian": f"{_RAISE_LIMIT} kernel.unprivileged_userns_clone=1",
}
_NAMESPACE_WORDS = ("namespace", "uid map", "RTM_NEWADDR", "mount proc", "pivot_root", "make / slave")


def not_installed() -> OutgrowError:
    command = _for_this_system(_INSTALL)
    hint = f"Install it: {command}" if command else "Install your distribution's bubblewrap package."
    return OutgrowError("Tools run only in a sandbox, and bubblewrap is not installed.", hint)


def not_started(last_words: str) -> OutgrowError:
    cause = last_words.rpartition("\n")[2].rstrip(".") or "it gave no reason"
    if any(word in cause for word in _NAMESPACE_WORDS):
        return OutgrowError(
            f"Tools run only in a sandbox, and this system does not allow its user namespaces ({cause}).",
            f"Allow them: {_for_this_system(_ALLOW) or _RAISE_LIMIT}\n"
            "In a container, they have to be allowed when it is started.",
        )
    return OutgrowError(f"The sandbox did not start: {cause}.", "Run `outgrow doctor`.")


def _for_this_system(commands: dict[str, str]) -> str:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return ""
    family = f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    return next((commands[name] for name in family if name in commands), "")
