# shellcheck shell=bash
# Runs on simulated GPUs, and the repairs that follow from them.

gpus=(--hostList 'node[01-02]=0-1' --stall-timeout 100 --json)

simulate
step alike gpu-pass mndiag "${gpus[@]}" -p time_to_run=1
step alike gpu-doctor mndiag doctor "${gpus[@]}" --max-clock-skew 60
simulate "kind='lost_gpu', host='node02', gpu=1, after_collectives=5"
step alike gpu-lost mndiag "${gpus[@]}" -p time_to_run=90
simulate
step alike repair-apply mndiag repair --from last --policy policy.toml --apply --json --strict
simulate "kind='flipped_bit', in='gemm', host='node01', gpu=0, after_gemms=3000"
step alike gpu-wrong-data mndiag "${gpus[@]}" -p time_to_run=90
step alike repair-proposal mndiag repair --from last --policy policy.toml --json
