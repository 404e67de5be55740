#!/bin/sh
# usage: pair.sh SAMPLES REFERENCE_FILE [ORB OPTION...]
# Starts the server, has the client make one request (or $REQUESTS), and ends the server.
set -eu

samples=$1
reference=$2
shift 2

rm -f "$reference"
"$samples/hello-server" "$reference" "$@" &
server=$!
# By a signal, as asking it to quit would be one more request.
trap 'kill $server; rm -f "$reference"' EXIT
trap 'exit 130' INT TERM
until [ -e "$reference" ]; do
    kill -0 $server
    sleep 0.1
done
"$samples/hello-client" "$reference" "${REQUESTS:-1}"
