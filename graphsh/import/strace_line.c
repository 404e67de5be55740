#include "graphsh/import/strace_line.h"

static bool is_in_call_name(char letter)
{
    return g_ascii_islower(letter) || g_ascii_isdigit(letter) || letter == '_';
}

/* Returns where the rest of the line begins. */
static const char *parse_thread(const char *line, StraceHeading *heading)
{
    const char *mark = strstr(line, "[pid "), *call = strchr(line, '(');
    const char *quote = strchr(line, '"');
    bool is_bracketed = mark && !(call && quote && call < quote && quote < mark);
    const char *at = is_bracketed ? skip_blanks(mark + strlen("[pid ")) : line;
    uint32_t tid;
    if (!take_id(&at, &tid))
        return line;
    const char *close = *at == '<' ? strchr(at, '>') : NULL;
    if (close) {
        heading->command = span_between(at + 1, close);
        at = close + 1;
    }
    if (is_bracketed ? *at != ']' : !is_blank(*at))
        return line;
    heading->tid = tid;
    return at;
}

static bool parse_call(const char *line, StraceHeading *heading)
{
    for (const char *at = line; *at; at++) {
        const char *start = at;
        bool is_resumed = take_text(&start, "<... ");
        if (!is_resumed && !g_ascii_islower(*at) && *at != '_')
            continue;
        at = start;
        while (is_in_call_name(*at))
            at++;
        heading->call = span_between(start, at);
        if (is_resumed ? strncmp(at, " resumed>", strlen(" resumed>")) == 0 : *at == '(')
            return true;
        at--;
    }
    return false;
}

bool strace_parse_heading(const char *line, StraceHeading *heading)
{
    *heading = (StraceHeading){.command = NO_SPAN, .call = NO_SPAN};
    line = parse_thread(line, heading);
    if (g_str_has_suffix(line, " +++") &&
        (strstr(line, "+++ exited") || strstr(line, "+++ killed")))
        heading->kind = STRACE_EXIT;
    else if (g_str_has_suffix(line, " ---") &&
             (strstr(line, "--- SIG") || strstr(line, "--- stopped")))
        heading->kind = STRACE_SIGNAL;
    else
        return parse_call(line, heading);
    return true;
}

const char *strace_result(const char *line)
{
    const char *result = NULL;
    for (const char *close = line; (close = strchr(close, ')'));) {
        const char *at = skip_blanks(++close);
        if (at > close && take_text(&at, "= "))
            result = at;
    }
    return result;
}

int strace_unclosed(const char *line)
{
    int count = 0;
    for (; *line; line++)
        count += (*line == '(') - (*line == ')');
    return count;
}

bool strace_parse_frame(const char *text, StraceFrame *frame)
{
    *frame = (StraceFrame){.file = NO_SPAN};
    const char *close = g_strrstr(text, ") [0x");
    if (!close)
        return false;
    /* A name's own parentheses balance, and a path may have some too. */
    const char *open = span_last_group(span_between(text, close + 1));
    const char *at = close + strlen(") [0x");
    if (!open || !take_hex(&at, &frame->place) || !take_text(&at, "]"))
        return false;
    frame->module = span_between(text, open);
    frame->name = span_between(open + 1, close);
    span_drop_offset(&frame->name, &frame->offset);

    /* With -kk a source line follows. */
    at = skip_blanks(at);
    take_text(&at, "at ");
    Span file = span_of(at);
    if (span_drop_id(&file, ':', &frame->line))
        frame->file = file;
    return true;
}
