#include "graphsh/shell/search_path.h"

#include "common/fail.h"
#include "common/files.h"

#include <elf.h>

/* A traced program may well have the name of its filter. */
static bool is_program(const char *path)
{
    return file_begins_with(path, ELFMAG) || file_begins_with(path, "#!/");
}

static char *find_in(const char *folder, const char *name)
{
    bool as_given = g_path_is_absolute(name) || strcmp(folder, ".") == 0;
    g_autofree char *bare = as_given ? g_strdup(name) : g_build_filename(folder, name, NULL);
    g_autofree char *suffixed = g_strconcat(bare, ".gsh", NULL);
    if (g_file_test(suffixed, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&suffixed);
    if (g_file_test(bare, G_FILE_TEST_IS_REGULAR) &&
        (g_str_has_suffix(bare, ".gsh") || !is_program(bare)))
        return g_steal_pointer(&bare);
    return NULL;
}

char *script_shipped_folder(void)
{
    return installed_path("share/heddle/filters");
}

bool script_is_shipped(const char *path)
{
    g_autofree char *shipped = script_shipped_folder();
    g_autofree char *folder = g_path_get_dirname(path ?: ".");
    return strcmp(folder, shipped) == 0;
}

char *script_find(const char *caller, const char *name, GError **error)
{
    g_autofree char *beside = g_path_get_dirname(caller ?: ".");
    g_autofree char *shipped = script_shipped_folder();
    char *path = find_in(beside, name) ?: find_in(".", name) ?: find_in(shipped, name);
    if (!path)
        fail(error, "no script '%s' %sin the current folder or in %s", name,
             strcmp(beside, ".") != 0 ? "beside this one, " : "", shipped);
    return path;
}
