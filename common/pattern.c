#include "common/pattern.h"

#include "common/fail.h"
#include "common/ids.h"

static GPatternSpec *glob_new(const char *text)
{
    return text[strspn(text, "*")] == '\0' ? NULL : g_pattern_spec_new(text);
}

static bool glob_matches(GPatternSpec *glob, const char *text)
{
    return !glob || g_pattern_spec_match_string(glob, text);
}

bool pattern_part_matches(GPatternSpec *part, uint32_t number)
{
    if (!part)
        return true;
    char digits[sizeof "4294967295"];
    g_snprintf(digits, sizeof digits, "%u", number);
    return glob_matches(part, digits);
}

/* Digits that the text does not mention are alike, unless a range may divide them. */
static void group_digits(Pattern *pattern, const char *text)
{
    const bool has_ranges = strchr(text, '[');
    /* Back references, and characters given by their codes. */
    const bool sees_all = g_regex_match_simple("\\\\[0-9gkoxN]|\\(\\?P=", text, 0, 0);
    int unmentioned = -1;
    for (uint8_t digit = 0; digit <= 9; digit++) {
        const bool is_mentioned = sees_all || strchr(text, '0' + digit);
        if (is_mentioned && has_ranges)
            unmentioned = -1;
        else if (!is_mentioned && unmentioned < 0)
            unmentioned = digit;
        pattern->alike[digit] = is_mentioned ? digit : (uint8_t)unmentioned;
    }
}

static void parse_numbers(Pattern *pattern, char *numbers)
{
    char *dash = strchr(numbers, '-');
    if (dash) {
        *dash = '\0';
        pattern->sequence = glob_new(dash + 1);
        group_digits(pattern, dash + 1);
        guint64 only;
        if (g_ascii_string_to_unsigned(dash + 1, 10, 0, NO_ID - 1, &only, NULL))
            pattern->only = (uint32_t)only;
    }
    pattern->thread = glob_new(numbers);
}

static bool is_file_name(const char *module)
{
    return g_regex_match_simple("/|\\.so([.*]|$)", module, 0, 0);
}

static bool parse_globs(Pattern *pattern, const char *text, GError **error)
{
    /* Word processors and slides curl the apostrophe of a label. */
    g_autoptr(GString) straight = g_string_new(text);
    g_string_replace(straight, "\u2019t", "'t", 0);
    char *name = straight->str;
    char *at = strrchr(name, '@');
    if (at) {
        if (is_file_name(at + 1))
            return fail(error, "in %s, name the module without its folder or .so, as in @libc",
                        text);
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
    return true;
}

static bool parse_regex(Pattern *pattern, const char *text, GError **error)
{
    /* Compiled first as typed, so that a complaint is about the user's own text. */
    g_autofree char *body = g_strndup(text + 1, strlen(text) - 2);
    g_autoptr(GRegex) as_typed = g_regex_new(body, 0, 0, error);
    if (!as_typed)
        return false;
    group_digits(pattern, body);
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
    if (text[0] != '/')
        return parse_globs(pattern, text, error);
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

Pattern *pattern_parse_for_functions(const char *text, GError **error)
{
    g_autoptr(Pattern) pattern = pattern_parse(text, error);
    if (pattern && (pattern->thread || pattern->sequence)) {
        fail(error, "%s names a thread or an invocation, and those exist only in a trace", text);
        return NULL;
    }
    return g_steal_pointer(&pattern);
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

static bool name_matches(const Pattern *pattern, const char *name)
{
    return pattern->regex ? g_regex_match(pattern->regex, name, 0, NULL)
                          : glob_matches(pattern->name, name);
}

bool pattern_matches_function(const Pattern *pattern, const char *name, const char *module)
{
    return glob_matches(pattern->module, module) &&
           (name_matches(pattern, name) ||
            (g_str_has_prefix(name, "::") && name_matches(pattern, name + 2)));
}

bool pattern_may_match_invocation(const Pattern *pattern, const char *name, const char *module)
{
    return pattern->regex ? regex_may_match(pattern->regex, name)
                          : pattern_matches_function(pattern, name, module);
}
