#!/bin/sh
# Installs the programs that the tests and benchmarks run, if any is missing. Each argument is one more, as PROGRAM:PACKAGE.
set -eu
PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
missing=
for need in bash:bash bwrap:bubblewrap gcc:build-essential git:git make:make \
	pgrep:procps python3:python3 setfacl:acl setfattr:attr unshare:util-linux mount:mount \
	cargo:cargo chromium:chromium curl:curl gpg:gnupg ip:iproute2 lsof:lsof npm:npm psql:postgresql-client ssh:openssh-client sshd:openssh-server \
	fuser:psmisc inotifywait:inotify-tools less:less patch:patch rsync:rsync script:bsdutils sqlite3:sqlite3 vim:vim Xvfb:xvfb xauth:xauth xdotool:xdotool "$@"; do
	command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
[ -e /usr/share/bash-completion/bash_completion ] || missing="$missing bash-completion"
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
	echo "The tests need these packages, by their Debian names:$missing" >&2
	exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
