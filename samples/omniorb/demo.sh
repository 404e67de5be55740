#!/bin/sh
# usage: demo.sh BUILD [FOLDER]
# Records the omniORB pair in one trace, and draws both sides of a say_hello request.
set -eu

build=$1
out=${2:-$build/demo}
mkdir -p "$out"

# The servant takes no lock and touches no socket, so only --at can show it.
REQUESTS=20 "$build/bin/heddle" record -o "$out/hello.heddle" --at Hello_Impl::say_hello -- \
    "$(dirname "$0")/pair.sh" "$build/samples" "$out/hello.ior"
"$build/bin/graphsh" "$out/hello.heddle" -e "explain \"$out/say_hello.svg\""

echo "The request is drawn in $out/say_hello.svg"
echo "To explore its trace: $build/bin/graphsh $out/hello.heddle"
