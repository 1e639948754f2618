#!/usr/bin/env bash
# odr_test.sh COMPILER LIBRARY...: fails if a name means two types among the libraries, which were built with -flto.
# The linker would silently keep one type's inline functions, such as its destructor, for both.
set -euo pipefail

compiler=$1
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# A partial link merges the types, and makes no machine code.
merge() {
    "$compiler" -r -nostdlib -flto -flinker-output=rel -Werror=odr -Werror=lto-type-mismatch -o "$work/merged.o" \
        -Wl,--whole-archive "$@" -Wl,--no-whole-archive
}

merge "${@:2}"

echo 'namespace mndiag { struct Finding { char planted; }; Finding planted_finding; }' >"$work/clash.cpp"
"$compiler" -flto -c "$work/clash.cpp" -o "$work/clash.o"
if merge "${@:2}" "$work/clash.o" 2>"$work/complaint" || ! grep -q "Finding.*One Definition Rule" "$work/complaint"; then
    echo "odr_test: a second mndiag::Finding was not noticed" >&2
    exit 1
fi
