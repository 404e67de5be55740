#!/bin/sh
# usage: packages.sh check|install PACKAGE...
# Names, or installs, those of the Debian packages that this machine lacks.
set -eu

action=$1
shift

if ! command -v dpkg-query >/dev/null; then
    [ "$action" = check ] || echo "Not a Debian system; assuming that it has the equivalents of: $*" >&2
    exit 0
fi

# shellcheck disable=SC2016 # the fields are dpkg-query's
installed=$(dpkg-query --show --showformat='${db:Status-Status}:${Package} ' "$@" 2>/dev/null || true)
# While dpkg works on another package, one that is installed passes through other states.
installed=$(echo "$installed" | sed -E 's/(triggers-[a-z]+|half-configured):/installed:/g')
for package; do
    shift
    case " $installed" in
    *" installed:$package "*) ;;
    *) set -- "$@" "$package" ;;
    esac
done
[ $# -gt 0 ] || exit 0

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if [ "$action" = check ] || ! { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }; then
    echo "Debian packages are missing. As root, run: apt-get install $*" >&2
    exit 1
fi

echo "Installing Debian packages: $*" >&2
# One unreachable third-party source fails the update, though Debian's own lists may be fine.
as_root apt-get update -qq || true

# Later releases have split these off, and nothing depends on them: Graphviz's layout that keeps
# given positions, and LLVM's unwinder.
for split in libgraphviz-dev:libgvplugin-neato-layout libc++1:llvm-libunwind1; do
    case " $* " in
    *" ${split%:*} "*)
        # shellcheck disable=SC2046 # a list of words
        set -- "$@" $(apt-cache pkgnames "${split#*:}")
        ;;
    esac
done

# Debian starts and enables a server as it is installed. The tests run their own copies, so offline
# mode holds back the start, and what became enabled is disabled again.
# A socket unit, such as Avahi's, would start its service on demand.
units=/etc/systemd/system
before=" $(echo "$units"/multi-user.target.wants/* "$units"/sockets.target.wants/*) "
as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"
[ -d /run/systemd/system ] || exit 0
for unit in "$units"/multi-user.target.wants/* "$units"/sockets.target.wants/*; do
    case $before in
    *" $unit "*) ;;
    *) as_root systemctl disable "${unit##*/}" ;;
    esac
done
