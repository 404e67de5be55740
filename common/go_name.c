#include "common/go_name.h"

#include <glib.h>
#include <string.h>

static size_t length_without_convention(const char *text)
{
    static const char *const suffixes[] = {".abi0", ".abiinternal"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(text, suffixes[i]) && strlen(text) > strlen(suffixes[i]))
            return strlen(text) - strlen(suffixes[i]);
    return strlen(text);
}

static bool is_path_byte(char byte)
{
    return g_ascii_isalnum(byte) || (guchar)byte >= 0x80 || (byte && strchr("_./%~+-", byte));
}

bool go_name_is_distinctive(const char *text)
{
    const char *end = text;
    while (is_path_byte(*end))
        end++;
    if (!memchr(text, '.', (size_t)(end - text)))
        return false;
    return *end == '[' || g_str_has_prefix(end - 1, ".(*") ||
           (!*end && text[length_without_convention(text)]);
}

char *go_name(const char *text)
{
    g_autofree char *name = g_strndup(text, length_without_convention(text));
    char *open = strchr(name, '[');
    const char *close = strrchr(name, ']');
    if (!open || !close || close < open)
        return g_steal_pointer(&name);
    *open = '\0';
    return g_strconcat(name, "[...", close, NULL);
}
