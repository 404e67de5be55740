#include "graphsh/model/pattern.h"

#include "collector/trace/fail.h"

#include <string.h>

/* A part that is NULL matches anything. */
struct Pattern {
    GPatternSpec *name, *thread, *sequence, *module;
    InvocationId only; /* the sequence number, if it has no wildcard; else NO_ID */
    GRegex *regex;
};

static GPatternSpec *glob_new(const char *text)
{
    return text[strspn(text, "*")] == '\0' ? NULL : g_pattern_spec_new(text);
}

static bool glob_matches(GPatternSpec *glob, const char *text)
{
    return !glob || g_pattern_spec_match_string(glob, text);
}

static bool glob_matches_number(GPatternSpec *glob, uint32_t number)
{
    if (!glob)
        return true;
    char digits[sizeof "4294967295"];
    g_snprintf(digits, sizeof digits, "%u", number);
    return glob_matches(glob, digits);
}

static void parse_numbers(Pattern *pattern, char *numbers)
{
    char *dash = strchr(numbers, '-');
    if (dash) {
        *dash = '\0';
        pattern->sequence = glob_new(dash + 1);
        guint64 only;
        if (g_ascii_string_to_unsigned(dash + 1, 10, 0, NO_ID - 1, &only, NULL))
            pattern->only = (InvocationId)only;
    }
    pattern->thread = glob_new(numbers);
}

static void parse_globs(Pattern *pattern, const char *text)
{
    g_autofree char *name = g_strdup(text);
    char *at = strrchr(name, '@');
    if (at) {
        *at = '\0';
        pattern->module = glob_new(at + 1);
    }
    /* An apostrophe may also be part of a name, as in Rust's lifetimes. */
    char *mark = g_strrstr(name, "'t");
    if (mark && mark[2 + strspn(mark + 2, "0123456789*?-")] == '\0') {
        *mark = '\0';
        parse_numbers(pattern, mark + 2);
    }
    pattern->name = glob_new(name);
}

static bool parse_regex(Pattern *pattern, const char *text, GError **error)
{
    /* Compiled first as typed, so that a complaint is about the user's own text. */
    g_autofree char *body = g_strndup(text + 1, strlen(text) - 2);
    g_autoptr(GRegex) as_typed = g_regex_new(body, 0, 0, error);
    if (!as_typed)
        return false;
    g_autofree char *whole = g_strdup_printf("(?:%s)\\z", body);
    pattern->regex = g_regex_new(whole, G_REGEX_ANCHORED | G_REGEX_DOTALL, 0, error);
    return pattern->regex != NULL;
}

static bool parse(Pattern *pattern, const char *text, GError **error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return fail(error, "the pattern %s is not UTF-8 text", text);
    if (text[0] == '\0')
        return fail(error, "the pattern is empty; * matches everything");
    if (text[0] != '/') {
        parse_globs(pattern, text);
        return true;
    }
    if (text[1] == '\0' || !g_str_has_suffix(text, "/"))
        return fail(error, "%s lacks its closing /; put a pattern with spaces in double quotes",
                    text);
    return parse_regex(pattern, text, error);
}

Pattern *pattern_parse(const char *text, GError **error)
{
    g_autoptr(Pattern) pattern = g_new0(Pattern, 1);
    pattern->only = NO_ID;
    return parse(pattern, text, error) ? g_steal_pointer(&pattern) : NULL;
}

void pattern_free(Pattern *pattern)
{
    if (!pattern)
        return;
    g_clear_pointer(&pattern->name, g_pattern_spec_free);
    g_clear_pointer(&pattern->thread, g_pattern_spec_free);
    g_clear_pointer(&pattern->sequence, g_pattern_spec_free);
    g_clear_pointer(&pattern->module, g_pattern_spec_free);
    g_clear_pointer(&pattern->regex, g_regex_unref);
    g_free(pattern);
}

/* False only if no label that begins with this name can match. */
static bool regex_may_match(const GRegex *regex, const char *name)
{
    g_autofree char *start = g_strconcat(name, "'t", NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) undecided = NULL;
    return g_regex_match_full(regex, start, -1, 0, G_REGEX_MATCH_PARTIAL_HARD, &match,
                              &undecided) ||
           undecided || g_match_info_is_partial_match(match);
}

static bool function_matches(const Pattern *pattern, const TreeFunction *function)
{
    const char *name = function->name;
    if (pattern->regex)
        return regex_may_match(pattern->regex, name);
    return glob_matches(pattern->module, function->module) &&
           (glob_matches(pattern->name, name) ||
            (g_str_has_prefix(name, "::") && glob_matches(pattern->name, name + 2)));
}

static Bitset *matching_sites(const Pattern *pattern, const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    g_autoptr(Bitset) functions = bitset_new(summary->functions);
    for (TreeFunctionId id = 0; id < summary->functions; id++)
        if (function_matches(pattern, tree_function(tree, id)))
            bitset_add(functions, id);
    Bitset *sites = bitset_new(summary->sites);
    for (TreeSiteId id = 0; id < summary->sites; id++)
        if (bitset_has(functions, tree_site(tree, id)->function))
            bitset_add(sites, id);
    return sites;
}

static Bitset *matching_threads(const Pattern *pattern, const CallTree *tree)
{
    Bitset *threads = bitset_new(tree_summary(tree)->threads);
    for (TreeThreadId id = 0; id < threads->size; id++)
        if (glob_matches_number(pattern->thread, tree_thread(tree, id)->number))
            bitset_add(threads, id);
    return threads;
}

static bool keep_matching_labels(const GRegex *regex, const CallTree *tree, Bitset *selection,
                                 GError **error)
{
    g_autoptr(GString) label = g_string_new(NULL);
    BITSET_FOR_EACH(id, selection) {
        GError *failure = NULL;
        tree_append_label(tree, id, g_string_truncate(label, 0));
        if (!g_regex_match_full(regex, label->str, (gssize)label->len, 0, 0, NULL, &failure))
            bitset_remove(selection, id);
        if (failure) {
            g_propagate_error(error, failure);
            return false;
        }
    }
    return true;
}

Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Bitset) sites = matching_sites(pattern, tree);
    g_autoptr(Bitset) threads = matching_threads(pattern, tree);
    g_autoptr(Bitset) selection = bitset_new(graph->members->size);
    InvocationId first = pattern->only == NO_ID ? 0 : pattern->only;
    for (InvocationId id = bitset_next(graph->members, first); id != NO_ID && id <= pattern->only;
         id = bitset_next(graph->members, id + 1)) {
        if (bitset_has(sites, tree_site_of(tree, id)) &&
            bitset_has(threads, tree_thread_of(tree, id)) &&
            glob_matches_number(pattern->sequence, id))
            bitset_add(selection, id);
    }
    if (pattern->regex && !keep_matching_labels(pattern->regex, tree, selection, error))
        return NULL;
    return g_steal_pointer(&selection);
}
