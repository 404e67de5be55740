#include "collector/symbols/method_names.h"

#include "common/cplusplus_name.h"
#include "common/demangle.h"
#include "common/function_name.h"

#include <glib.h>
#include <string.h>

static const char *past_thunk(const char *name)
{
    static const char words[] = " thunk to ";
    const char *found = strstr(name, words);
    return found ? found + strlen(words) : name;
}

char *method_name(const char *symbol)
{
    g_autofree char *name = function_name(symbol);
    return g_strdup(past_thunk(name));
}

char *method_scope(const char *symbol, const char *name)
{
    if (!g_str_has_prefix(symbol, "_Z"))
        return NULL;
    /* An operator's own name may hold "<" or "::", so only what is local to it is read further. */
    bool local = g_str_has_prefix(symbol, "_ZZ");
    const char *end = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (depth == 0 && at[0] == ':' && at[1] == ':') {
            end = at++;
            if (cplusplus_is_operator(at + 1) && !local)
                break;
            if (cplusplus_is_operator(at + 1))
                at += strlen("operator") + strspn(at + 1 + strlen("operator"), "<>=-");
        } else if (at[0] == '-' && at[1] == '>') {
            at++;
        } else {
            depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        }
    }
    return end > name ? g_strndup(name, (size_t)(end - name)) : NULL;
}

char *method_class_name(const char *type)
{
    g_autofree char *demangled = demangle_type(type);
    g_autofree char *name = cplusplus_type_name(demangled ? demangled : type);
    return g_utf8_make_valid(name, -1);
}

static char *signature(const char *symbol)
{
    g_autofree char *bare = function_name_bare_symbol(symbol);
    g_autofree char *demangled = demangle_signature(bare);
    return g_strdup(demangled ? past_thunk(demangled) : bare);
}

bool method_is_same_function(const char *symbol, const char *other)
{
    g_autofree char *first = signature(symbol);
    g_autofree char *second = signature(other);
    return strcmp(first, second) == 0;
}
