#!/usr/bin/env bash
# fetched_toml_test.sh CMAKE COMPILER HEADERS: where toml++ is not installed, the build takes it from an archive, but
# only from one with the right hash. The archive is made of the copy in the folder HEADERS.
set -euo pipefail

cmake=$1 compiler=$2
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

mkdir -p release/include
cp -r "$3/toml++" release/include
echo '#define FROM_THE_ARCHIVE' >>release/include/toml++/toml.h
tar -czf release.tar.gz release
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(reader CXX)
include("$root/scripts/cmake/toml.cmake")
add_executable(reader reader.cpp)
target_compile_features(reader PRIVATE cxx_std_20)
target_link_libraries(reader PRIVATE tomlplusplus::tomlplusplus)
END
cat >reader.cpp <<'END'
#include <toml++/toml.h>
#ifdef FROM_THE_ARCHIVE
int main() { return toml::parse("status = 0")["status"].value_or(1); }
#endif
END

configure() {
    MNDIAG_TOML_ARCHIVE=$work/release.tar.gz "$cmake" -S . -G Ninja -DCMAKE_CXX_COMPILER="$compiler" \
        -DCMAKE_DISABLE_FIND_PACKAGE_tomlplusplus=ON "$@"
}

if configure -B pinned >complaint 2>&1 || ! grep -q 'does not match' complaint; then
    echo "fetched_toml_test: an archive with another hash was not refused: $(<complaint)" >&2
    exit 1
fi
configure -B build -DMNDIAG_TOML_SHA256="$(sha256sum release.tar.gz | cut -d ' ' -f 1)"
"$cmake" --build build
build/reader
