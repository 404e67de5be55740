#include "graphsh/import/formats.h"

#include "common/fail.h"

enum {
    MAX_BYTES_BEFORE_STACKS = 64 << 20,
    CONVINCING_FOLDED_LINES = 1000,
};

static const Importer *const importers[] = {
    &gdb_importer,    &eu_stack_importer, &perf_importer,  &strace_importer,
    &jstack_importer, &folded_importer,   &pprof_importer,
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

/* The first line that a format claims decides. Any program may print what looks like a folded
 * stack, so those count only where nothing else is found. */
static const Importer *format_of_text(Stream *stream, GError **error)
{
    g_auto(Lines) lines = lines_open(stream);
    lines.keeps_all = true;
    uint64_t counts[FOLDED_STACK + 1] = {0};
    while (lines_next(&lines, error)) {
        const char *line = skip_blanks(lines.text->str);
        const Importer *importer = *line ? claimant(lines.text->str) : NULL;
        if (importer)
            return importer;
        if (*line)
            counts[folded_likeness(line)]++;
        if (counts[FOLDED_STACK] >= CONVINCING_FOLDED_LINES + counts[FOLDED_NOT])
            break;
        if (lines.next > MAX_BYTES_BEFORE_STACKS) {
            fail(error, "no stack is in its first %d MiB; name its format with --format",
                 MAX_BYTES_BEFORE_STACKS >> 20);
            break;
        }
    }
    bool is_folded = counts[FOLDED_STACK] > 0 || counts[FOLDED_ONE_FRAME] > counts[FOLDED_NOT];
    return is_folded && !*error ? &folded_importer : NULL;
}

const Importer *format_of(Stream *stream, GError **error)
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
    const Importer *importer = format_of_text(stream, &failure);
    if (failure) {
        g_propagate_error(error, failure);
    } else if (!importer) {
        g_autofree char *formats = list_formats();
        fail(error, "it is not a Heddle trace, and has no stacks in the format of %s", formats);
    }
    return importer;
}
