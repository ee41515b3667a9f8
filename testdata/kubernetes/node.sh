#!/bin/sh
# Makes the guest machine a node. Beside this script are the kubelet, its kubeconfig and the image.
set -eu
[ -e /etc/clawrun-guest ] || { echo "This changes the whole machine, so it runs only in the guest." >&2; exit 1; }
cd "$(dirname "$0")"
mkdir -p /etc/containerd /etc/cni/net.d
cat >/etc/containerd/config.toml <<'END'
version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = 'localhost/pause:latest'
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ['/usr/lib/cni']
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
SystemdCgroup = true
END
cat >/etc/cni/net.d/pods.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
END
# The long periods leave the one emulated processor to the pods.
cat >/etc/kubelet.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
nodeStatusUpdateFrequency: 30s
END
systemd-run -q -u runtime -p Type=notify -p Delegate=yes -p TimeoutStartSec=5min containerd
for image in pause.tar image.tar; do ctr -n k8s.io image import --local $image; done
systemd-run -q -u kubelet "$PWD/kubelet" --config /etc/kubelet.yaml --kubeconfig "$PWD/kubeconfig" --housekeeping-interval 1m
install -d -o 10001 -g 10001 /srv/bucket
