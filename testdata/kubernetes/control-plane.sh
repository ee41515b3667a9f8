#!/bin/bash
# control-plane.sh DIR API-PORT ETCD-PORT PEER-PORT runs a control plane on loopback until one of its servers ends.
# It writes DIR/kubeconfig, which the kubelet uses too.
set -eu
cd "$1"
api=$2 etcd=http://127.0.0.1:$3 peer=http://127.0.0.1:$4
trap 'kill -KILL $(jobs -p) 2>/dev/null' EXIT

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens
cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$api", certificate-authority-data: $(base64 -w0 certificate)}}]
users: [{name: test, user: {token: "$token"}}]
END

etcd --data-dir etcd --listen-client-urls "$etcd" --advertise-client-urls "$etcd" --listen-peer-urls "$peer" >etcd.log 2>&1 &
kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$api" --endpoint-reconciler-type none \
	--tls-cert-file certificate --tls-private-key-file key --token-auth-file tokens --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
	--service-account-issuer test --service-account-key-file certificate --service-account-signing-key-file key >apiserver.log 2>&1 &
until kubectl --kubeconfig kubeconfig get --raw /readyz >/dev/null 2>&1; do
	[ "$(jobs -pr | wc -l)" = 2 ] || { tail etcd.log apiserver.log; exit 1; }
	sleep 2
done
kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false --node-monitor-grace-period 10m \
	--controllers job,serviceaccount,nodelifecycle,garbagecollector >controller.log 2>&1 &
kube-scheduler --kubeconfig kubeconfig --secure-port 0 --leader-elect=false >scheduler.log 2>&1 &
wait -n
