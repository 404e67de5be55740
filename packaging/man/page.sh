#!/bin/sh
# usage: page.sh FRAME BIN VERSION
# Prints a man page. FRAME is Markdown in which these lines stand for text that is kept elsewhere:
#   @doc FILE              a page of the manual, less its title
#   @help PROGRAM [WORD]   what BIN/PROGRAM [WORD] --help prints
#   @commands PROGRAM      the same for each command that the program's own help lists
set -eu

frame=$1
bin=$2
version=$3
here=$(dirname "$0")
page=$(basename "$frame" .md)

help() {
    program=$1
    shift
    text=$(LC_ALL=C "$bin/$program" "$@" --help)
    printf '%s\n' "$text" | awk -f "$here/help.awk"
}

expand() {
    while IFS= read -r line; do
        # shellcheck disable=SC2086 # the words are the arguments
        case $line in
        "@doc "*) awk -f "$here/doc.awk" "${line#* }" ;;
        "@help "*) help ${line#* } ;;
        "@commands "*)
            for command in $("$bin/${line#* }" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p'); do
                printf '\n## %s %s\n\n' "${line#* }" "$command"
                help "${line#* }" "$command"
            done
            ;;
        *) printf '%s\n' "$line" ;;
        esac
    done
}

markdown=$(
    expand <"$frame"
    printf '\nPages named *NAME.md* are those of the manual, in *share/doc/heddle/doc* under the'
    printf ' prefix that Heddle is installed in, such as */usr* or */usr/local*.\n'
)
roff=$(printf '%s\n' "$markdown" | lowdown -tman --out-no-smarty --parse-no-metadata \
    --parse-no-autolink --parse-no-intraemph --parse-no-super --parse-no-strike --nroff-nolinks)

printf '.\\" -*- coding: UTF-8 -*-\n'
printf '.TH %s %s "" "Heddle %s" "Heddle Manual"\n.nr HY 0\n.nh\n.ad l\n' \
    "$(echo "${page%.*}" | tr '[:lower:]' '[:upper:]')" "${page##*.}" "$version"
# lowdown sets code in a font that terminals lack, and moves the pen where a list needs only .TP.
printf '%s\n' "$roff" | sed -z -E -e 's/\\fC/\\fB/g; s/\\f\[CB\]/\\fB/g' \
    -e 's/\n\.EX\n/\n.RS 4&/g; s/\n\.EE\n/&.RE\n/g' \
    -e 's/\.LP\n([^\n]*)\n\.if n \\\n[^\n]*\n\.if t \\\n[^\n]*\n\.IP "" 5n\n/.TP\n\1\n/g'
