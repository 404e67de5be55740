#include "graphsh/format/label.h"

#include "graphsh/format/decimal.h"
#include "trace/process_names.h"
#include <math.h>

#include "graphsh/model/names.h"

enum { KEPT_HEAD = 22, KEPT_TAIL = 44, MAX_LENGTH = KEPT_HEAD + 1 + KEPT_TAIL };

static const struct {
    const char *word, *meaning;
} MARKS[MARK_KINDS] = {
    [MARK_INLINED] = {"inlined", "compiled into its caller; known from debug information"},
    [MARK_RECOVERED] = {"recovered",
                        "left the stack by a tail call; known from the call instruction"},
    [MARK_VTABLE] = {"vtable", "has no symbol; named by its place in a class's virtual table"},
    [MARK_STRING] = {"__func__",
                     "has no symbol; named by the __func__ that it puts in its messages"},
    [MARK_TABLE] = {"table", "has no symbol; named by the word that a table pairs it with"},
    [MARK_THREAD] = {"thread", "has no symbol; named after the threads that start in it"},
    [MARK_MERGED] = {"merged", "shares its code with other functions, and may be any of them"},
    [MARK_ALIAS] = {"alias", "a name that the user gave"},
};

/* java.util.concurrent.Future.get becomes j.u.c.Future.get, as in Java's own logs. */
static char *abbreviate_package(const char *name)
{
    GString *brief = g_string_new(NULL);
    const char *rest = name;
    while (g_ascii_islower(*rest)) {
        size_t length = strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789_");
        if (rest[length] != '.')
            break;
        g_string_append_printf(brief, "%c.", *rest);
        rest += length + 1;
    }
    bool has_class = g_ascii_isupper(*rest);
    return g_string_free(has_class ? g_string_append(brief, rest) : g_string_assign(brief, name),
                         false);
}

char *label_shorten(const char *name)
{
    g_autofree char *brief = name_shorten(name);
    if (g_utf8_strlen(brief, -1) <= MAX_LENGTH)
        return g_steal_pointer(&brief);
    g_autofree char *label = abbreviate_package(brief);
    glong length = g_utf8_strlen(label, -1);
    if (length <= MAX_LENGTH)
        return g_steal_pointer(&label);
    g_autofree char *head = g_utf8_substring(label, 0, KEPT_HEAD);
    return g_strconcat(head, "…", g_utf8_offset_to_pointer(label, length - KEPT_TAIL), NULL);
}

char *label_thread(const TreeThread *thread)
{
    g_autofree char *program = *thread->program ? g_path_get_basename(thread->program) : NULL;
    const char *name = *thread->name ? thread->name : program;
    if (!name)
        return g_strdup_printf("t%u", thread->number);
    g_autofree char *brief = label_shorten(name);
    return g_strdup_printf("t%u %s", thread->number, brief);
}

const char *label_process(const CallTree *tree, const TreeThread *thread)
{
    const Trace *trace = thread->trace;
    const char *name =
        trace ? trace_process_name(trace, trace_thread(trace, thread->trace_thread)->process) : "";
    for (TreeThreadId id = 0; !trace && !*name && id < tree_summary(tree)->threads; id++) {
        const TreeThread *first = tree_thread(tree, id);
        if (!first->trace && first->tid == thread->pid)
            name = first->name;
    }
    return *name ? name : "process";
}

/* To three figures. Each of `units`, which end with NULL, is a thousand of the one before. */
static GString *append_scaled(GString *text, uint64_t amount, const char *const *units)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    /* The product is exact in a long double, so this rounds as printf does. */
    const long double steps = (long double)value * (decimals == 2 ? 100 : decimals == 1 ? 10 : 1);
    text_append_decimal(text, (uint64_t)llrintl(steps), decimals);
    return g_string_append(g_string_append_c(text, ' '), units[unit]);
}

GString *label_append_duration(GString *text, uint64_t ns)
{
    return append_scaled(text, ns, (const char *const[]){"ns", "µs", "ms", "s", NULL});
}

char *label_duration(uint64_t ns)
{
    return g_string_free(label_append_duration(g_string_new(NULL), ns), false);
}

char *label_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", NULL};
    return g_string_free(append_scaled(g_string_new(NULL), bytes, units), false);
}

NameParts label_split(const char *name)
{
    const char *separator = strstr(name, "::") ? "::" : ".";
    const char *last = name_last_separator(name, separator);
    if (last == name)
        return (NameParts){NULL, g_strdup(name)};
    return (NameParts){g_strndup(name, (gsize)(last - name)), g_strdup(last + strlen(separator))};
}

void name_parts_clear(NameParts *parts)
{
    g_free(parts->scope);
    g_free(parts->method);
}

static void append_hint(GString *text, Hint hint, glong max_length)
{
    static const char *const words[][2] = {
        [HINT_NAME] = {"has code of ", ""},  [HINT_TABLE] = {"listed as “", "”"},
        [HINT_STRING] = {"“", "”"},          [HINT_CALLS] = {"calls ", ""},
        [HINT_REACHES] = {"may reach ", ""}, [HINT_OPERATION] = {"serves ", ""},
    };
    const bool is_list = hint.kind == HINT_CALLS || hint.kind == HINT_REACHES;
    g_autofree char *brief =
        is_list || hint.kind == HINT_NAME ? name_shorten(hint.text) : g_strdup(hint.text);
    const bool is_long = g_utf8_strlen(brief, -1) > max_length;
    char *second = is_list ? strstr(brief, ", ") : NULL;
    if (is_long && second)
        *second = '\0';
    const bool is_cut = g_utf8_strlen(brief, -1) > max_length;
    if (is_cut)
        *g_utf8_offset_to_pointer(brief, max_length - 1) = '\0';
    g_string_append_printf(text, "%s%s%s%s", words[hint.kind][0], brief, is_cut ? "…" : "",
                           words[hint.kind][1]);
}

char *label_hint(const TreeFunction *function, Hint hint)
{
    enum { MAX_HINT_LENGTH = 48 };
    if (!function_needs_hint(function))
        return NULL;
    GString *text = g_string_new(NULL);
    /* A class says more than its file. */
    if (*function->file && function->source == NAMED_BY_ADDRESS) {
        g_autofree char *file = g_path_get_basename(function->file);
        g_string_printf(text, "%s%s%s", function->file_source == FILE_BY_NEIGHBOURS ? "≈" : "",
                        file, hint.kind ? ", " : "");
    }
    if (hint.kind)
        append_hint(text, hint, MAX_HINT_LENGTH - (glong)MIN(text->len, MAX_HINT_LENGTH / 3));
    return g_string_free(text, text->len == 0);
}

void label_append_origin(GString *tooltip, const TreeFunction *function, const TreeSite *site)
{
    static const char *const origins[] = {
        [NAMED_BY_ADDRESS] = "no symbol: named by its module and address",
        [NAMED_BY_VTABLE] = "no symbol: named by its place in a virtual table",
        [NAMED_BY_MERGED] = "merged: one of several functions with this code",
        [NAMED_BY_STRING] = "no symbol: named by the __func__ in its messages",
        [NAMED_BY_TABLE] = "no symbol: named by the word that a table pairs it with",
        [NAMED_BY_RUNTIME] = "named by its language's runtime",
        [NAMED_BY_THREAD] = "no symbol: named after the threads that start in it",
    };
    static const char *const file_origins[] = {
        [FILE_BY_DEBUG_INFO] = "",
        [FILE_BY_STRING] = ", by its __FILE__",
        [FILE_BY_NEIGHBOURS] = ", by its neighbours' __FILE__",
    };
    if (function->name != function->original)
        g_string_append_printf(tooltip, "\nalias of %s", function->original);
    if (origins[function->source])
        g_string_append_printf(tooltip, "\n%s", origins[function->source]);
    if (function->hint.kind)
        append_hint(g_string_append(tooltip, "\nhint: "), function->hint, G_MAXLONG);
    if (*function->file)
        g_string_append_printf(tooltip, "\nsource: %s%s", function->file,
                               file_origins[function->file_source]);
    if (site && site->call_line)
        g_string_append_printf(tooltip, "\ncalled at %s:%u", site->call_file, site->call_line);
}

MarkCounts label_name_marks(const TreeFunction *function)
{
    bool has_alias = function->name != function->original;
    return (MarkCounts){{
        [MARK_VTABLE] = function->source == NAMED_BY_VTABLE && !has_alias,
        [MARK_STRING] = function->source == NAMED_BY_STRING && !has_alias,
        [MARK_TABLE] = function->source == NAMED_BY_TABLE && !has_alias,
        [MARK_THREAD] = function->source == NAMED_BY_THREAD && !has_alias,
        [MARK_MERGED] = function->source == NAMED_BY_MERGED && !has_alias,
        [MARK_ALIAS] = has_alias,
    }};
}

MarkCounts label_marks(const CallTree *tree, TreeSiteId id)
{
    const TreeSite *site = tree_site(tree, id);
    MarkCounts marks = label_name_marks(tree_function(tree, site->function));
    marks.of[MARK_INLINED] = (site->flags & FRAME_INLINED) != 0;
    marks.of[MARK_RECOVERED] = (site->flags & FRAME_RECOVERED) != 0;
    return marks;
}

void label_append_marks(GString *text, MarkCounts counts, uint32_t calls)
{
    for (Mark mark = 0; mark < MARK_KINDS; mark++) {
        if (counts.of[mark] == calls)
            g_string_append_printf(text, " [%s]", MARKS[mark].word);
        else if (counts.of[mark] > 0)
            g_string_append_printf(text, " [%u %s]", counts.of[mark], MARKS[mark].word);
    }
}

const char *label_mark_word(Mark mark)
{
    return MARKS[mark].word;
}

const char *label_mark_meaning(Mark mark)
{
    return MARKS[mark].meaning;
}
