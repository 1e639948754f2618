#!/usr/bin/env bash
# cuda_toolkit_test.sh CMAKE: a toolkit that cannot compile leaves the cpu back end, and its reason is told. A header
# of NVIDIA's in /usr/include reaches a compiler that does not look there.
set -euo pipefail

cmake=$1
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

printf '#!/bin/sh\necho "error: unsupported GNU version!" >&2; exit 1\n' >nvcc
chmod +x nvcc
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(toolkit NONE)
include("$root/scripts/cmake/cuda.cmake")
mndiag_nvidia_header(stand_in /usr/include nccl.h)
END

configure() {
    CUDACXX=$work/nvcc "$cmake" -S . -B "$1" -G Ninja -DMNDIAG_CUDA="$1" >said 2>&1
}

die() {
    echo "cuda_toolkit_test: $1: $(<said)" >&2
    exit 1
}

configure AUTO || die "the build stopped"
grep -q 'cpu back end alone.*unsupported GNU version' said || die "the reason was not given"
[[ $(readlink AUTO/include/stand_in/nccl.h) == /usr/include/nccl.h ]] || die "the header was not linked"
! configure ON || die "the cuda back end was demanded, and left out"
