# shellcheck shell=bash
# Chooses between the system's packages and conda-forge's, and sets `build` to the build folder of that choice.
# To build by hand with conda-forge's, after scripts/setup:
#
#   source scripts/environment.sh && cmake -S . -B "$build" && cmake --build "$build"
#
# MNDIAG_CONDA         1 to use conda-forge's although there is apt
# MNDIAG_CONDA_PREFIX  where they are installed (build-conda-env in the checkout)

mndiag_root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
export CMAKE_GENERATOR=Ninja # For new build folders only.

# shellcheck disable=SC2034 # The caller reads `build`.
if [[ -z ${MNDIAG_CONDA:-} ]] && command -v apt-get >/dev/null; then
    conda_prefix=''
    build=$mndiag_root/build
else
    conda_prefix=$(realpath -m "${MNDIAG_CONDA_PREFIX:-$mndiag_root/build-conda-env}")
    build=$mndiag_root/build-conda
    export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix PKG_CONFIG_LIBDIR=$conda_prefix/lib/pkgconfig
    export CC=$conda_prefix/bin/gcc CXX=$conda_prefix/bin/g++ OMPI_CC=$conda_prefix/bin/gcc
    unset LIBRARY_PATH CPATH PKG_CONFIG_PATH # A site's modules name other builds of the same libraries.
fi
