#!/bin/sh
# Makes the sample tables, with git 2.46 or later. Each has a listing of its refs and of the objects in its logs, by git itself.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.com
for hash in sha1 sha256; do
	dir=$(mktemp -d)
	cd "$dir"
	git init -qb main --ref-format=reftable --object-format=$hash
	# Small blocks give a small table several of each kind, and indexes.
	git config reftable.blockSize 512
	git commit -q --allow-empty -m first
	git tag -am tag v1
	for i in $(seq 50); do git branch "topic/$i"; done
	git pack-refs --all
	cp .git/reftable/*.ref "$here/$hash.ref"
	{ git show-ref -d; git reflog --all --format='%H %gD' | sed 's/@{.*/ log/'; } | LC_ALL=C sort >"$here/$hash.txt"
	cd /
	rm -rf "$dir"
done
