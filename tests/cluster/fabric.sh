#!/bin/bash
# A routed leaf-and-spine network for a cluster that cluster.sh has started, with the same LAB_DIR. Run as root.
#
#   fabric.sh up LEAVES SPINES ecmp|fixed   cable each node's eth1 to a leaf, and each leaf to each spine
#   fabric.sh on SWITCH CMD...              run CMD in leafN or spineN
#   fabric.sh rate SWITCH PORT RATE         limit both ways of the cable at that port, as to 5mbit
#
# Each switch is a network namespace. A leaf has its nodes on swp1 and up, and spineN on upN. A spine has leafN on
# swpN. With ecmp a leaf hashes each pair of addresses onto a spine; with fixed it chooses by the destination. Every
# cable carries 40 Mbit/s. labuser's MPI uses this network, and logins keep to eth0. The cable list is written to
# labuser's cables.csv.
set -euo pipefail

LAB_DIR=${LAB_DIR:-/tmp/lab-cluster}
CLUSTER=$(dirname "${BASH_SOURCE[0]}")/cluster.sh
readonly CLUSTER STATE=/mnt/state NET=10.78 RATE=40mbit

# The rest runs in the outer namespace, which sees every host's processes.
if [[ ${1:-} != _inside ]]; then
    install -m 755 "${BASH_SOURCE[0]}" "$LAB_DIR/fabric.sh"
    exec "$CLUSTER" outside $STATE/fabric.sh _inside "$@"
fi
shift

namespace_of() { echo "/proc/$(<"$STATE/pid/$1")/ns/net"; }
at() { nsenter --net="$(namespace_of "$1")" "${@:2}"; }

limit() { at "$1" tc qdisc replace dev "$2" root tbf rate "$3" burst 16kb limit 1mb; }

start_switch() {
    local own
    own=$(readlink /proc/self/ns/net)
    setsid unshare --net sleep infinity </dev/null &>/dev/null &
    echo $! >"$STATE/pid/$1"
    while [[ $(readlink "/proc/$!/ns/net") == "$own" ]]; do sleep 0.01; done
    at "$1" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,default}.rp_filter=0
    # So that every test sees the same paths. Kernels before 6.11 draw their own.
    at "$1" sysctl -qew net.ipv4.fib_multipath_hash_seed=1
}

# cable DEVICE PORT ADDRESS PEER PORT ADDRESS [ROUTES]
cable() {
    ip link add "$2" netns "$(namespace_of "$1")" type veth peer name "$5" netns "$(namespace_of "$4")"
    at "$1" ip -batch - <<<"address add $3/30 dev $2"$'\n'"link set $2 gso_max_size 16000 up"
    at "$4" ip -batch - <<<"address add $6/30 dev $5"$'\n'"link set $5 gso_max_size 16000 up"
    limit "$1" "$2" $RATE
    limit "$4" "$5" $RATE
    echo "$1,$2,$4,$5,${RATE%bit},${7:-}" >>$STATE/home/labuser/cables.csv
}

up() {
    local leaves=$1 spines=$2 routing=$3 nodes=("$STATE"/pid/node*) leaf spine node
    local -A routes
    local per_leaf=$(((${#nodes[@]} + leaves - 1) / leaves))
    echo 'device,port,peer,peer port,speed,routes' >$STATE/home/labuser/cables.csv
    for ((spine = 1; spine <= spines; spine++)); do start_switch spine$spine; done
    for ((leaf = 1; leaf <= leaves; leaf++)); do start_switch leaf$leaf; done
    for ((node = 1; node <= ${#nodes[@]}; node++)); do
        local name port=$(((node - 1) % per_leaf + 1))
        name=$(printf node%02d $node)
        leaf=$(((node - 1) / per_leaf + 1))
        cable "$name" eth1 $NET.$node.2 leaf$leaf swp$port $NET.$node.1
        at "$name" ip route add $NET.0.0/16 via $NET.$node.1
        [[ $routing == ecmp ]] || routes[$((node % spines + 1))]+=" $name"
    done
    for ((leaf = 1; leaf <= leaves; leaf++)); do
        local hops=()
        for ((spine = 1; spine <= spines; spine++)); do
            local link=10.79.$leaf.$((4 * spine))
            cable leaf$leaf up$spine "${link%.*}.$((4 * spine + 1))" spine$spine swp$leaf "${link%.*}.$((4 * spine + 2))" "${routes[$spine]:-}"
            hops+=(nexthop via "${link%.*}.$((4 * spine + 2))")
        done
        [[ $routing == fixed ]] || at leaf$leaf ip route add $NET.0.0/16 "${hops[@]}"
        for ((node = 1; node <= ${#nodes[@]}; node++)); do
            if (((node - 1) / per_leaf + 1 == leaf)); then
                for ((spine = 1; spine <= spines; spine++)); do
                    at spine$spine ip route add $NET.$node.0/24 via 10.79.$leaf.$((4 * spine + 1))
                done
            elif [[ $routing == fixed ]]; then
                at leaf$leaf ip route add $NET.$node.0/24 via 10.79.$leaf.$((4 * (node % spines + 1) + 2))
            fi
        done
    done
    echo 'btl_tcp_if_include = eth1' >>$STATE/home/labuser/.openmpi/mca-params.conf
}

rate() {
    local device port peer peer_port
    while IFS=, read -r device port peer peer_port _; do
        [[ "$device $port" == "$1 $2" || "$peer $peer_port" == "$1 $2" ]] || continue
        limit "$device" "$port" "$3"
        limit "$peer" "$peer_port" "$3"
        return
    done <$STATE/home/labuser/cables.csv
    echo "fabric.sh: $1 has no port $2" >&2
    return 2
}

case ${1:-}:$# in
    up:4) up "${@:2}" ;;
    on:*) at "${@:2}" ;;
    rate:4) rate "${@:2}" ;;
    *) echo "usage: fabric.sh up LEAVES SPINES ecmp|fixed | on SWITCH CMD... | rate SWITCH PORT RATE" >&2 && exit 2 ;;
esac
