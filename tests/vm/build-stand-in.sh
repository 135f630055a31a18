#!/bin/bash
# Builds, in the folder given, a Debian cloud image that stands in for Fedora's, and a repository
# with the packages that both images lack. Needs root, but mounts nothing.
set -euo pipefail

out=$(realpath "$1")
work=$(mktemp -d "$out/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

mkdir repository
packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,ifupdown,iproute2,fdisk,e2fsprogs
packages+=,cloud-init,cloud-guest-utils,openssh-server,sudo,python3,libpam-systemd,dbus-user-session,tzdata
# shellcheck disable=SC2016  # mmdebstrap supplies $1
mmdebstrap --quiet --mode=root --variant=apt --skip=chroot/mount,check/canmount --include="$packages" \
    --dpkgopt=force-unsafe-io --aptopt='Acquire::Check-Valid-Until "false"' \
    --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download bubblewrap ripgrep grub-pc-bin grub-common' \
    bookworm root

for name in bubblewrap ripgrep; do
    mv "$name"_*.deb "repository/$name.deb"
    dpkg-deb --field "repository/$name.deb"
    echo "Filename: $name.deb"
    echo "Size: $(stat -c %s "repository/$name.deb")"
    echo "SHA256: $(sha256sum "repository/$name.deb" | cut -d' ' -f1)"
    echo
done > repository/Packages
rm -f root/etc/apt/sources.list.d/* root/etc/ssh/ssh_host_*
echo 'deb [trusted=yes] http://packages.example/ ./' > root/etc/apt/sources.list

printf 'datasource_list: [ NoCloud ]\nlocale: false\n' > root/etc/cloud/cloud.cfg.d/99_nocloud.cfg
echo 'LABEL=root / ext4 defaults 0 0' > root/etc/fstab
echo '127.0.0.1 localhost' > root/etc/hosts
echo stand-in > root/etc/hostname
truncate -s 0 root/etc/resolv.conf root/etc/machine-id
for unit in apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service; do
    ln -sf /dev/null "root/etc/systemd/system/$unit"
done

# As on Fedora: cloud-init names the machine over D-Bus, which is up for its second stage but not its first.
cat >> root/usr/lib/python3/dist-packages/cloudinit/distros/debian.py <<'END'


Distro._write_hostname = lambda self, name, _: subp.subp(["hostnamectl", "set-hostname", str(name)])
END
sed -i 's/^Before=sysinit.target$/After=dbus.service/' root/lib/systemd/system/cloud-init.service
grep -q '^After=dbus.service$' root/lib/systemd/system/cloud-init.service
# As on Fedora: /tmp is in memory.
echo 'tmpfs /tmp tmpfs mode=1777,nosuid,nodev 0 0' >> root/etc/fstab

for package in grub-*.deb; do dpkg-deb --extract "$package" grub; done
modules=grub/usr/lib/grub/i386-pc
cat > boot.cfg <<'END'
set root=(hd0,msdos1)
linux /vmlinuz root=LABEL=root rw console=ttyS0 quiet net.ifnames=0 mitigations=off
initrd /initrd.img
boot
END
grub/usr/bin/grub-mkimage -O i386-pc -d $modules -c boot.cfg -p /boot -o core.img \
    biosdisk part_msdos ext2 linux boot

truncate -s 3G disk.raw
echo 'start=2048,type=83,bootable' | sfdisk --quiet disk.raw
mke2fs -q -t ext4 -L root -d root -E offset=1048576 disk.raw 3071M
dd status=none conv=notrunc if=$modules/boot.img of=disk.raw bs=440 count=1
dd status=none conv=notrunc if=core.img of=disk.raw bs=512 seek=1
qemu-img convert -O qcow2 disk.raw stand-in.qcow2

chmod -R a+rX repository stand-in.qcow2
cp -r repository "$out/"
mv stand-in.qcow2 "$out/"
