# shellcheck shell=bash disable=SC2154 # replay.sh sets `release` and `back_then`.
# Reads the state folder that the other two scripts left, and adds to it.

id_of() { jq -r .run.id "$release/outputs/$1"; }
# Evidence and proposals go stale.
turn_clock_back_to "$(jq -r .run.ended "$release/outputs/gpu-wrong-data")"

for run in mnubergemm mnnvbandwidth nvloom nccl drill unreachable gpu-pass gpu-lost gpu-wrong-data; do
    step same "stored-$run" mndiag show "$(id_of $run)" --format json
done
sweep=$(id_of sweep)
step same stored-sweep mndiag show "$sweep" --json
step same stored-qualify mndiag show "$(id_of qualify)" --json
for format in csv prometheus junit; do
    step lines "stored-run.$format" mndiag show "$(id_of gpu-pass)" --format $format
    step lines "stored-sweep.$format" mndiag show "$sweep" --format $format
done
step same stored-compare mndiag compare "$(id_of gpu-pass)" "$(id_of gpu-lost)" --json
step same stored-baselines mndiag baseline list --json
step same stored-baseline mndiag baseline show accepted --json
step same stored-history mndiag history --json --limit 100
step same stored-history-host mndiag history node02 --json --limit 100
step same stored-history-gpu mndiag history "$(jq -r '.hosts[1].entities[1].uuid' "$release/outputs/gpu-pass")" --json
step same stored-repairs "${back_then[@]}" mndiag repair --json
step same stored-evidence-is-spent "${back_then[@]}" mndiag repair --from "$(id_of gpu-lost)" --policy policy.toml --json
step same stored-history-rebuilt mndiag history --rebuild --json --limit 100

step alike stored-export mndiag export "$(id_of gpu-lost)" --offline --archive evidence.tar.gz --json
step alike stored-evidence "${back_then[@]}" mndiag repair --from ".local/state/mndiag/runs/$(id_of gpu-lost)" --policy policy.toml --state-dir fresh --json
step alike stored-cancel "${back_then[@]}" mndiag repair --cancel "$(jq -r '.actions[0].id' "$release/outputs/repair-proposal")" --json
step alike stored-judged mndiag --config config.toml --hostList @hosts --baseline accepted --strict --json
step alike stored-baseline-saved mndiag baseline save again "$(id_of mnubergemm)" --json
step alike stored-baseline-deleted mndiag baseline delete accepted --json
