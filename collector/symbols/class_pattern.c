#include "collector/symbols/class_pattern.h"

#include "common/pattern.h"

#include <string.h>

struct ClassPattern {
    Pattern *pattern;
    char *instance; /* the name in plain form, if it has template arguments */
};

/* Without spaces and anonymous namespaces. */
static char *plain(const char *name, size_t length, bool with_arguments)
{
    static const char anonymous[] = "(anonymous namespace)::";
    GString *text = g_string_new("");
    int depth = 0;
    for (size_t i = 0; i < length; i++) {
        depth += name[i] == '<';
        if (name[i] == '(' && g_str_has_prefix(name + i, anonymous))
            i += strlen(anonymous) - 1;
        else if (name[i] != ' ' && (with_arguments || depth == 0))
            g_string_append_c(text, name[i]);
        depth -= name[i] == '>';
    }
    return g_string_free(text, FALSE);
}

ClassPattern *class_pattern_parse(const char *text, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *name = trimmed + (g_str_has_prefix(trimmed, "::") ? strlen("::") : 0);
    Pattern *parsed = pattern_parse_for_functions(name, error);
    if (!parsed)
        return NULL;
    ClassPattern *pattern = g_new0(ClassPattern, 1);
    pattern->pattern = parsed;
    if (!parsed->regex && strchr(name, '<'))
        pattern->instance = plain(name, strcspn(name, "@"), true);
    return pattern;
}

void class_pattern_free(ClassPattern *pattern)
{
    pattern_free(pattern->pattern);
    g_free(pattern->instance);
    g_free(pattern);
}

bool class_pattern_matches(const ClassPattern *pattern, const char *name, const char *module)
{
    if (!pattern->instance && pattern_matches_function(pattern->pattern, name, module))
        return true;
    if (!strpbrk(name, "<("))
        return false;
    g_autofree char *simple = plain(name, strlen(name), pattern->instance != NULL);
    if (!pattern->instance)
        return pattern_matches_function(pattern->pattern, simple, module);
    const Pattern by_module = {.module = pattern->pattern->module};
    return strcmp(simple, pattern->instance) == 0 &&
           pattern_matches_function(&by_module, name, module);
}
