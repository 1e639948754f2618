#!/usr/bin/env bash
# What scripts/setup does on a machine without apt. scripts/test-conda runs it with the real micromamba.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir "$work/bin"
for tool in bash env dirname realpath sed uname grep mkdir cat; do ln -s "$(type -P $tool)" "$work/bin"; done

# expect STATUS PATTERN [ARGUMENT...]
expect() {
    local output status=0
    output=$(env -i PATH="$work/bin" MNDIAG_CONDA_PREFIX="$work/an env" "$root/scripts/setup" "${@:3}" 2>&1) || status=$?
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $status == "$1" && $output == $2 ]] && return
    echo "setup_test: expected status $1 and '$2', but got $status and: $output" >&2
    exit 1
}

expect 1 '*micromamba, mamba or conda*https://*'

# shellcheck disable=SC2016 # The stand-in expands them.
printf '#!/bin/sh\necho "${0##*/} $*"; mkdir -p "$4/conda-meta"\n' >"$work/bin/conda"
chmod +x "$work/bin/conda"
expect 0 "*conda create --yes --prefix $work/an env *conda-forge*gxx=*sysroot_linux-*=2.28*openmpi=4.1*"
expect 0 '!(*conda create*|*conda install*)'
expect 0 '*conda install *gxx=*gtest=*' --tests
expect 0 "*conda create --yes --prefix $work/an env-cuda *nccl=*" --cuda
expect 0 '!(*conda create*|*conda install*)'
