#!/bin/bash
# Real opensm on ibsim, for a cluster that cluster.sh has started, with the same LAB_DIR. Run as root.
#
#   infiniband.sh up FILE       start both on node01, for the network in ibsim's FILE under LAB_DIR
#   infiniband.sh tell COMMAND  give ibsim a command, such as: Unlink "leaf4"[6]
#   infiniband.sh run CMD...    run a program of infiniband-diags on node01
#
# ibsim carries management packets only. node01's infiniband-diags reach it as they would an adapter, and see what
# a real subnet manager has set up.
set -euo pipefail

LAB_DIR=${LAB_DIR:-/tmp/lab-cluster}
CLUSTER=$(dirname "${BASH_SOURCE[0]}")/cluster.sh
readonly CLUSTER STATE=/mnt/state TOOLS=/run/ibsim/bin
readonly OPENSM=/usr/local/libexec/mndiag-tests/opensm # See scripts/setup.

on_node01() { "$CLUSTER" on node01 sh -ec "$1"; }

await() {
    local deadline=$((SECONDS + 90))
    until on_node01 "$1" &>/dev/null; do
        ((SECONDS < deadline)) || { echo "infiniband.sh: this never came true: $1" >&2 && exit 1; }
        sleep 0.05
    done
}

# The library makes a sysfs of its own in the working folder.
up() {
    local library tool
    library=$(echo /usr/lib/*/umad2sim/libumad2sim.so)
    on_node01 "mkdir -m 1777 /run/ibsim && mkdir $TOOLS && mkfifo -m 666 /run/ibsim/control"
    for tool in /usr/sbin/{ibnetdiscover,iblinkinfo,ibqueryerrors,dump_fts,ibportstate} $OPENSM; do
        on_node01 "printf '#!/bin/sh\ncd /run/ibsim && LD_PRELOAD=$library exec $tool \"\$@\"\n' >$TOOLS/${tool##*/}"
    done
    on_node01 "chmod 755 $TOOLS/*
        setsid -f stdbuf -oL ibsim -s $STATE/$1 <>/run/ibsim/control >$STATE/log/ibsim 2>&1"
    await "grep -q 'simulator ready' $STATE/log/ibsim"
    on_node01 "OSM_CACHE_DIR=/run/ibsim OSM_TMP_DIR=/run/ibsim setsid -f $TOOLS/opensm -R ftree -s 1 -f $STATE/log/opensm </dev/null >/dev/null 2>&1"
    await "$TOOLS/iblinkinfo --line >/run/ibsim/links && grep -q Active/ /run/ibsim/links && ! grep -Eq '(Initialize|Armed)/' /run/ibsim/links"
    echo "PATH=$TOOLS:/usr/bin:/bin" >>"$LAB_DIR/home/labuser/.ssh/environment"
}

# ibsim takes its commands in order, and answers this one.
tell() {
    local answers
    answers=$(grep -c 'verbose level' "$LAB_DIR/log/ibsim" || :)
    "$CLUSTER" on node01 tee /run/ibsim/control <<<"$1"$'\nVerbose' >/dev/null
    await "[ \$(grep -c 'verbose level' $STATE/log/ibsim) -gt $answers ]"
}

case ${1:-}:$# in
    up:2) up "$2" ;;
    tell:2) tell "$2" ;;
    run:*) "$CLUSTER" on node01 "$TOOLS/$2" "${@:3}" ;;
    *) echo "usage: infiniband.sh up FILE | tell COMMAND | run CMD..." >&2 && exit 2 ;;
esac
