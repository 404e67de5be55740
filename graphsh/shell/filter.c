#include "graphsh/shell/filter.h"

#include "common/fail.h"
#include "graphsh/shell/protected_files.h"
#include "graphsh/shell/search_path.h"

Filter *filter_read(const char *name, GError **error)
{
    if (strchr(name, '/')) {
        fail(error, "%s is not a shipped filter", name);
        return NULL;
    }
    size_t suffix = g_str_has_suffix(name, FILTER_SUFFIX) ? strlen(FILTER_SUFFIX) : 0;
    g_autofree char *bare = g_strndup(name, strlen(name) - suffix);
    g_autofree char *folder = script_shipped_folder();
    g_autofree char *path = g_strconcat(folder, "/", bare, FILTER_SUFFIX, NULL);
    g_autofree char *bytes = NULL;
    if (!g_file_get_contents(path, &bytes, NULL, error))
        return NULL;
    protected_files_add(path);
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    g_autoptr(GRegex) heading =
        g_regex_new("#\\h*usage:\\h*(\\V*)\\R?(?:#\\h*(\\V*)|())", G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const bool found = g_regex_match(heading, text, 0, &match);

    Filter *filter = g_new(Filter, 1);
    filter->name = g_utf8_make_valid(bare, -1);
    filter->usage =
        found ? g_match_info_fetch(match, 1) : g_strconcat("source ", filter->name, NULL);
    filter->help = found ? g_match_info_fetch(match, 2) : g_strdup("");
    return filter;
}

void filter_free(Filter *filter)
{
    g_free(filter->name);
    g_free(filter->usage);
    g_free(filter->help);
    g_free(filter);
}
