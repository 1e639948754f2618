#!/usr/bin/env bash
# The checks of scripts/test-kubernetes, which runs this beside the control plane of three nodes that have the image.
#
#   checks.sh FOLDER [CHECK...]   FOLDER holds the simulator
#
# shellcheck disable=SC2317,SC2016 # The checks are called by name, and jq expands its own variables.
set -euo pipefail
readonly work=$1 chart=scripts/kubernetes/chart image=mndiag:local
readonly CHECKS=(cpu simulated_gpus planted_fault taken_gpu other_troubles deleted_pod broken_stream killed_head
    nightly other_commands repair lost_node)
readonly BRIEF='"--parameters=time_to_run=2"' LONG='"run", "--backend=cpu", "--parameters=time_to_run=200"'
export HELM_CACHE_HOME=$work/helm HELM_CONFIG_HOME=$work/helm

die() {
    echo "$*" >&2
    kubectl get pods --all-namespaces --output wide >&2
    exit 1
}

eventually() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" &>/dev/null; do
        ((SECONDS < deadline)) || die "this never came true: $1"
        sleep 0.5
    done
}

use() { kubectl config set-context --current --namespace "$1" >/dev/null; }
pods() { kubectl get pods --all-namespaces --selector "app.kubernetes.io/component=$1" --output json | jq -e "${@:3}" ".items | $2"; }
agent_on() { pods agent '.[] | select(.spec.nodeName == $node).metadata.name' -r --arg node "$1"; }
head_pod() { pods head '.[0].metadata.name' -r; }
has_ranks() { kubectl exec "$(agent_on "$1")" -- sh -c 'grep -q ^mndiag-work /proc/[0-9]*/comm'; }

is_measuring() { kubectl exec "$(head_pod)" -- sh -c '[ "$(grep -c type...ready /var/lib/mndiag/runs/*/records.jsonl)" = 3 ]'; }

# simulate [FAULT]: two GPUs on each node, in the namespace that admits a host's folder.
simulate() {
    use open
    rm -rf "$work/driver"
    install -d -m 777 "$work/driver"
    {
        printf '[gpu]\nmodel = "Simulated H100 80GB HBM3"\narchitecture = 90\npci_device = 0x2330\nnvlinks = 18\n'
        printf '[[host]]\nname = "%s"\ngpus = 2\n' node0{1,2,3}
        echo "${1:-}"
    } >"$work/driver/cluster.toml"
}

write_template() {
    cat >"$work/simulated.json" <<END
{"spec": {
  "volumes": [{"name": "simulator", "hostPath": {"path": "$work/simulator"}}, {"name": "driver", "hostPath": {"path": "$work/driver"}}],
  "containers": [{"name": "agent",
    "volumeMounts": [{"name": "simulator", "mountPath": "/simulator"}, {"name": "driver", "mountPath": "/driver"}],
    "env": [{"name": "LD_LIBRARY_PATH", "value": "/simulator/lib:/opt/mndiag/lib"},
            {"name": "MNDIAG_SIM_CLUSTER", "value": "/driver/cluster.toml"}, {"name": "MNDIAG_SIM_STATE", "value": "/driver"}]}]}}
END
}

# install_chart WORDS [HELM_OPTION...]
install_chart() {
    helm install test $chart --set image=$image --set-json "job.args=[$1, \"--json\"]" "${@:2}" >/dev/null
}

install_simulated() { install_chart "\"run\", $BRIEF" --set-json "podTemplate=$(jq -c . "$work/simulated.json")"; }

# holds STATUS EXPECTED_STATUS TEST: of the document in $work/result, which must name no pod.
holds() {
    if [[ $1 != "$2" ]] || ! jq -e "$3" "$work/result" >/dev/null || grep -qE 'mndiag-[0-9a-f]{8}-[0-9]' "$work/result"; then
        die "$(head -c 6000 "$work/result")"$'\n'"expected status $2 and $3, and got status $1"
    fi
}

# job_gives STATUS TEST
job_gives() {
    local condition=Failed
    eventually "the head ends" pods head '.[0].status.containerStatuses[0].state.terminated'
    kubectl logs "$(head_pod)" >"$work/result"
    holds "$(pods head '.[0].status.containerStatuses[0].state.terminated.exitCode')" "$1" "$2"
    (($1 != 0)) || condition=Complete
    kubectl wait job --all --for condition=$condition >/dev/null
}

# gives STATUS TEST ARGUMENT...: mndiag in the operator's pod.
gives() {
    local status=0
    kubectl exec --namespace open operator -- mndiag "${@:3}" --json >"$work/result" 2>"$work/errors" || status=$?
    holds $status "$1" "$2"
}

put() { kubectl exec --namespace open --stdin operator -- sh -c 'cat >"$0"' "$1"; }

set_up() {
    chmod 755 "$work"
    write_template
    kubectl label nodes --all nvidia.com/gpu.present=true
    for node in node0{1,2,3}; do
        kubectl patch node "$node" --subresource status --type merge --patch '{"status": {"capacity": {"nvidia.com/gpu": "2"}}}'
    done
    kubectl create namespace open
    kubectl create namespace strict
    kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted
    kubectl create clusterrolebinding operator --clusterrole cluster-admin --serviceaccount open:default
    eventually "the operator's pod is made" kubectl run operator --namespace open --image $image \
        --overrides '{"spec": {"nodeName": "node01"}}' --command -- sleep infinity
    kubectl wait pod/operator --namespace open --for condition=Ready --timeout 3m
    put /tmp/simulated.json <"$work/simulated.json"
    kubectl wait nodes --all --for 'jsonpath={.status.allocatable.nvidia\.com/gpu}=2' --timeout 1m
}

readonly REACH=(--transport kubernetes --image "$image" --hostList 'node[01-03]')
readonly NO_VERDICT='.status == null and all(.hosts[]; .status != "Fail")'

check_cpu() {
    install_chart "\"run\", \"--backend=cpu\", $BRIEF"
    job_gives 0 '[.hosts[] | .hostname + .status] == ["node01Pass", "node02Pass", "node03Pass"] and any(.notices[]; contains("kernel"))'
}

check_simulated_gpus() {
    simulate
    install_simulated
    job_gives 0 '.status == "Pass" and ([.hosts[].entities[] | select(.entity_group == "GPU")] | length) == 6'
    [[ ! -e $work/driver/violations ]] || die "$(<"$work/driver/violations")"
}

plant_fault() { simulate $'[[fault]]\nkind = "xid"\nhost = "node02"\ngpu = 1\nxid = 48\nafter_gemms = 20'; }

check_planted_fault() {
    plant_fault
    install_simulated
    job_gives 1 '[.hosts[] | select(.status == "Fail").hostname] == ["node02"]'
}

take_gpu() {
    kubectl run tenant --namespace open --image lab-busybox:1 --restart Never --override-type strategic --overrides \
        '{"spec": {"nodeName": "node02", "containers": [{"name": "tenant", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}}'
}

check_taken_gpu() {
    take_gpu
    install_chart '"run", "--backend=cpu"'
    job_gives 13 '.failure | .hosts == ["node02"] and (.message | contains("Insufficient nvidia.com/gpu"))'
    gives 13 '.failure.hosts == ["node02"]' doctor "${REACH[@]}" --backend cpu
    gives 0 '[.hosts[].status] == ["Pass", "Skip", "Pass"]' sweep "${REACH[@]}" --backend cpu -p time_to_run=1
    gives 0 '.status != "Fail"' triage "${REACH[@]}" --backend cpu
}

check_other_troubles() {
    gives 14 '.failure.message | contains("cannot be pulled")' --transport kubernetes --hostList node01 --image localhost/absent:1
    gives 10 '.failure.message | contains("no such node")' "${REACH[@]}" --hostList node09 --backend cpu
    gives 2 '.failure.message | contains("no node in service")' --transport kubernetes --image $image --node-selector a=b
    gives 11 '.failure.message | contains("PodSecurity")' "${REACH[@]}" --namespace strict --pod-template /tmp/simulated.json
    printf 'spec:\n\tvolumes: [' | put /tmp/bad.yaml
    gives 2 '.failure.message | contains("--pod-template")' "${REACH[@]}" --pod-template /tmp/bad.yaml

    kubectl taint node node03 team=a:NoSchedule
    gives 13 '.failure | .hosts == ["node03"] and (.next_step | contains("tolerations"))' "${REACH[@]}" --backend cpu
    printf '\xef\xbb\xbfspec:\r\n  tolerations:\r\n  - {key: team, operator: Exists}\r\n' | put /tmp/tolerant.yaml
    gives 0 '.status == "Pass"' "${REACH[@]}" --backend cpu -p time_to_run=1 --pod-template /tmp/tolerant.yaml
    kubectl taint node node03 team-

    install_chart '"run"' --set job.enabled=false
    kubectl delete role test
    helm template test $chart --set image=$image --set-json 'job.args=["--json"]' --show-only templates/job.yaml | kubectl create -f -
    job_gives 11 '.failure.message | contains("forbidden")'
    kubectl delete job --all
}

check_deleted_pod() {
    install_chart "$LONG"
    eventually "the run is under way" is_measuring
    kubectl delete pod "$(agent_on node02)" --wait=false
    job_gives 10 "$NO_VERDICT"' and (.failure.message | test("node02.*was deleted"))'
}

# As when a load balancer in front of the API server hangs.
check_broken_stream() {
    install_chart "$LONG, \"--stall-timeout=5\""
    eventually "the run is under way" is_measuring
    kubectl exec "$(head_pod)" -- sh -c 'for process in /proc/[0-9]*; do
        [ "$(cat $process/comm)" != kubectl ] || ! grep -q "$0" $process/cmdline || kill -STOP ${process#/proc/}
    done' "$(agent_on node02)"
    job_gives 10 "$NO_VERDICT"' and .failure.hosts == ["node02"]'
}

check_killed_head() {
    install_chart "$LONG"
    eventually "the run is under way" is_measuring
    kubectl delete pod "$(head_pod)" --grace-period 0 --force
    eventually "no agent is left" pods agent 'length == 0'

    # The operator's pod is no owner, and outlives mndiag.
    use open
    kubectl exec operator -- sh -c 'mndiag "$@" >/dev/null 2>&1 & echo $! >/tmp/pid' - "${REACH[@]}" --backend cpu
    eventually "the ranks run" has_ranks node02
    kubectl exec operator -- sh -c 'kill -9 "$(cat /tmp/pid)"'
    eventually "the agents' pods end" pods agent 'all(.status.phase == "Succeeded")'
    kubectl delete pods --selector app.kubernetes.io/component=agent
}

check_nightly() {
    install -d -m 777 "$work/history"
    kubectl create -f - <<END
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "history"},
 "spec": {"capacity": {"storage": "5Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "$work/history"}}}
END
    install_chart '"run"' --set job.enabled=false,nightly.enabled=true \
        --set-json "nightly.args=[\"sweep\", \"--backend=cpu\", $BRIEF, \"--json\"]"
    kubectl create job tonight --from cronjob/test-nightly
    job_gives 0 '.status == "Pass"'
    compgen -G "$work/history/history*" || die "the volume has no history"
    kubectl delete job tonight
}

check_other_commands() {
    gives 0 '.status == "Pass"' doctor "${REACH[@]}" --backend cpu --strict
    gives 0 '.status == "Pass"' sweep "${REACH[@]}" --backend cpu -p time_to_run=1 --max-nodes 2 --strict
    gives 2 '.failure.message | contains("cannot reach nodes")' status --transport kubernetes --hostList node01
    gives 2 '.failure.message | contains("at most 2 nodes")' "${REACH[@]}" --max-nodes 2
    gives 0 '.failure == null and .status != "Fail"' triage "${REACH[@]}" --backend cpu
    # Nodes that share one machine's cores have no rate to be held to.
    gives 0 '.status == "Pass"' qualify "${REACH[@]}" --backend cpu --level quick --strict \
        --tolerate slow-compute,slow-transfer
}

is_cordoned() { [[ $(kubectl get node node02 --output 'jsonpath={.spec.unschedulable}') == true ]]; }

check_repair() {
    local repair=(repair --policy /tmp/policy.toml --apply)
    put /tmp/policy.toml <<END
format_version = 1
scheduler = "kubernetes"
automatic = {gpu = true}
actions.reset-gpu.command = ["sh", "-c", "kubectl get node {host} --no-headers >/tmp/during"]
limits = {idle_timeout = 2, cool_down = 0}
[diagnostic]
seconds = 2
arguments = ["--transport=kubernetes", "--image=$image", "--pod-template=/tmp/simulated.json"]
END
    plant_fault
    gives 0 '.status == "Fail"' "${REACH[@]}" --pod-template /tmp/simulated.json -p time_to_run=2
    put /tmp/evidence.json <"$work/result"
    eventually "no agent is left" pods agent 'length == 0'
    simulate

    take_gpu
    gives 0 '.actions[0].reason | contains("still in use")' "${repair[@]}" --from /tmp/evidence.json --state-dir /tmp/first
    is_cordoned || die "the node was not cordoned"
    kubectl delete pod tenant
    gives 0 '.actions[0].reason | contains("back in service")' "${repair[@]}" --state-dir /tmp/first
    ! is_cordoned || die "the node is still cordoned"
    kubectl exec operator -- grep -q SchedulingDisabled /tmp/during || die "the action ran on a node in service"
    eventually "no agent is left" pods agent 'length == 0'

    # Someone takes over the cordon, and leaves mndiag's annotation.
    take_gpu
    gives 0 '.actions[0].reason | contains("still in use")' "${repair[@]}" --from /tmp/evidence.json --state-dir /tmp/second
    kubectl uncordon node02
    kubectl cordon node02
    kubectl delete pod tenant
    gives 0 '.actions[0].reason | contains("someone else")' "${repair[@]}" --state-dir /tmp/second
    is_cordoned || die "another's cordon was lifted"
    gives 0 '[.hosts[].hostname] == ["node01", "node03"] and any(.notices[]; contains("cordoned"))' \
        --transport kubernetes --image $image --node-selector nvidia.com/gpu.present=true --backend cpu -p time_to_run=1
    kubectl uncordon node02
}

check_lost_node() {
    install_chart "$LONG" --set head.nodeName=node01
    eventually "the run is under way" is_measuring
    ip link set labnode03 down
    job_gives 1 '[.hosts[] | select(.status == "Fail").hostname] == ["node03"]'
    kubectl wait node/node03 --for condition=Ready=Unknown --timeout 3m
    gives 10 '.failure | .hosts == ["node03"] and (.message | contains("NotReady"))' "${REACH[@]}" --backend cpu
    ip link set labnode03 up
}

[[ -e $work/is-set-up ]] || set_up >/dev/null
touch "$work/is-set-up"
checks=("${@:2}")
((${#checks[@]})) || checks=("${CHECKS[@]}")
for check in "${checks[@]}"; do
    began=$SECONDS
    use strict
    "check_$check" >/dev/null
    # Before the chart goes, which would take them along.
    eventually "no agent is left after $check" pods agent 'length == 0'
    for space in open strict; do helm uninstall test --namespace $space --ignore-not-found >/dev/null; done
    kubectl delete pod tenant --namespace open --ignore-not-found >/dev/null
    eventually "no head is left" pods head 'length == 0'
    echo "$check: pass, $((SECONDS - began)) s"
done
