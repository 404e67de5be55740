#!/bin/sh
# usage: deb.sh STAGE VERSION OUTPUT
# Makes a Debian package of the tree that make install has put in STAGE/debian/heddle.
set -eu
umask 022

stage=$1
version=$2
output=$(realpath "$3")

# The same sources give the same package. In a tarball, every file has the time of the commit.
if [ -z "${SOURCE_DATE_EPOCH:-}" ] && [ -e .git ]; then
    SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
fi
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(stat -c %Y CHANGELOG.md)}"

cp packaging/control "$stage/debian"
cd "$stage"
cat >debian/changelog <<EOF
heddle ($version) unstable; urgency=medium

  * See CHANGELOG.md.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -uR -d "@$SOURCE_DATE_EPOCH")
EOF

tree=debian/heddle
doc=$tree/usr/share/doc/heddle
rm $tree/usr/share/heddle/installed # dpkg keeps a list of its own
cp debian/changelog $doc
gzip -9n $doc/changelog $tree/usr/share/man/*/*

# The shim's dynamic symbols and unwind data, which are all that heddle reads of it, stay.
set -- $tree/usr/bin/* $tree/usr/lib/heddle/*
strip --strip-unneeded --remove-section=.comment "$@"

mkdir $tree/DEBIAN
dpkg-shlibdeps "$@"
# Since Graphviz 13, the layout that keeps given positions is in a package of its own.
# shellcheck disable=SC2016 # the field is dpkg-query's
layout=$(dpkg-query --show --showformat='${Package}' 'libgvplugin-neato-layout[0-9]*' 2>/dev/null || true)
dpkg-gencontrol -P$tree -Vgraphviz:Depends="$layout"
(cd $tree && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build $tree "$output"
