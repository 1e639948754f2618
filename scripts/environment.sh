# shellcheck shell=bash
# Chooses between the system's packages and conda-forge's, and sets `build` to the build folder of that choice.
# To build by hand with conda-forge's, after scripts/setup:
#
#   source scripts/environment.sh && cmake -S . -B "$build" && cmake --build "$build"
#
# MNDIAG_CONDA         1 to use conda-forge's although there is apt
# MNDIAG_CONDA_PREFIX  where they are installed (build-conda-env in the checkout); CUDA goes beside it, with -cuda added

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
    # The libraries need this folder's libstdc++, which is newer than the compiler's own, and the system's NCCL may
    # need the system's glibc.
    export LDFLAGS="-L$conda_prefix/lib -Wl,--allow-shlib-undefined"
    # Apart, because mpirun puts its own folder of libraries ahead of the LD_LIBRARY_PATH that chooses a CUDA or NCCL.
    cuda_prefix=$conda_prefix-cuda
    [[ ! -x $cuda_prefix/bin/nvcc ]] || export CUDACXX=$cuda_prefix/bin/nvcc NCCL_HOME=$cuda_prefix
    unset LIBRARY_PATH CPATH PKG_CONFIG_PATH # A site's modules name other builds of the same libraries.
fi
