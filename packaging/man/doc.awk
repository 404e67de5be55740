# Fits a page of the manual to a terminal: its sections become a man page's, a link names the page
# that it leads to, and a table, which could be of any width, becomes a list.

function without_links(text,    done, link, label, target) {
    while (match(text, /\[[^][]+\]\([^() ]+\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        label = substr(link, 1, index(link, "](") - 1)
        target = substr(link, length(label) + 3)
        sub(/#.*/, "", target)
        if (target != "" && FILENAME ~ /reference\// && !sub(/^\.\.\//, "", target))
            target = "reference/" target
        done = done substr(text, 1, RSTART - 1) label (target ~ /\.md$/ ? " (*" target "*)" : "")
        text = substr(text, RSTART + RLENGTH)
    }
    return done text
}

function cells_of(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(row, cells, / *\| */) - 2
    for (i = 1; i <= count; i++) {
        cells[i] = cells[i + 1]
        gsub(/\001/, "|", cells[i])
    }
    return count
}

# Past two columns, a cell needs its heading. So does a bare number.
function print_row(row,    cells, count, i, text) {
    count = cells_of(row, cells)
    for (i = 2; i <= count; i++)
        if (cells[i] != "")
            text = text (text == "" ? "" : "  \n    ") (count > 2 ? headings[i] ": " : "") cells[i]
    printf "%s%s\n:   %s\n\n", cells[1] ~ /^[0-9]/ ? headings[1] ": " : "", cells[1], text
}

NR == 1 { next }
/^```/ { fenced = !fenced }
fenced || /^    / { print; next }
{ $0 = without_links($0) }
/^\|[-|: ]*$/ { next }
/^\|/ && in_table { print_row($0); next }
/^\|/ { in_table = cells_of($0, headings); next }
{ in_table = 0 }
/^## / { $0 = toupper($0) }
/^##/ { sub(/#/, "") }
{ print }
