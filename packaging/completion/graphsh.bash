# Completion for graphsh. Options, formats and commands come from graphsh itself.
# shellcheck disable=SC2207 # these words have no spaces

_graphsh() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split choices
    _init_completion -s || return
    local program=${1/#\~\//$HOME/}
    case $prev:$cur in
    -f:*) _filedir gsh ;;
    --event:*) ;;
    -e:*) choices=$("$program" --json -e help 2>/dev/null | grep -oP '"name": ?"\K\w+') ;;
    --format:*)
        choices=$("$program" --help | sed -n '/^  --format /,/^  --event /{/^  --/d; s/,//g; s/ or / /; p}')
        ;;
    *:-*) choices=$("$program" --help | grep -oP '^  (-\w, )?\K-[-\w]+') ;;
    *) _filedir ;;
    esac
    COMPREPLY+=($(compgen -W "${choices-}" -- "$cur"))
}

complete -F _graphsh graphsh
