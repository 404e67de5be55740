#include "graphsh/import/perf_line.h"

enum {
    MAX_HEADING_WORDS = 16,
    PERIOD_WIDTH = 10,
};

static bool parse_whole(Span word, uint64_t *number)
{
    const char *at = word.start;
    return take_decimal(&at, number) && at == span_end(word);
}

static bool is_time(Span word)
{
    const char *at = word.start;
    uint64_t part;
    return take_decimal(&at, &part) && take_text(&at, ".") && take_decimal(&at, &part) &&
           take_text(&at, ":") && at == span_end(word);
}

static bool is_event(Span word)
{
    return word.length > 1 && span_end(word)[-1] == ':' && !is_time(word);
}

static bool parse_cpu(Span word, uint32_t *cpu)
{
    const char *at = word.start;
    return take_text(&at, "[") && (take_id(&at, cpu) || take_text(&at, "-01")) &&
           take_text(&at, "]") && at == span_end(word);
}

/* A thread that has exited is -1. */
static bool take_thread_id(const char **at, uint32_t *id)
{
    *id = 0;
    return take_text(at, "-1") || take_id(at, id);
}

static bool parse_ids(Span word, PerfHeading *heading)
{
    const char *at = word.start;
    uint32_t pid = 0, tid;
    if (!take_thread_id(&at, &tid))
        return false;
    if (take_text(&at, "/")) {
        pid = tid;
        if (!take_thread_id(&at, &tid))
            return false;
    }
    if (at != span_end(word))
        return false;
    heading->pid = pid;
    heading->tid = tid;
    heading->has_tid = true;
    return true;
}

/* -F +misc */
static bool is_mode(Span word)
{
    return strspn(word.start, "KUHGgMESp") == word.length;
}

/* Reads from the right, as a command may hold spaces and numbers. */
static void parse_thread(const Span *words, size_t count, PerfHeading *heading)
{
    if (count > 1 && is_mode(words[count - 1]))
        count--;
    if (count > 0 && parse_cpu(words[count - 1], &heading->cpu))
        count--;
    if (count > 0 && parse_ids(words[count - 1], heading))
        count--;
    if (count > 0)
        heading->command = span_between(words[0].start, span_end(words[count - 1]));
}

static bool parse_after_time(const char *at, PerfHeading *heading)
{
    heading->has_time = true;
    heading->rest = skip_blanks(at);
    Span word = take_word(&at);
    uint64_t number;
    if (parse_whole(word, &number)) {
        /* Without an event, a number may be the address of the sample's one frame. */
        const char *after = skip_blanks(at);
        word = take_word(&at);
        if (!is_event(word) && strspn(word.start, "0123456789abcdef") != word.length)
            return true;
        heading->has_period = true;
        heading->period = number;
        heading->rest = after;
    }
    if (is_event(word) || g_str_has_prefix(word.start, "PERF_RECORD_")) {
        span_drop_suffix(&word, ":");
        heading->event = word;
        heading->rest = skip_blanks(at);
    }
    return true;
}

/* Without a time, only the field's width tells "TID PERIOD" from "worker 2 TID". */
static bool parse_before_event(const Span *words, size_t count, PerfHeading *heading)
{
    if (count > 1 && span_end(words[count - 1]) - span_end(words[count - 2]) > PERIOD_WIDTH &&
        parse_whole(words[count - 1], &heading->period)) {
        heading->has_period = true;
        count--;
    }
    parse_thread(words, count, heading);
    return heading->has_tid || heading->has_period;
}

bool perf_parse_heading(const char *line, PerfHeading *heading)
{
    if (!strstr(line, ": ") && !g_str_has_suffix(line, ":"))
        return false;
    const PerfHeading empty = {.command = NO_SPAN, .event = NO_SPAN};
    Span words[MAX_HEADING_WORDS];
    size_t count = 0;
    for (; count < MAX_HEADING_WORDS && *line; count++) {
        words[count] = take_word(&line);
        if (is_time(words[count])) {
            *heading = empty;
            parse_thread(words, count, heading);
            return parse_after_time(line, heading);
        }
    }
    for (size_t i = 1; i < count; i++) {
        *heading = empty;
        if (is_event(words[i]) && parse_before_event(words, i, heading)) {
            heading->event = (Span){words[i].start, words[i].length - 1};
            heading->rest = skip_blanks(span_end(words[i]));
            return true;
        }
    }
    return false;
}

bool perf_parse_frame(Span line, PerfFrame *frame)
{
    const char *at = line.start;
    *frame = (PerfFrame){.module = NO_SPAN};
    if (!take_hex(&at, &frame->address) || (*at && !is_blank(*at)))
        return false;
    frame->name = span_between(skip_blanks(at), span_end(line));
    const char *open = span_last_group(frame->name);
    if (open && is_blank(open[-1])) {
        Span inside = span_between(open + 1, span_end(line) - 1);
        frame->says_inlined = span_is(inside, "inlined");
        frame->module = frame->says_inlined ? NO_SPAN : inside;
        frame->name = span_trim_end(span_between(frame->name.start, open));
    }
    span_drop_offset(&frame->name, &(uint64_t){0});
    return true;
}

Span perf_event_without_modifiers(Span event)
{
    const char *colon = memrchr(event.start, ':', event.length);
    if (!colon)
        return event;
    for (const char *at = colon + 1; at < span_end(event); at++)
        if (!strchr("ukhIGHpPSDWeb", *at))
            return event;
    return span_between(event.start, colon);
}
