#!/usr/bin/env bash
# Runs scripts/gpu-check on the simulated driver.
#
#   gpu_check_test.sh BUILD one-gpu | two-gpus | faulty-gpu
set -euo pipefail

build=$(realpath "$1")
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export PATH=$build/simulator/bin:$PATH LD_LIBRARY_PATH=$build/simulator/lib
export MNDIAG_SIM_CLUSTER=$work/cluster.toml MNDIAG_SIM_STATE=$work MNDIAG_SIM_HOST=node01

fail() {
    echo "gpu_check_test: $*" >&2
    exit 1
}

use_cluster() {
    cp "$root/tests/simulator/clusters/$1.toml" "$MNDIAG_SIM_CLUSTER"
}

expect_exit_status() {
    local status=0
    "$root/scripts/gpu-check" --logs "$work/logs" "${@:2}" "$build" | tee "$work/report" || status=$?
    ((status == $1)) || fail "expected exit status $1, not $status"
    [[ ! -e $work/violations ]] || fail "$(<"$work/violations")"
}

expect_lines() {
    local pattern
    for pattern; do
        grep -Eq "$pattern" "$work/report" || fail "no line matches: $pattern"
    done
}

case $2 in
    one-gpu)
        use_cluster workstation
        expect_exit_status 0
        expect_lines '^inventory .* pass' '^mnubergemm, 2 ranks on 1 GPU +pass' '^  drill slow: ' \
            '^  GEMM against .*no ratio' '^  copies against .*no ratio' \
            '^nccl, 2 ranks on 1 GPU +pass' '^  mnnvbandwidth: it needs 2 GPUs' '^  kernel MulticastStore: ' \
            '^'{memory,compute,hostcopy,'qualify --level quick'}' +pass' \
            '^  '{gemm_{fp64,fp32,tf32,bf16,fp16,fp8},memory,host_to_device,device_to_host}' against .*no ratio'
        ;;
    two-gpus)
        use_cluster gb200-nvl
        expect_exit_status 0 --gpus 1,3
        expect_lines '^inventory .* pass' '^kernels on GPU 3 +pass .*BulkCopy.*HostGate' '^drill slow +pass .* GPU 3 alone' \
            '^mnnvbandwidth'{,', gpuPairs'}' +pass' '^nvloom, '{gpu-to-rack,fabric-stress,multicast,latency,egm,pairwise-tma}' +pass' \
            '^nccl +pass' '^kernel Multicast'{Store,Add,Sum}' +pass +covered by' \
            '^  '{copies,all-reduce}' against .*no ratio'
        ;;
    faulty-gpu)
        use_cluster workstation
        printf '[[fault]]\nkind = "flipped_bit"\nhost = "node01"\nin = "gemm"\n' >>"$MNDIAG_SIM_CLUSTER"
        expect_exit_status 1
        expect_lines '^mnubergemm +FAIL .*wrong data' '^mnubergemm, 2 ranks on 1 GPU +FAIL' '^GEMM against .* FAIL'
        ;;
    *) fail "there is no test $2" ;;
esac
expect_lines SIMULATED '^  fabric: it needs two hosts'
! grep -E 'GFLOP/s|GB/s' "$work/report" || fail "a simulated rate was printed"
