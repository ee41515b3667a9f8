#!/bin/sh
# Destroys a scratch project under clawrun, and gets it back. Usage: demo.sh BIN-DIR
set -eu
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d)
export CLAWRUN_HOME="$scratch/state"
unset CLAWRUN_WORKSPACE
trap 'clawrun stop; rm -rf "$scratch"' EXIT

show() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}
fingerprint() {
	find . -printf '%p %y %m %T@ %l\n' -type f -exec cksum {} + | sort
}

mkdir -p "$scratch/project/src"
cd "$scratch/project"
echo 'print("hello")' >src/main.py
echo 'TOKEN=only-copy' >.env
echo 'three days of notes' >NOTES.md
ln -s src/main.py run
before=$(fingerprint)

show 'ls -A'
show "clawrun --op-id-file ../id -- sh -c 'rm -rf src run .env; echo oops >NOTES.md'"
show 'ls -A; cat NOTES.md'
show 'clawrun log'
show "rollback $(cat ../id)"
show 'ls -A; cat NOTES.md'

if [ "$(fingerprint)" != "$before" ]; then
	echo "The project is NOT as it was." >&2
	exit 1
fi
printf '\nEvery byte, mode, link and time is as it was.\n'
