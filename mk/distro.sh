#!/bin/sh
# usage: distro.sh SUITE FOLDER MAKE-ARGUMENT...
# Makes targets of the checked-out commit in a minimal Debian release. FOLDER is debootstrapped
# unless it exists. It needs root.
set -eu

suite=$1
root=$(realpath -m "$2")
shift 2

if [ "$(id -u)" != 0 ]; then
    echo "Another Debian release can be entered only by root." >&2
    exit 1
fi

if [ ! -d "$root" ]; then
    echo "Debootstrapping Debian $suite in $root" >&2
    mkdir -p "$root.new"
    debootstrap --variant=minbase --include=make,ca-certificates "$suite" "$root.new" >"$root.log"
    # No server may start as it is installed.
    printf '#!/bin/sh\nexit 101\n' >"$root.new/usr/sbin/policy-rc.d"
    chmod +x "$root.new/usr/sbin/policy-rc.d"
    # The folder can be made again, so dpkg need not wait for the disk.
    echo force-unsafe-io >"$root.new/etc/dpkg/dpkg.cfg.d/unsafe-io"
    mv "$root.new" "$root"
fi

cp /etc/hosts /etc/resolv.conf "$root/etc"
cp "$(command -v micromamba)" "$root/usr/local/bin"
# A site may have its own certificate authorities in front of the package registries.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
[ -d "$root/heddle" ] || git init -q "$root/heddle"
git -C "$root/heddle" fetch -q --depth=1 "file://$PWD" HEAD
git -C "$root/heddle" reset -q --hard FETCH_HEAD

# The mounts end with the namespace. A process that is merely chrooted may make no user namespace,
# and the tests make some, so the root is pivoted.
# shellcheck disable=SC2016 # the inner shell expands them
exec unshare --mount sh -euc '
    mount --bind "$0" "$0"
    cd "$0"
    for folder in dev proc sys; do mount --rbind /$folder $folder; done
    pivot_root . mnt
    umount --lazy /mnt
    exec env -u MAKEFLAGS -u MAKELEVEL make -C /heddle "$@"' "$root" "$@"
