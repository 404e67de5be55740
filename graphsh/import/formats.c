#include "graphsh/import/formats.h"

#include "common/fail.h"
#include "graphsh/import/own_prefix.h"
#include "graphsh/import/unread_formats.h"

#include <inttypes.h>

enum {
    MAX_BYTES_BEFORE_STACKS = 64 << 20,
    CONVINCING_FOLDED_LINES = 1000,
    MAX_LINES_FOR_UNREAD_FORMATS = 10000,
};

static const Importer *const importers[] = {
    &gdb_importer,       &lldb_importer,      &eu_stack_importer, &coredumpctl_importer,
    &sanitizer_importer, &perf_importer,      &bpftrace_importer, &strace_importer,
    &jstack_importer,    &jcmd_json_importer, &go_importer,       &folded_importer,
    &pprof_importer,
};

#define MAGIC(bytes)             \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }

/* Files that only their own tools can read. */
static const struct {
    Span magic;
    const char *advice;
} relatives[] = {
    {MAGIC("PERFILE2"), "this is perf's own data; give graphsh what `perf script` prints of it"},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"),
     "this is a gperftools profile; convert it with `pprof -proto PROGRAM FILE`"},
    {MAGIC("\177ELF"), "this is a program or core file, not a trace; give graphsh what "
                       "`heddle record`, eu-stack or gdb makes of it"},
};

static char *list_formats(void)
{
    GString *list = g_string_new(importers[0]->name);
    for (size_t i = 1; i < G_N_ELEMENTS(importers); i++)
        g_string_append_printf(list, "%s%s", i + 1 < G_N_ELEMENTS(importers) ? ", " : " or ",
                               importers[i]->name);
    return g_string_free(list, false);
}

const Importer *format_named(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++)
        if (g_ascii_strcasecmp(name, importers[i]->name) == 0)
            return importers[i];
    g_autofree char *formats = list_formats();
    fail(error, "unknown format %s; --format takes %s", name, formats);
    return NULL;
}

static const Importer *claimant(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++)
        if (importers[i]->claims && importers[i]->claims(line))
            return importers[i];
    return NULL;
}

/* What the lines that no format claims say of a file. */
typedef struct {
    uint64_t folded[FOLDED_STACK + 1];
    const char *unread; /* the first format seen that is not read */
    uint64_t first_unread_line, unread_lines;
} LineCounts;

static void tally_line(LineCounts *counts, const char *line, uint64_t number)
{
    counts->folded[folded_likeness(line)]++;
    const char *unread = number <= MAX_LINES_FOR_UNREAD_FORMATS ? unread_format_of(line) : NULL;
    if (unread && counts->unread_lines++ == 0) {
        counts->unread = unread;
        counts->first_unread_line = number;
    }
}

static const Importer *format_of_tally(const LineCounts *counts, GError **error)
{
    const uint64_t *folded = counts->folded;
    if (folded[FOLDED_STACK] > counts->unread_lines || folded[FOLDED_PERHAPS] > folded[FOLDED_NOT])
        return &folded_importer;
    if (counts->unread)
        fail(error, "line %" PRIu64 " looks like %s", counts->first_unread_line, counts->unread);
    return NULL;
}

/* The first line that a format claims decides. Any program may print what looks like a folded
 * stack, so those count only where nothing else is found. */
static const Importer *format_of_text(Stream *stream, Regex *own_prefix, GError **error)
{
    g_auto(Lines) lines = lines_open(stream);
    lines.keeps_all = true;
    lines.own_prefix = own_prefix;
    LineCounts counts = {0};
    while (lines_next(&lines, error)) {
        const char *line = skip_blanks(lines.text->str);
        const Importer *importer = *line ? claimant(lines.text->str) : NULL;
        if (importer)
            return importer;
        if (*line)
            tally_line(&counts, line, lines.number);
        if (counts.folded[FOLDED_STACK] >= CONVINCING_FOLDED_LINES + counts.folded[FOLDED_NOT])
            break;
        if (lines.next > MAX_BYTES_BEFORE_STACKS) {
            fail(error, "no stack is in its first %d MiB; name its format with --format",
                 MAX_BYTES_BEFORE_STACKS >> 20);
            break;
        }
    }
    return *error ? NULL : format_of_tally(&counts, error);
}

const Importer *format_of(Stream *stream, Regex *own_prefix, GError **error)
{
    Span head = stream_held(stream);
    for (size_t i = 0; i < G_N_ELEMENTS(relatives); i++) {
        Span magic = relatives[i].magic;
        if (span_equal(magic, (Span){head.start, MIN(head.length, magic.length)})) {
            fail(error, "%s", relatives[i].advice);
            return NULL;
        }
    }
    if (pprof_begins(head))
        return &pprof_importer;
    GError *failure = NULL;
    const Importer *importer = format_of_text(stream, NULL, &failure);
    if (importer != &folded_importer)
        own_prefix->source = own_prefix_find(stream, importers, G_N_ELEMENTS(importers));
    if (own_prefix->source) {
        g_clear_error(&failure);
        importer = format_of_text(stream, own_prefix, &failure);
    }
    if (failure) {
        g_propagate_error(error, failure);
    } else if (!importer) {
        g_autofree char *formats = list_formats();
        fail(error, "it is not a Heddle trace, and has no stacks in the format of %s", formats);
    }
    return importer;
}
