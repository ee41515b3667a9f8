#!/bin/sh
# Builds a stock Debian 12 machine in DIR: kernel, initrd, disk, and the key that logs in to it.
# Usage: image.sh DIR [PACKAGE...]. SUITE names another release of Debian.
set -eu
[ "$(id -u)" = 0 ] || { echo "Only root can build the guest's image; use sudo." >&2; exit 1; }
dir=$1
shift
rm -rf "$dir"
mkdir -p "$dir"
root=$(mktemp -d /var/tmp/clawrun-image-XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# The host's proxy and clock settings are what let apt work on this machine.
apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until >"$dir/apt.conf"
mmdebstrap --quiet --variant=essential --architectures=amd64 --aptopt="$dir/apt.conf" --dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--include="linux-image-cloud-amd64 zstd systemd-sysv udev dbus-user-session libpam-systemd apparmor sudo openssh-server
		git iproute2 mawk mount procps python3 $*" "${SUITE:-bookworm}" "$root"

ssh-keygen -q -t ed25519 -N '' -C guest -f "$dir/key"
install -m 600 "$dir/key" "$root/key"
chroot "$root" sh -eu <<'END'
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
: >/etc/resolv.conf
: >/etc/clawrun-guest
mkdir /opt/suite
printf '%s\n' '/dev/vda / ext4 noinit_itable 0 0' '/dev/vdb /opt/suite ext4 noinit_itable 0 0' >/etc/fstab
printf '%s\n' '[Match]' 'Driver=virtio_net' '[Network]' 'Address=10.0.2.15/24' 'LinkLocalAddressing=no' >/etc/systemd/network/host.network
systemctl -q enable systemd-networkd
# Under emulation, these would take the processor from the tests.
systemctl -q mask systemd-networkd-wait-online.service postgresql.service docker.service docker.socket containerd.service apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service man-db.timer
echo 'KexAlgorithms curve25519-sha256' >/etc/ssh/sshd_config.d/quick.conf

useradd --create-home --shell /bin/bash --password '*' tester
echo 'tester ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/tester
for user in root tester; do
	ssh=$(getent passwd $user | cut -d: -f6)/.ssh
	install -d -m 700 $ssh
	cp /key $ssh/id_ed25519
	ssh-keygen -y -f /key >$ssh/authorized_keys
	echo "localhost $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >$ssh/known_hosts
	chown -R $user: $ssh
done
rm /key
END

cp -L "$root/vmlinuz" "$dir/kernel"
cp -L "$root/initrd.img" "$dir/initrd"
mke2fs -q -t ext4 -d "$root" "$dir/disk.new" 16G >/dev/null
mv "$dir/disk.new" "$dir/disk"
