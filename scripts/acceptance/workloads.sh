# shellcheck shell=bash disable=SC2154,SC2034 # The parts of gpu-check share their variables.
# Runs every workload that `mndiag list` shows.

# Each test case of nvloom takes a second or a whole pass, whichever is longer.
readonly BRIEF_NVLOOM='time_to_run=1 buffer_size=67108864 iterations=4'
readonly TINY_NVLOOM='time_to_run=1 buffer_size=65536 iterations=2'
readonly MULTICAST_KERNEL_CASES=multicast_one_to_all_mc,multicast_one_to_all_mc_red,multicast_all_to_one_mc_ld_reduce

# A row for each run:
#
#   Workload | Name of the run | Least GPUs | Parameters on hardware | Parameters on simulated GPUs
#
# Parameters are separated by spaces, and have no "WORKLOAD." in front. A workload may have several rows; one that
# has none runs with DEFAULT_PARAMETERS.
readonly WORKLOAD_RUNS=(
    "mnubergemm    | mnubergemm              | 1 | time_to_run=15 | time_to_run=1"
    "mnnvbandwidth | mnnvbandwidth           | 2 | bufferSize=128 | bufferSize=1 testSamples=1"
    "mnnvbandwidth | mnnvbandwidth, gpuPairs | 2 | gpuPairs=all   | gpuPairs=all"
    "nvloom        | nvloom, gpu-to-rack     | 2 | $BRIEF_NVLOOM suite=gpu-to-rack \
                                                 | $TINY_NVLOOM testcase=gpu_to_rack_device_to_device_bidir_write_sm"
    "nvloom        | nvloom, fabric-stress   | 2 | $BRIEF_NVLOOM suite=fabric-stress \
                                                 | $TINY_NVLOOM testcase=bisect_random_device_to_device_read_ce"
    "nvloom        | nvloom, multicast       | 2 | $BRIEF_NVLOOM suite=multicast \
                                                 | $TINY_NVLOOM testcase=$MULTICAST_KERNEL_CASES"
    "nvloom        | nvloom, pairwise-tma    | 2 | $BRIEF_NVLOOM suite=pairwise-tma \
                                                 | $TINY_NVLOOM testcase=device_to_device_unidir_write_tma"
    "nvloom        | nvloom, multicast-tma   | 2 | $BRIEF_NVLOOM suite=multicast-tma \
                                                 | $TINY_NVLOOM testcase=multicast_all_to_all_tma_mc_red_all"
    "nvloom        | nvloom, latency         | 2 | $BRIEF_NVLOOM suite=latency \
                                                 | $TINY_NVLOOM testcase=latency_device"
    "nvloom        | nvloom, egm             | 2 | $BRIEF_NVLOOM suite=egm \
                                                 | $TINY_NVLOOM testcase=egm_to_device_unidir_write_ce"
    "nccl          | nccl                    | 2 | max_bytes=67108864 step_factor=16 iterations=5 \
                                                 | max_bytes=65536 step_factor=64 iterations=2"
    "memory        | memory                  | 1 | time_to_run=8  | time_to_run=1 size=8M"
    "compute       | compute                 | 1 | time_to_run=8  | time_to_run=1"
    "hostcopy      | hostcopy                | 1 | time_to_run=3  | time_to_run=1"
)
readonly DEFAULT_PARAMETERS='time_to_run=15'

# The others take their orders from the coordinator, which gives each rank a GPU of its own.
readonly RUNS_WITHOUT_AGENT='^(mnubergemm|nccl)$'

# NCCL refuses two ranks on one GPU, unless they seem to be on two hosts that only sockets join.
readonly SHARED_GPU_SETTINGS=(NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1 NCCL_NET=Socket NCCL_MNNVL_ENABLE=0
    NCCL_NVLS_ENABLE=0 NCCL_SOCKET_IFNAME=lo)

declare -A verified_testcases # The keys are those that a passing run measured.

check_workloads() {
    local entry workloads=() workload
    run list "$prefix/bin/mndiag" list --json && read_json "$output" &&
        for entry in $(elements /workloads); do workloads+=("${json[$entry/name]}"); done
    ((${#workloads[@]})) || failed "mndiag list" "$trouble"
    for workload in "${workloads[@]}"; do check_workload "$workload"; done
    ((${#gpus[@]} > 1)) || not_exercised "traffic between GPUs" "there is one GPU"
}

# It reports the time, which is planned to be 30 s on eight GPUs.
check_qualification() {
    local name="qualify --level quick" start=$SECONDS
    if diagnose_healthy "$name" "$chosen_gpus" qualify --level quick \
        -p "$(hardware_or_simulated level=quick 'time_to_run=1;size=8M;bufferSize=1;max_bytes=4096')"; then
        passed "$name" "it took $((SECONDS - start)) s. ${json[/covered/text]}"
    else
        failed "$name" "$trouble"
    fi
}

check_workload() {
    local row rows=() name least on_hardware on_simulator parameters
    if [[ $1 == fabric ]]; then
        not_exercised fabric "it needs two hosts and their network's map"
        return
    fi
    for row in "${WORKLOAD_RUNS[@]}"; do
        [[ $row != "$1 "* ]] || rows+=("$row")
    done
    for row in "${rows[@]:-$1 | $1 | 1 | $DEFAULT_PARAMETERS | $DEFAULT_PARAMETERS}"; do
        IFS='|' read -r _ name least on_hardware on_simulator <<<"$row"
        read -r name <<<"$name"
        read -ra parameters <<<"$(hardware_or_simulated "$on_hardware" "$on_simulator")"
        if ((${#gpus[@]} >= least)); then
            run_workload "$name" "$1" "${parameters[@]}"
        else
            not_exercised "$name" "it needs $((least)) GPUs"
        fi
        if [[ ${#gpus[@]} == 1 && $1 =~ $RUNS_WITHOUT_AGENT ]]; then
            run_two_ranks_on_one_gpu "$name, 2 ranks on 1 GPU" "$1" "${parameters[@]}"
        fi
    done
}

# run_workload NAME WORKLOAD PARAMETER...
run_workload() {
    local name=$1 workload=$2 parameter options=() item
    for parameter in "${@:3}"; do options+=(-p "$workload.$parameter"); done
    if diagnose_healthy "$name" "$chosen_gpus" --run "$workload" "${options[@]}"; then
        passed "$name" "${json[/coverage/measured]} of ${json[/coverage/planned]} cases verified$(remarks)"
        for item in $(elements /measurements); do verified_testcases[${json[$item/testcase]}]=1; done
    elif ! all_was_waived; then
        failed "$name" "$trouble"
    fi
    for item in $(elements /coverage/waived); do
        not_exercised "$name, ${json[$item/testcase]}" "${json[$item/reason]}"
    done
}

all_was_waived() {
    [[ ${json[/status]:-} == Skip && ${json[/coverage/measured]} == 0 && ${json[/findings/#]} == 0 &&
        ${json[/coverage/waived/#]} != 0 ]]
}

# run_ranks NAME RANKS COMMAND...
#
# Starts the ranks on the first GPU, with no agent, and succeeds if each completes its work and sees no fault.
run_ranks() {
    local name=$1 ranks=$2 records=$logs/${1//[^[:alnum:]]/-}.rank rank text
    # Each rank writes a file of its own, because mpirun splits and interleaves lines. mpirun starts no
    # remote shell here, but insists that there is one, and the host may lack ssh.
    # shellcheck disable=SC2016 # The rank's shell expands them.
    run "$name" env "CUDA_VISIBLE_DEVICES=${uuids[gpus[0]]}" "${SHARED_GPU_SETTINGS[@]}" OPENBLAS_NUM_THREADS=1 \
        "$mpirun" --allow-run-as-root --host "localhost:$ranks" --bind-to none --mca plm_rsh_agent /bin/sh \
        -n "$ranks" /bin/sh -c \
        'export NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK; exec "$@" >"$0$OMPI_COMM_WORLD_RANK"' "$records" "${@:3}"
    local status=$?
    text=$(cat "$records"* 2>/dev/null)
    if [[ $text =~ \{\"type\":\"(mismatch|error|stall)\"[^$'\n']* ]]; then
        trouble=${BASH_REMATCH[0]}
        return 1
    fi
    ((status == 0)) || return 1
    for ((rank = 0; rank < ranks; ++rank)); do
        trouble="rank $rank did not complete its work"
        [[ $(<"$records$rank") == *'{"type":"completed"'* ]] || return 1
    done
    trouble="every case was waived"
    [[ $text =~ \"verified_results\":[1-9] ]] || return 2
}

# run_two_ranks_on_one_gpu NAME WORKLOAD PARAMETER...
run_two_ranks_on_one_gpu() {
    run_ranks "$1" 2 "$libexec/mndiag-workload-cuda" "${@:2}"
    case $? in
        0) passed "$1" "both completed and verified their work, with NCCL over sockets" ;;
        2) not_exercised "$1" "$trouble" ;;
        *) failed "$1" "$trouble" ;;
    esac
}
