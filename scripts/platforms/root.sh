# shellcheck shell=bash
# Root file systems of Debian's releases, in build-platforms, each with a copy of the checkout in /srv/mndiag.
# They are kept, so that a second run builds only what changed. Delete one to start afresh.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# use_root NAME SUITE PREPARE: sets `system` to that root. If it is new, the command PREPARE completes it.
use_root() {
    ((EUID == 0)) || { echo "${0##*/}: root is needed, to make namespaces" >&2 && exit 1; }
    umask 022
    "$checkout/scripts/setup" --with mmdebstrap git rsync
    system=$checkout/build-platforms/$1
    if [[ ! -e $system/srv/mndiag ]]; then
        rm -rf --one-file-system "$system"
        mkdir -p "$system"
        mmdebstrap --quiet --variant=apt --include=ca-certificates,mount "$2" "$system" "$(debian_mirror)"
        "$3"
        mkdir "$system/srv/mndiag"
    fi
    rm -rf "$system/srv/incoming"
    git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        rsync --links --perms --ignore-missing-args --from0 --files-from - "$checkout" "$system/srv/incoming"
    # By content, so that exactly the files that changed are newer than what was built from them.
    rsync --recursive --links --perms --checksum --delete --exclude '/build*' "$system/srv/"{incoming/,mndiag}
}

# in_root [NAME=VALUE...] COMMAND...: runs it as root in /srv/mndiag, with this machine's network and certificates.
# Unlike chroot, pivot_root also holds for the namespaces that the tests enter. The processes end with the command.
# It sees the folder $hidden, if that is set, as empty.
in_root() {
    cp --dereference --parents /etc/{hosts,resolv.conf,ssl/certs/ca-certificates.crt} "$system"
    # shellcheck disable=SC2016 # The inner shell expands them.
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$0" "$0"
        cd "$0"
        mount -t proc proc proc
        mount --rbind /sys sys
        mount --rbind /dev dev
        pivot_root . mnt
        hash -r
        umount --lazy /mnt
        [[ -z $1 ]] || mount -t tmpfs none "$1"
        cd /srv/mndiag 2>/dev/null || cd /
        env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "${@:2}"
        exit # As the first process, this shell must stay to reap orphans.' "$system" "${hidden:-}" "$@"
}

install_in_root() {
    in_root apt-get update -qq
    in_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}
