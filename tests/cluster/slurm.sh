#!/bin/bash
# Real Slurm on a cluster that cluster.sh has started, with the same LAB_DIR. Run as root.
#
#   slurm.sh up [LINE...]  start munge, slurmctld on the head and slurmd on each
#                          node, with these further lines in slurm.conf
#   slurm.sh down          cancel every job and stop slurmctld
#
# All nodes are in the partition "p", and have one CPU. labuser is Slurm's
# administrator and may drain nodes; labguest may not. There is no accounting.
# Files in LAB_DIR/slurm are in /etc/slurm on every host, and there only. The
# daemons' logs are in LAB_DIR/log.
set -euo pipefail

LAB_DIR=${LAB_DIR:-/tmp/lab-cluster}
CLUSTER=$(dirname "${BASH_SOURCE[0]}")/cluster.sh
readonly CLUSTER STATE=/mnt/state

on() { "$CLUSTER" on "$1" sh -ec "$2"; }

configure() {
    mkdir -p "$LAB_DIR/slurm"
    (umask 077 && head -c 128 /dev/urandom >"$LAB_DIR/slurm/munge.key")
    # Before 21.08 there is no choice, and the key is an error.
    [[ $(/usr/sbin/slurmd -V) == *' 20.'* ]] || echo CgroupPlugin=cgroup/v1 >"$LAB_DIR/slurm/cgroup.conf"
    install -m 666 /dev/null "$LAB_DIR/log/slurmctld"
    cat >"$LAB_DIR/slurm/slurm.conf" <<END
ClusterName=lab
SlurmctldHost=head
SlurmUser=labuser
StateSaveLocation=/run/slurmctld
SlurmctldPidFile=/run/slurmctld/pid
SlurmctldLogFile=$STATE/log/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmdLogFile=$STATE/log/%n.slurmd
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
MessageTimeout=60
KillWait=5
ReturnToService=2
MailProg=/bin/true
NodeName=DEFAULT CPUs=1
$(printf '%s\n' "$@")
NodeName=$(IFS=, && echo "${NODES[*]}")
PartitionName=p Nodes=ALL Default=YES
END
}

start_munge() {
    on "$1" "mount --bind $STATE/slurm /etc/slurm
        mkdir -m 755 /run/munge /run/slurmd
        munged --force --key-file /etc/slurm/munge.key --log-file /run/munge/log --seed-file /run/munge/seed"
}

# Waits until a command on the head prints nothing.
await_none() {
    local left deadline=$((SECONDS + 90))
    until left=$(on head "$1" 2>&1) && [[ -z $left ]]; do
        if ((SECONDS > deadline)); then
            echo "slurm.sh: '$1' still says: $left" >&2
            tail -n 5 "$LAB_DIR"/log/*slurm* >&2
            exit 1
        fi
        sleep 0.1
    done
}

up() {
    local node
    umask 022
    mapfile -t NODES < <(find "$LAB_DIR/pid" -name 'node*' -printf '%f\n' | sort)
    configure "$@"
    start_munge head
    on head 'install -d -o labuser /run/slurmctld; slurmctld'
    await_none "until ss -Hltn | grep -q :6817; do sleep 0.05; [ \$((n += 1)) -lt 100 ] || exit 1; done"
    for node in "${NODES[@]}"; do
        start_munge "$node"
        on "$node" slurmd
    done
    await_none "sinfo -h -o '%T %N' | sed '/^idle /d'"
}

down() {
    on head 'squeue -h -o %i | xargs -r scancel || :'
    await_none 'squeue -h'
    on head "kill -KILL \$(cat /run/slurmctld/pid)"
}

case ${1:-} in
    up) up "${@:2}" ;;
    down) down ;;
    *) echo "usage: slurm.sh up [LINE...] | down" >&2 && exit 2 ;;
esac
