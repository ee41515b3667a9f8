#!/bin/sh
# Installs the programs that the tests and benchmarks run, if any is missing. Each argument is one more, as PROGRAM:PACKAGE or /PATH:PACKAGE.
# Only root installs them; anyone else is told what is missing. With --list, it prints all the packages instead.
set -eu
PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
missing= list=
[ "${1:-}" != --list ] || { list=yes; shift; }
lacks() { [ -n "$list" ] || ! "$@" >/dev/null 2>&1; }
for need in bash:bash bwrap:bubblewrap gcc:build-essential git:git make:make \
	pgrep:procps python3:python3 setfacl:acl setfattr:attr unshare:util-linux mount:mount \
	cargo:cargo chromium:chromium curl:curl gh:gh dbus-daemon:dbus-daemon gpg:gnupg ip:iproute2 lsof:lsof npm:npm psql:postgresql-client ssh:openssh-client sshd:openssh-server \
	fuser:psmisc inotifywait:inotify-tools less:less patch:patch pre-commit:pre-commit rsync:rsync script:bsdutils sqlite3:sqlite3 swtpm:swtpm tmux:tmux vim:vim Xvfb:xvfb xauth:xauth xdotool:xdotool xz:xz-utils "$@"; do
	# shellcheck disable=SC2086 # a path is a pattern
	case $need in
	/*) ! lacks ls -d ${need%:*} ;;
	*) ! lacks command -v "${need%:*}" ;;
	esac || missing="$missing ${need#*:}"
done
! lacks python3 -c 'import ensurepip' || missing="$missing python3-venv"
! lacks python3 -c 'import django' || missing="$missing python3-django"
! lacks python3 -c 'import requests' || missing="$missing python3-requests"
! lacks python3 -c 'import psycopg2' || missing="$missing python3-psycopg2"
! lacks test -e /usr/share/bash-completion/bash_completion || missing="$missing bash-completion"
! lacks ls /usr/lib/postgresql/*/bin/initdb || missing="$missing postgresql"
[ -z "$list" ] || exec echo "$missing"
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
	echo "The tests need these packages, by their Debian names:$missing" >&2
	exit 1
fi
if [ "$(id -u)" != 0 ]; then
	printf '%s\n' 'The end-to-end tests need programs that this machine lacks. Install them once with:' \
		"  sudo apt-get install --no-install-recommends$missing" '`make check` runs the quick tests without them.' >&2
	exit 1
fi
apt-get update -qq
# The tests start servers of their own, so PostgreSQL's package is told to make no cluster.
case "$missing " in *' postgresql '*)
	no_cluster=/etc/postgresql-common/createcluster.d/clawrun-tests.conf
	trap 'rm -f $no_cluster' EXIT
	mkdir -p ${no_cluster%/*}
	echo 'create_main_cluster = false' >$no_cluster
esac
# shellcheck disable=SC2086 # a list of words
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
