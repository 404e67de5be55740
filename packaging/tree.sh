#!/bin/sh
# usage: tree.sh install ROOT SOURCE:PLACE...
#        tree.sh uninstall ROOT
# An installed tree lists the files and folders that were made for it, so that exactly those can be
# removed, by any version and wherever the tree has been moved.
set -eu
umask 022

action=$1
case $2 in
\~ | \~/*) root=$HOME${2#\~} ;; # only some shells expand PREFIX=~/x
*) root=$2 ;;
esac
root=$(realpath --canonicalize-missing -- "$root/")
shift 2
list=share/heddle/installed

# A line is a path from the root. A folder's ends in a slash, and comes before what is in it.
remove() {
    lines=$(tac "$root/$list")
    echo "$lines" | grep -v '/$' | while read -r file; do
        rm -f "$root/$file"
    done
    echo "$lines" | grep '/$' | while read -r folder; do
        folder=$(realpath --canonicalize-missing --no-symlinks "$root/$folder")
        [ ! -d "$folder" ] || rmdir --ignore-fail-on-non-empty "$folder"
    done
}

# Prints a line for each folder that it makes.
make_folder() {
    [ ! -d "$1" ] || return 0
    make_folder "$(dirname "$1")"
    mkdir "$1"
    echo "$(realpath --no-symlinks --relative-to="$root" "$1")/"
}

place() {
    made=$(make_folder "$(dirname "$root/$list")")
    printf '%s\n' ${made:+"$made"} "$list" >"$root/$list"
    for pair; do
        place=${pair##*:}
        case $place in bin/*) mode=755 ;; *) mode=644 ;; esac
        {
            make_folder "$root/${place%/*}"
            echo "$place"
        } >>"$root/$list"
        # It makes a new file, so a process that has the old shim mapped comes to no harm.
        install -T -m $mode "${pair%:*}" "$root/$place"
    done
}

if [ "$action" = install ]; then
    [ ! -e "$root/$list" ] || remove
    place "$@"
    echo "Installed Heddle in $root"
elif [ -e "$root/$list" ]; then
    remove
    echo "Removed Heddle from $root"
else
    echo "Nothing to remove: make install has put nothing in $root" >&2
fi
