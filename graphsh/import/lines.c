#include "graphsh/import/lines.h"

#include "common/fail.h"

#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* in text pasted from a web page */
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum { MAX_LINE_BYTES = 16 << 20, MAX_DEFERRED_BYTES = 16 << 20 };

typedef struct {
    uint64_t number;
    uint32_t source;
    char text[];
} QueuedLine;

Lines lines_open(Stream *stream)
{
    return (Lines){.stream = stream,
                   .text = g_string_new(NULL),
                   .entry = {.source = g_string_new(NULL)},
                   .partial = g_string_new(NULL),
                   .sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void lines_close(Lines *lines)
{
    g_string_free(lines->text, true);
    g_string_free(lines->entry.source, true);
    g_string_free(lines->partial, true);
    g_hash_table_unref(lines->sources);
    g_queue_clear_full(&lines->ready, g_free);
    g_queue_clear_full(&lines->deferred, g_free);
}

/* Passes a sequence that sets a terminal's colours or modes. */
static bool take_style(const char **at)
{
    const char *last = *at;
    if (!take_text(&last, "\033["))
        return false;
    last += strspn(last, "0123456789;?");
    if (!*last || !strchr("mKhl", *last))
        return false;
    *at = last + 1;
    return true;
}

/* The JVM writes a character beyond U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(GString *text)
{
    enum { PAIR_BYTES = 6 };
    char *to = text->str;
    for (const char *from = to, *end = to + text->len; from < end;) {
        const uint8_t *bytes = (const uint8_t *)from;
        if (end - from >= PAIR_BYTES && bytes[0] == 0xed && bytes[1] >> 4 == 0xa &&
            bytes[3] == 0xed && bytes[4] >> 4 == 0xb) {
            gunichar high = (bytes[1] & 0xfU) << 6 | (bytes[2] & 0x3fU);
            gunichar low = (bytes[4] & 0xfU) << 6 | (bytes[5] & 0x3fU);
            to += g_unichar_to_utf8(0x10000 + (high << 10 | low), to);
            from += PAIR_BYTES;
        } else {
            *to++ = *from++;
        }
    }
    g_string_truncate(text, (gsize)(to - text->str));
}

static void clean(GString *text)
{
    if (!g_utf8_validate_len(text->str, text->len, NULL)) {
        join_surrogates(text);
        g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
        g_string_assign(text, valid);
    }
    char *to = text->str;
    for (const char *from = to; *from;) {
        bool is_plain = g_ascii_isprint(*from);
        if (!is_plain && take_text(&from, NO_BREAK_SPACE))
            *to++ = ' ';
        else if (is_plain || (!take_text(&from, BYTE_ORDER_MARK) && !take_style(&from)))
            *to++ = *from++;
    }
    g_string_truncate(text, (gsize)(to - text->str));
}

/* The first line break from `at` on, or the end. Notes whether clean() is needed. */
static size_t find_break(Span held, size_t at, bool *is_plain)
{
    for (; at < held.length; at++) {
        for (uint64_t word; held.length - at > sizeof word; at += sizeof word) {
            memcpy(&word, held.start + at, sizeof word);
            word = GUINT64_FROM_LE(word);
            uint64_t unprintable = ((word - EACH_BYTE(' ')) | word) & EACH_BYTE(0x80);
            if (unprintable) {
                at += (size_t)__builtin_ctzll(unprintable) / 8;
                break;
            }
        }
        char letter = held.start[at];
        if (letter == '\n' || letter == '\r')
            break;
        if (letter != '\t' && !g_ascii_isprint(letter))
            *is_plain = false;
    }
    return at;
}

static bool fail_for_length(const Lines *lines, GError **error)
{
    return fail(error, "line %" PRIu64 " is longer than the limit of %d MiB", lines->lines_read + 1,
                MAX_LINE_BYTES >> 20);
}

/* Puts the file's next line in `text`. */
static bool read_line(Lines *lines, GError **error)
{
    bool is_plain = true;
    Span held;
    size_t skipped = lines->entry.bytes_to_skip, stop = lines->next + skipped;
    lines->entry.bytes_to_skip = 0;
    for (;;) {
        held = stream_held(lines->stream);
        stop = find_break(held, stop, &is_plain);
        if (stop - lines->next + lines->partial->len > MAX_LINE_BYTES)
            return fail_for_length(lines, error);
        /* The byte after the break tells CR from CRLF. */
        if (stop + 1 < held.length || stream_has_ended(lines->stream))
            break;
        size_t used = lines->keeps_all ? 0 : lines->next;
        if (!stream_read(lines->stream, used, error))
            return false;
        lines->next -= used;
        stop -= used;
    }
    if (lines->next + skipped >= held.length)
        return false;

    span_assign(lines->text, span_between(held.start + lines->next + skipped, held.start + stop));
    if (!is_plain)
        clean(lines->text);
    bool is_crlf = stop + 1 < held.length && memcmp(held.start + stop, "\r\n", 2) == 0;
    lines->next = MIN(stop + 1 + is_crlf, held.length);
    lines->number = ++lines->lines_read;
    return true;
}

static uint32_t source_number(Lines *lines)
{
    const char *name = lines->entry.source->str;
    if (!*name)
        return 0;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(lines->sources, name));
    if (number == 0) {
        number = g_hash_table_size(lines->sources) + 1;
        g_hash_table_insert(lines->sources, g_strdup(name), GUINT_TO_POINTER(number));
    }
    return number;
}

/* Queues each line of the message in `text`. */
static void queue_message(Lines *lines, GQueue *queue, uint32_t source)
{
    clean(lines->text);
    for (const char *at = lines->text->str; *at;) {
        size_t length = strcspn(at, "\r\n"), size = sizeof(QueuedLine) + length + 1;
        QueuedLine *line = g_malloc0(size);
        line->number = lines->number;
        line->source = source;
        memcpy(line->text, at, length);
        g_queue_push_tail(queue, line);
        lines->deferred_bytes += queue == &lines->deferred ? size + sizeof(GList) : 0;
        at += length + strspn(at + length, "\r\n");
    }
}

/* The source that was interrupted comes first. The latest comes last, as the next line may go on
 * with its message. */
static uint32_t rank(const Lines *lines, const QueuedLine *line)
{
    if (line->source == lines->source)
        return 0;
    return line->source == lines->latest_source ? UINT32_MAX : line->source;
}

static int compare_sources(const void *left, const void *right, void *lines)
{
    uint32_t a = rank(lines, left), b = rank(lines, right);
    return (a > b) - (a < b);
}

/* The sort is stable, so each source's lines keep their order. */
static void release_deferred(Lines *lines)
{
    g_queue_sort(&lines->deferred, compare_sources, lines);
    lines->ready = lines->deferred;
    g_queue_init(&lines->deferred);
    lines->deferred_bytes = 0;
}

/* Takes a log's wrapping off `text`. False if that leaves no line for now. */
static bool unwrap(Lines *lines)
{
    LogEntry *entry = &lines->entry;
    if (lines->deferred.length + lines->partial->len == 0 &&
        !log_entry_may_be(entry, lines->text->str)) {
        lines->source = 0;
        return true;
    }
    if (!log_entry_read(entry, lines->text))
        return false;
    if (entry->is_partial) {
        g_string_append(lines->partial, lines->text->str);
        return false;
    }
    if (lines->partial->len > 0) {
        g_string_prepend(lines->text, lines->partial->str);
        g_string_truncate(lines->partial, 0);
    }
    uint32_t source = source_number(lines);
    /* Once a second source appears, all lines are deferred. None is moved past one without a
     * source, so a file that is no log keeps its order, whatever its program prints. */
    bool is_interleaved = source != 0 && lines->source != 0 && source != lines->source;
    if (source != 0 && (is_interleaved || lines->deferred.length > 0)) {
        lines->latest_source = source;
        queue_message(lines, &lines->deferred, source);
        return false;
    }
    if (lines->deferred.length == 0 && !entry->has_breaks) {
        lines->source = source;
        return true;
    }
    if (lines->text->len > 0) {
        release_deferred(lines);
        queue_message(lines, &lines->ready, source);
    }
    return false;
}

static bool next_message_line(Lines *lines, GError **error)
{
    while (lines->ready.length == 0) {
        bool has_room = lines->deferred_bytes <= MAX_DEFERRED_BYTES;
        if (has_room && read_line(lines, error)) {
            if (unwrap(lines))
                return true;
            continue;
        }
        if (*error || lines->deferred.length + lines->partial->len == 0)
            return false;
        release_deferred(lines);
        if (has_room) {
            /* The file has ended, perhaps within a line that the log had split. */
            g_string_assign(lines->text, lines->partial->str);
            g_string_truncate(lines->partial, 0);
            queue_message(lines, &lines->ready, 0);
        }
    }
    g_autofree QueuedLine *line = g_queue_pop_head(&lines->ready);
    g_string_assign(lines->text, line->text);
    lines->number = line->number;
    lines->source = line->source;
    return true;
}

bool lines_next(Lines *lines, GError **error)
{
    if (!next_message_line(lines, error))
        return false;
    GString *text = lines->text;
    RegexMatch match;
    if (lines->own_prefix && regex_match(lines->own_prefix, text->str, &match))
        g_string_erase(text, 0, (gssize)match.groups[0].length);
    while (text->len > 0 && g_ascii_isspace(text->str[text->len - 1]))
        text->str[--text->len] = '\0';
    return true;
}
