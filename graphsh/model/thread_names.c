#include "graphsh/model/thread_names.h"

#include <stdbool.h>
#include <string.h>

char *thread_name_stem(const char *name)
{
    GString *stem = g_string_new(NULL);
    for (const char *at = name; *at; at++)
        if (!g_ascii_isdigit(*at))
            g_string_append_c(stem, *at);
        else if (!g_ascii_isdigit(at[1]))
            g_string_append_c(stem, '*');
    return g_string_free(stem, false);
}

void thread_name_merge(char **common, const char *name)
{
    if (!*common || g_str_equal(*common, name)) {
        *common = *common ?: g_strdup(name);
        return;
    }
    g_autofree char *former = *common;
    g_autofree char *known = thread_name_stem(former);
    g_autofree char *stem = thread_name_stem(name);
    size_t length = 0;
    while (known[length] && known[length] == stem[length])
        length = (size_t)(g_utf8_next_char(known + length) - known);
    while (length > 0 && strncmp(known, stem, length) != 0)
        length = (size_t)(g_utf8_prev_char(known + length) - known);
    *common = g_str_equal(known, stem)
                  ? g_steal_pointer(&stem)
                  : g_strdup_printf("%.*s%s", (int)length, known,
                                    length && known[length - 1] == '*' ? "" : "*");
}
