#!/bin/bash
# One rank of a stand-in for a training job, to be started by srun. The ranks step in lockstep: they meet at named
# pipes in a shared folder, and sleep instead of computing.
#
#   staged_job.sh FOLDER [NAME=VALUE...]
#
# style    plain, timed, megatron, titan or tqdm. In the first two, every rank logs (plain)
# step_ms  how long a step takes (1000), and jitter, in percent either way (0)
# seconds  when the job ends; it also does once FOLDER/finish exists
# held     1 to take no step until FOLDER/go exists
# pauses   1 for a silent start-up, checkpoints, evaluations, silent pauses and odd slow steps
# fault    what befalls rank 1 from step "at" on, or once FOLDER/strike exists; FOLDER/struck gets the time:
#          xid, xid-hang, killed, exception, stop, deadlock, or slow (by the percentage "slower")
# output   the job's log, which an exception must reach first: srun --kill-on-bad-exit may drop the last lines
#
# A job that has been requeued notes its hosts in FOLDER/restarted, and ends.
set -u
export LC_ALL=C
folder=$1 rank=$SLURM_PROCID ranks=$SLURM_NTASKS
style=plain step_ms=1000 jitter=0 seconds=600 held=0 pauses=0 fault=none at=1000000 slower=100 output='' bus=0000:3b:00
for setting in "${@:2}"; do declare "$setting"; done

if ((${SLURM_RESTART_COUNT:-0} > 0)); then
    echo "$SLURM_JOB_NODELIST" >"$folder/restarted"
    exit 0
fi

for pipe in all "$rank" never; do mkfifo "$folder/$pipe" 2>/dev/null; done
exec {all}<>"$folder/all" {own}<>"$folder/$rank" {never}<>"$folder/never"
RANDOM=$((SLURM_JOB_ID * 100 + rank))

rest() {
    local time
    printf -v time %d.%03d $(($1 / 1000)) $(($1 % 1000))
    read -rt "$time" -u "$never"
}

# Rank 0 waits for the others, and tells them whether to go on.
meet() {
    local other word=on
    if ((rank > 0)); then
        echo >&"$all"
        read -ru "$own" word
    else
        for ((other = 1; other < ranks; other++)); do read -ru "$all"; done
        if ((SECONDS >= seconds)) || [[ -e $folder/finish ]]; then word=end; fi
        for ((other = 1; other < ranks; other++)); do echo $word >"$folder/$other"; done
    fi
    [[ $word == on ]]
}

say() { ((rank > 0)) || echo "$1"; }

log_step() {
    case $style in
        plain) echo "step $step loss 2.31" ;;
        timed) echo "step $step loss 2.31 compute_time=${work}ms" ;;
        megatron) say " iteration $step/ 500000 | consumed samples: $((step * 256)) | lm loss: 2.31E+00 |" ;;
        titan) say "[titan] $(printf '%(%F %T)T') - root - INFO - step: $step  loss:  2.3100  tps: 6,400" ;;
        tqdm) ((rank > 0)) || printf '\r  0%%|          | %d/500000 [00:%02d<99:00:00,  1.00it/s]' "$step" $((SECONDS % 60)) ;;
    esac
}

log_xid() {
    echo "$(date -Ins | tr , .) $SLURMD_NODENAME kernel: NVRM: Xid (PCI:$bus): 79, pid=$$, name=python, GPU has fallen off the bus." \
        >>"$MNDIAG_HOST_ROOT/var/log/kern.log"
}

raise() {
    printf '%s\n' 'Traceback (most recent call last):' '  File "train.py", line 88, in step' "KeyError: 'labels'" >&2
    until [[ -z $output ]] || grep -q KeyError "$output"; do rest 20; done
    exit 1
}

strike() {
    [[ -e $folder/struck ]] || echo "$(date +%s.%6N) $SLURMD_NODENAME" >"$folder/struck"
    case $fault in
        xid) log_xid && kill -KILL $$ ;;
        xid-hang) log_xid && read -ru "$never" ;;
        killed) kill -KILL $$ ;;
        exception) raise ;;
        stop) kill -STOP $$ ;;
        deadlock) read -ru "$never" ;;
        slow) work=$((work * (100 + slower) / 100)) ;;
    esac
}

pause() {
    local batch
    if ((step % 60 == 0)); then
        say "saving checkpoint at iteration $step"
        rest $((15000 + RANDOM % 15000))
    elif ((step % 100 == 0)); then
        for batch in 1 2 3; do say "Evaluating iter $batch/3" && rest $((10000 + RANDOM % 3000)); done
    elif ((step % 25 == 0)); then
        rest $((3000 + RANDOM % 1500))
    fi
}

until ((held == 0)) || [[ -e $folder/go ]]; do rest 20; done
((pauses == 0)) || rest 30000
for ((step = 1; ; step++)); do
    work=$((step_ms * (100 - jitter + RANDOM % (2 * jitter + 1)) / 100))
    if ((pauses > 0 && RANDOM % 100 == 0)); then work=$((work * 3)); fi
    if ((rank == 1)) && { ((step >= at)) || [[ -e $folder/strike ]]; }; then strike; fi
    rest "$work"
    [[ $style != plain ]] || log_step
    meet || break
    [[ $style == plain ]] || log_step
    ((pauses == 0)) || pause
done
