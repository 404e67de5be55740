#include "collector/runtimes/python_names.h"

#include <string.h>

/* A script, and code that was given no module, go by their file: "server", or "<string>". */
static char *module_of(const char *declared, const char *file)
{
    if (*declared && !g_str_equal(declared, "__main__"))
        return g_strdup(declared);
    char *name = g_path_get_basename(*file ? file : "<unknown>");
    if (g_str_has_suffix(name, ".py"))
        *strrchr(name, '.') = '\0';
    return name;
}

RuntimeFrame *python_name_place(const CPythonPlace *place, size_t bytes)
{
    enum { MODULE, FUNCTION, FILE_NAME, PARTS };
    const char *parts[PARTS], *next = place->text;
    const char *end = (const char *)place + MIN(bytes, sizeof *place);
    for (int i = 0; i < PARTS; i++) {
        parts[i] = next;
        if (next >= end || !(next = memchr(next, '\0', (size_t)(end - next))))
            return NULL;
        next++;
    }
    g_autofree char *module = module_of(parts[MODULE], parts[FILE_NAME]);
    g_autofree char *name = g_strdup_printf("%s.%s", module, parts[FUNCTION]);
    module[strcspn(module, ".")] = '\0';
    return runtime_frame_new(name, module, parts[FILE_NAME], place->line);
}
