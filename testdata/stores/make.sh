#!/bin/sh
# Makes the sample of a new store format, once, with the clawrun on PATH. As root:
#   unshare -m sh testdata/stores/make.sh testdata/stores/NUMBER
# A sample that has been released is never made again.
set -eu
mkdir "$1"
sample=$(realpath "$1")
mount -t tmpfs home /home
mkdir -p /home/me/app
cd /home/me/app
env -i PATH="$PATH" HOME=/home/me CLAWRUN_HOME=/home/state sh -eus "$sample" <<'END'
run() { name=$1; shift; clawrun --workspace . --op-id-file "../$name" "$@" </dev/null; }
mkdir -p src/deep; echo one >src/deep/moved; seq 20 >text; echo secret >private; chmod 600 private
setfattr -n user.note -v kept private; ln -s text link; mkfifo fifo; echo twice >first; ln first second
truncate -s 3M sparse; echo end >>sparse; echo odd >"$(printf 'new\nline\377')"; seq 300000 | tr 0-9 a >long
run expired -c 'touch early'
clawrun gc --older-than 0
run start -c 'echo start >start'
treetest . 0 >"$1/start.tree"
export CLAWRUN_RUN=sample
run wreck --intent 'tidy up' -c 'mv src lib; rm private link fifo first second sparse new* long; sed -i 3s/3/three/ text; exit 3' || :
unset CLAWRUN_RUN
run live --live -c 'echo 21 >>text; chmod 755 start; mkdir made; echo new >made/file'
run undone -c 'rm -r lib'
rollback "$(cat ../undone)"
rollback "$(cat ../live)" --path made
run dry --dry-run -c 'rm text'
run held -c 'echo {} >.mcp.json' || :
clawrun log --all --json >"$1/log.json"
clawrun stop
cp -R /home/state/store "$1"
rm "$1/store/lock"
tar -czf "$1/workspace.tgz" --format=posix --xattrs --numeric-owner .
END
