# shellcheck shell=bash
# A Debian 11 root with sshd, but no compiler and no MPI, in which an ordinary user builds from conda-forge.
# shellcheck source=scripts/platforms/root.sh
source "$(dirname "${BASH_SOURCE[0]}")/root.sh"

prepare_for_conda() {
    install_in_root openssh-server iproute2 procps
    in_root useradd --create-home builder
    install "$(command -v micromamba)" "$system/usr/local/bin"
}

as_builder() {
    in_root setpriv --reuid builder --regid builder --clear-groups env HOME=/home/builder MNDIAG_CONDA=1 "$@"
}

# Leaves the product and the simulated driver in /srv/mndiag/build-conda.
build_from_conda() {
    command -v micromamba >/dev/null || { echo "${0##*/}: micromamba is needed" >&2 && exit 1; }
    use_root conda bullseye prepare_for_conda
    in_root chown -R builder: .
    as_builder scripts/setup --cuda
    as_builder scripts/setup --tests
    # shellcheck disable=SC2016 # The inner shell expands it.
    as_builder bash -ec 'source scripts/environment.sh
        cmake --preset release -B "$build" -DMNDIAG_CUDA=ON -DMNDIAG_TESTS=ON -DMNDIAG_WERROR=ON
        cmake --build "$build" --parallel "$(nproc)" --target mndiag_product mndiag_simulator'
}

# pass_on_two_hosts FOLDER PROGRAM [OPTION...]: with both back ends. The hosts see FOLDER as /mnt/build.
pass_on_two_hosts() {
    local backend
    for backend in cpu cuda; do
        in_root LAB_BUILD="$1" scripts/simulate two-h100-hosts "$2" --hostList 'node[01-02]=0-1' --backend $backend \
            -p time_to_run=2 --strict "${@:3}"
    done
}
