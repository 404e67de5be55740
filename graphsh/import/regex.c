#include "graphsh/import/regex.h"

void regex_clear(Regex *regex)
{
    g_free((char *)regex->source);
    g_clear_pointer(&regex->compiled, g_regex_unref);
}

bool regex_match(Regex *regex, const char *text, RegexMatch *match)
{
    if (!regex->compiled)
        regex->compiled = g_regex_new(
            regex->source, G_REGEX_ANCHORED | G_REGEX_DOTALL | G_REGEX_RAW | G_REGEX_OPTIMIZE, 0,
            NULL);
    g_autoptr(GMatchInfo) info = NULL;
    gssize length = (gssize)strnlen(text, REGEX_MAX_BYTES);
    if (!g_regex_match_full(regex->compiled, text, length, 0, 0, &info, NULL))
        return false;
    for (int i = 0; match && i < REGEX_MAX_GROUPS; i++) {
        int start, end;
        bool took_part = i < g_match_info_get_match_count(info) &&
                         g_match_info_fetch_pos(info, i, &start, &end) && start >= 0;
        match->groups[i] = took_part ? span_between(text + start, text + end) : NO_SPAN;
    }
    return true;
}
