#include "collector/runtimes/generated_names.h"

#include <string.h>

static RuntimeFrame *mark(const char *name)
{
    return runtime_frame_new(name, "", "", 0);
}

/* Its library is the first two words of its package, as "org.eclipse", or else its class. */
static RuntimeFrame *name_java(const char *listed)
{
    const char *open = strchr(listed, '(');
    if (g_str_equal(listed, "Interpreter"))
        return mark("::[interpreted]");
    if (!open || open == listed || open[-1] == ' ')
        return NULL;
    const char *space = memrchr(listed, ' ', (size_t)(open - listed));
    const char *class = space ? space + 1 : listed + (*listed == 'L');
    const char *end = class + strcspn(class, "./$;(");
    if (g_ascii_islower(*class) && strchr("./", *end) && g_ascii_islower(end[1]))
        end += 1 + strcspn(end + 1, "./$;(");
    g_autofree char *package = g_strdelimit(g_strndup(class, (gsize)(end - class)), "/", '.');
    return runtime_frame_new(listed, package, "", 0);
}

/* Takes ":NUMBER" off the end, and returns the number or 0. */
static uint32_t take_number(char *text)
{
    char *colon = strrchr(text, ':');
    guint64 number = 0;
    if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &number, NULL))
        *colon = '\0';
    return (uint32_t)number;
}

/* "shop" for /srv/shop.js, and for /srv/shop/index.js. */
static char *script_of(const char *file)
{
    g_autofree char *base = g_path_get_basename(*file ? file : "<eval>");
    g_autofree char *folder = g_path_get_dirname(file);
    if (strrchr(base, '.') && *base != '.')
        *strrchr(base, '.') = '\0';
    return g_str_equal(base, "index") ? g_path_get_basename(folder) : g_steal_pointer(&base);
}

/* "nodejs" for Node's own scripts, the name of an installed package, or NULL. */
static char *package_of(const char *file)
{
    static const char installed[] = "/node_modules/";
    const char *start = g_strrstr(file, installed);
    if (!start)
        return g_str_has_prefix(file, "node:") ? g_strdup("nodejs") : NULL;
    start += strlen(installed);
    const char *name = *start == '@' && strchr(start, '/') ? strchr(start, '/') + 1 : start;
    return g_strndup(start, (gsize)(name - start) + strcspn(name, "/"));
}

/* A function's name may have spaces, as a getter's, and so may its file's. */
static RuntimeFrame *name_script_function(const char *listed)
{
    g_autofree char *function = g_strdup(listed + strspn(listed, "~^+*"));
    char *space = strstr(function, " /") ?: strstr(function, " file:") ?: strrchr(function, ' ');
    char *file = space ? space + 1 : function + strlen(function);
    if (space)
        *space = '\0';
    take_number(file);
    const uint32_t line = take_number(file);
    file += g_str_has_prefix(file, "file://") ? strlen("file://") : 0;
    g_autofree char *script = script_of(file), *package = package_of(file);
    g_autoptr(GString) name = g_string_new(NULL);
    if (g_str_has_prefix(file, "node:") && !g_str_has_prefix(script, "node:"))
        g_string_append(name, "node:");
    else if (package && *file == '/' && !g_str_equal(package, script))
        g_string_append_printf(name, "%s/", package);
    if (*function)
        g_string_append_printf(name, "%s.%s", script, function);
    else
        g_string_append_printf(name, "%s.<anonymous>:%u", script, line);
    return runtime_frame_new(name->str, package ?: script, file, 0);
}

static RuntimeFrame *name_javascript(const char *listed)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(listed, kinds[i]))
            return name_script_function(listed + strlen(kinds[i]));
    return NULL;
}

RuntimeFrame *generated_name(Runtime runtime, const char *listed)
{
    RuntimeFrame *frame = !listed                  ? NULL
                          : runtime == RUNTIME_JVM ? name_java(listed)
                                                   : name_javascript(listed);
    return frame ?: mark("::[generated]");
}
