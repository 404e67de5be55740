#!/bin/sh
# usage: demo.sh BUILD [FOLDER [PAGE]]
# Records the omniORB pair in one trace, and draws both sides of a say_hello request.
set -eu

build=$1
out=${2:-$build/demo}
page=${3:-$out/say_hello.svg}
mkdir -p "$out"

# The servant takes no lock and touches no socket, so only --at can show it.
REQUESTS=20 "$build/bin/heddle" record -o "$out/hello.heddle" --at Hello_Impl::say_hello -- \
    "$(dirname "$0")/pair.sh" "$build/samples" "$out/hello.ior"
"$build/bin/graphsh" "$out/hello.heddle" -e "explain \"$page\""

echo "The request is drawn in $page"
echo "To explore its trace: $build/bin/graphsh $out/hello.heddle"
