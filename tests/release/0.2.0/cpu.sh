# shellcheck shell=bash
# Each command on the cpu back end, as an operator's script would call it.

cpu=(--backend cpu --stall-timeout 100 --json)
pair=(--hostList 'node[01-02]' "${cpu[@]}")

step alike list mndiag list --json
step alike list-faults mndiag list faults --json
step alike list-models mndiag list models --models models.toml --json
step alike usage mndiag --hostList 'node[02-01' --json
step alike unreachable mndiag --hostList 'node01;misspelt' "${cpu[@]}"
step alike dry-run mndiag run "${pair[@]}" --dry-run
step alike doctor mndiag doctor "${pair[@]}" --max-clock-skew 60
step alike mnubergemm mndiag --config config.toml --hostList @hosts --racks racks --label ticket=17 --strict -j
step alike baseline-save mndiag baseline save accepted last --tolerance 99 --json
step alike mnnvbandwidth mndiag "${pair[@]}" -r mnnvbandwidth -p 'mnnvbandwidth.bufferSize=1;mnnvbandwidth.testSamples=1'
step alike nvloom mndiag "${pair[@]}" --run nvloom -p 'time_to_run=1;buffer_size=65536;testcase=bisect_device_to_device_read_ce'
step alike nccl mndiag "${pair[@]}" --run NCCL --parameters 'max_bytes=1024;step_factor=64;iterations=2'
step alike drill mndiag "${pair[@]}" -p time_to_run=60 --drill corrupt:node02 --strict
step alike compare mndiag compare last~4 last --json
step alike sweep mndiag sweep --hostList 'node[01-04];misspelt' --group-size 2 "${cpu[@]}" -p 'time_to_run=1;activities=gemm'
step alike qualify mndiag qualify "${pair[@]}" --level quick --tolerate slow-compute,slow-transfer \
    -p 'size=8M;max_bytes=4096;bufferSize=1;activities=gemm;duty=0.05;freq=10'
step alike fabric-plan mndiag --hostList 'node[01-04]' "${cpu[@]}" --run fabric --topology cables.csv --dry-run
keep mndiag triage "${pair[@]}"
step alike triage mndiag triage "${pair[@]}" --passive
step alike attribute mndiag attribute --json --explain --rules rules.toml job.log
step alike watch mndiag watch --log job.log --rules rules.toml --strict
step alike repair-plan sh -c 'mndiag attribute --json --rules rules.toml job.log | mndiag repair --from - --policy policy.toml --json'
step alike history mndiag history --json
step alike history-host mndiag history node02 --json
step alike prune mndiag history --prune 30 --dry-run --json

on_head mndiag "${pair[@]}" -p time_to_run=600 >/dev/null &
for host in node01 node02; do await sh -c "mndiag status --hostList $host --backend cpu | grep labuser"; done
step alike status mndiag status "${pair[@]}"
# shellcheck disable=SC2016 # The head's shell expands it.
step alike stop sh -c 'mndiag stop "$(ls .local/state/mndiag/runs | tail -n 1)" --json'
wait $! || :

on_head mndiag serve --socket /tmp/head --http 8642 --token-file token --rules rules.toml &>/dev/null &
api=(curl --silent --header "Authorization: Bearer $(on_head cat token)" --write-out '{"status": %{http_code}}')
url=http://127.0.0.1:8642/v1
await "${api[@]}" "$url/attempts"
await test -S /tmp/head
step alike served-run mndiag "${pair[@]}" -p time_to_run=1 --hostEngineAddress unix:///tmp/head
step alike rest-create "${api[@]}" "$url/attempts" --data '{"job_id": "4711", "hosts": "node[01-02]"}'
attempt=$url/attempts/$(on_head "${api[@]}" "$url/attempts" | jq -rn 'input.attempts[0].id')
step alike rest-add "${api[@]}" "$attempt/observations?source=job.log" --data-binary @job.log
step alike rest-list "${api[@]}" "$url/attempts"
step alike rest-describe "${api[@]}" "$attempt"
step alike rest-attribution "${api[@]}" "$attempt/attribution?explain=true"
step alike rest-delete "${api[@]}" "$attempt" --request DELETE
step alike rest-gone "${api[@]}" "$attempt"
