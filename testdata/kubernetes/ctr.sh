#!/bin/sh
# ctr.sh ARG... runs the image with containerd alone, in the guest machine.
set -eu
[ -e /etc/clawrun-guest ] || { echo "This runs only in the guest." >&2; exit 1; }
export CONTAINERD_NAMESPACE=k8s.io
image=localhost/clawrun:latest
install -d -o 10001 -g 10001 /srv/bucket /srv/work /srv/state /srv/home /srv/root
bind() { echo "--mount=type=bind,src=/srv/$1,dst=$2,options=rbind"; }
ctr container create --read-only --mount type=tmpfs,src=tmpfs,dst=/tmp "$(bind bucket /bucket)" "$(bind work /work)" \
	"$(bind state /var/lib/clawrun)" "$(bind home /home/agent)" $image draft clawrun-job "$@"
# Short of --privileged, ctr has no flag that uncovers /proc, so its spec is edited.
ctr container info --spec draft | python3 -c '
import json, sys
spec = json.load(sys.stdin)
del spec["linux"]["maskedPaths"], spec["linux"]["readonlyPaths"]
spec["process"]["capabilities"] = {}
# runc wants to find a cgroup mount, which Docker and the kubelet give, and ctr does not.
spec["mounts"].append({"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro", "nosuid", "noexec", "nodev"]})
spec["root"]["path"], spec["hostname"] = "/srv/root", "by-ctr"
json.dump(spec, sys.stdout)' >/srv/spec.json
ctr container rm draft
ctr image mount --rw $image /srv/root >&2
ctr run --rm --config /srv/spec.json by-ctr
