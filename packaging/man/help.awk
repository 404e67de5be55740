# Turns a program's --help into Markdown: the usage, its paragraphs, and a list of its options.

function escaped(text,    done) {
    while (match(text, /[][*_<>\\]/)) {
        done = done substr(text, 1, RSTART - 1) "\\" substr(text, RSTART, 1)
        text = substr(text, RSTART + 1)
    }
    return done text
}

# GLib's help has headings, and the usage on a line of its own.
/^Usage:$/ { getline; sub(/^ */, "usage: "); sub(/OPTION\?/, "OPTION...") }
/^[A-Za-z ]*Options:$/ { next }

sub(/^usage: /, "") { printf "`%s`\n\n", $0; next }
/^       +[^- ]/ { sub(/^ */, ""); print "    " escaped($0); next }
sub(/^  +/, "") && match($0, /  +/) {
    term = substr($0, 1, RSTART - 1)
    meaning = substr($0, RSTART + RLENGTH)
    printf "\n**%s**\n:   %s\n", escaped(term), escaped(meaning)
    next
}
{ print escaped($0) }
