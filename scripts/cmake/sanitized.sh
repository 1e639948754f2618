# shellcheck shell=bash
# configure_sanitized address|thread: configures that preset with the newest clang, and sets `build` to its folder.
configure_sanitized() {
    local preset version=
    case $1 in
        address) preset=sanitized ;;
        thread) preset=sanitized-thread ;;
        *) echo "usage: $0 address|thread" >&2 && exit 2 ;;
    esac
    scripts/setup --tests
    if apt-cache show clang-22 &>/dev/null; then version=-22; fi
    scripts/setup --with "clang$version" "libclang-rt$version-dev" "llvm$version"
    umask 022
    # shellcheck disable=SC2034 # The caller reads it.
    build=build-$preset
    cmake --preset $preset -DCMAKE_CXX_COMPILER="$(command -v "clang++$version")"
}
