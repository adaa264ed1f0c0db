#!/bin/bash
# Process 1 of the lab, started by up.sh alone.
set -euo pipefail
. "$(dirname "$0")/settings.sh"
[ $$ = 1 ] && grep -q " $FIRST_UID " /proc/self/uid_map || fail "Refusing to run outside the lab's namespaces."
cd "$STATE"

hostname lab
# Private views, so that none of the machine's sockets or state is seen or written.
for folder in /run /var/log /opt; do mount -t tmpfs tmpfs $folder; done
mount --bind lib /var/lib
mount --bind resolv.conf /etc/resolv.conf
mount --bind hosts /etc/hosts
mount --bind /dev/null /dev/kmsg
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# The kubelet needs shared mounts. unshare made them private first, so nothing reaches the machine.
mount --make-rshared /

ip link set lo up
ip link add node0 type bridge
ip address add "$NODE_IP/32" dev node0
ip link set node0 up
# Services only: there is no default route.
ip route add 10.96.0.0/24 dev node0 src "$NODE_IP"

export KUBECONFIG=$STATE/config/kubeconfig
start() { "$@" &>"logs/$1.log" & }

start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC --client-ca-file keys/authority.crt \
    --tls-cert-file keys/server.crt --tls-private-key-file keys/server.key \
    --service-account-key-file keys/accounts.pub --service-account-signing-key-file keys/accounts.key \
    --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate keys/admin.crt --kubelet-client-key keys/admin.key
start containerd --config config/containerd.toml
for archive in "$LAB"/images/*.tar; do ctr --namespace k8s.io images import "$archive"; done
until kubectl get --raw /readyz &>/dev/null; do sleep 0.5; done

start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file keys/authority.crt --service-account-private-key-file keys/accounts.key --flex-volume-plugin-dir /run/flex
start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start kubelet --config config/kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP"
start kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode nftables --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
start coredns -conf config/Corefile
until kubectl wait --for=condition=Ready node/lab --timeout=5s && kubectl get serviceaccount default; do sleep 0.5; done

# Nothing provisions volumes here, so one folder stands ready for the claim that holds run folders.
install --directory --mode 777 /var/lib/runs
kubectl apply --filename config/volume.yaml

touch ready
while true; do sleep 3600 & wait $!; done
