# Completion for heddle. Commands, options and the kinds of their values come from its --help.
# shellcheck disable=SC2207 # these words have no spaces

_heddle_offer() {
    COMPREPLY+=($(compgen -W "$*" -- "$cur"))
}

# The commands that the help lists.
_heddle_commands() {
    sed -n 's/^  \([a-z][a-z-]*\)\( [A-Z]*\)\?  .*/\1/p' <<<"$help"
}

# What the help calls the value of an option: FILE, DIR and so on. Nothing if it takes none.
_heddle_value_of() {
    [[ $1 == -* && $help =~ \ "$1"(,\ --[a-z-]+)?[\ =]([A-Z]+) ]] && echo "${BASH_REMATCH[2]}"
}

_heddle_value() {
    case $1 in
    FILE | PAGE | PATH) _filedir ;;
    NAME) _heddle_offer "$(systemctl list-units --state=running --plain --no-legend 2>/dev/null | cut -d' ' -f1)" ;;
    DIR) _filedir -d ;;
    USER) COMPREPLY=($(compgen -u -- "$cur")) ;;
    PID) _pids ;;
    HOST) _known_hosts_real -a -- "$cur" ;;
    GROUP)
        local groups="lock thread socket memory file" before=${cur%"${cur##*,}"}
        [[ $before ]] || groups+=" none"
        COMPREPLY=($(compgen -P "$before" -W "$groups" -- "${cur##*,}"))
        ;;
    esac
}

_heddle() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split help kind i operands=()
    _init_completion -s -n : || return
    local program=${1/#\~\//$HOME/}
    if ((cword == 1)); then
        help=$("$program" --help 2>/dev/null)
    else
        help=$(LC_ALL=C "$program" "${words[1]}" --help 2>/dev/null) || return
    fi

    # What follows record's options, or the -- of the others, is another program's command line.
    for ((i = 2; i < cword; i++)); do
        if [[ ${words[1]} == @(record|explain|replay|confirm) && ${words[i]} == -- ]]; then
            _heddle_program $((i + 1))
            return
        elif [[ ${words[1]} == record && ${words[i]} != -* ]]; then
            _heddle_program $i
            return
        elif [[ ${words[i]} != -* ]]; then
            operands+=("${words[i]}")
        elif _heddle_value_of "${words[i]}" >/dev/null; then
            ((i++))
        fi
    done

    if kind=$(_heddle_value_of "$prev"); then
        _heddle_value "$kind"
    elif [[ $cur == -* ]]; then
        _heddle_offer "$(grep -oE '^ +(-[a-zA-Z], )?--[a-z-]+' <<<"$help" | grep -oE -e '--.*')"
    elif ((cword == 1)); then
        _heddle_offer "$(_heddle_commands)"
    else
        case ${words[1]}:${operands[*]} in
        record:) _heddle_program "$cword" ;;
        attach:* | explain:*) _pids ;;
        ctl:) _heddle_offer "$(_heddle_commands)" ;;
        scan:) compopt -o filenames; COMPREPLY=($(compgen -c -- "$cur")); _filedir ;;
        scan:* | ctl:snapshot) _filedir ;;
        info: | symbolize: | replay: | confirm:) _filedir '@(heddle|heddle.old)' ;;
        esac
    fi
    __ltrim_colon_completions "$cur"
}

# Completes the command line that begins at words[$1]. COMP_WORDS is also split at = and :.
_heddle_program() {
    local IFS='' offset=0 passed=''
    local before="${words[*]:0:$1}"
    while ((${#passed} < ${#before})); do
        passed+=${COMP_WORDS[offset++]}
    done
    unset IFS
    _command_offset $offset
}

complete -F _heddle heddle
