#!/bin/sh
# `outgrow vm up` from a fresh clone. It takes the same options: see --help.
set -eu
root=$(dirname "$(dirname "$(readlink -f "$0")")")

case " $* " in
*" --dry-run "* | *" --help "* | *" --iso"[\ =]*) ;; # these need no libvirt-python
*)
    # libvirt-python has no wheel, and its build fails obscurely without these.
    if ! "$root/.venv/bin/python" -c 'import libvirt' 2>/dev/null; then
        # The headers must be those of the Python that outgrow runs on, which need not be the system's.
        python=$root/.venv/bin/python
        [ -x "$python" ] || python=${PYTHON:-python3}
        headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null || true)
        version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())' 2>/dev/null || echo 3)
        if ! { command -v cc && pkg-config --exists libvirt && [ -f "$headers/Python.h" ]; } >/dev/null 2>&1; then
            cat >&2 <<END
libvirt-python cannot be built here yet. This installs all that the VM needs:
  Fedora:          sudo dnf install gcc pkgconf python$version-devel libvirt-devel virt-install libvirt-daemon-kvm qemu-img xorriso openssh-clients
  Debian, Ubuntu:  sudo apt install gcc pkg-config python$version-dev libvirt-dev virtinst libvirt-daemon-system qemu-system-x86 qemu-utils xorriso openssh-client
END
            exit 1
        fi
    fi
    "$root/scripts/environment" vm
    ;;
esac
exec "$root/scripts/run" vm up "$@"
