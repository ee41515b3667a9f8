#!/bin/sh
# base.sh OUT [PACKAGE...] packs the small Debian root that `make image` builds on.
set -eu
out=$1
shift
command -v mmdebstrap >/dev/null || { echo "The image's base needs mmdebstrap. Install it, or give BASE=FILE." >&2; exit 1; }
mkdir -p "$(dirname "$out")"
conf=$(mktemp)
trap 'rm -f "$conf" "$out.new"' EXIT
chmod 644 "$conf"

# The host's proxy and clock settings are what let apt work on this machine. They stay out of the image.
apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until >"$conf"
mmdebstrap --quiet --format=tar --variant=essential --aptopt="$conf" --dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook='rm "$1/etc/apt/apt.conf.d/99mmdebstrap"; : >"$1/etc/hostname"; : >"$1/etc/resolv.conf"' \
	--include="git ca-certificates $*" bookworm "$out.new"
mv "$out.new" "$out"
