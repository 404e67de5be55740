#include "collector/symbols/debug_paths.h"

#include <stdlib.h>
#include <string.h>

#define SYSTEM_FOLDER "/usr/lib/debug"
#define ADD(paths, ...) add(paths, g_build_filename(__VA_ARGS__, NULL))

static void add(GPtrArray *paths, char *path)
{
    if (g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
        g_free(path);
    else
        g_ptr_array_add(paths, path);
}

static const char *root_of(const DebugSearch *search)
{
    return search && search->sysroot ? search->sysroot : "/";
}

static GPtrArray *users_folders(const DebugSearch *search)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    for (GStrv folder = search ? search->folders : NULL; folder && *folder; folder++)
        ADD(folders, *folder);
    return folders;
}

static GPtrArray *all_folders(const DebugSearch *search)
{
    GPtrArray *folders = users_folders(search);
    ADD(folders, root_of(search), SYSTEM_FOLDER);
    ADD(folders, SYSTEM_FOLDER);
    return folders;
}

static GPtrArray *by_build_id(const GPtrArray *folders, const char *build_id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; strlen(build_id) > 2 && i < folders->len; i++)
        add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", (char *)folders->pdata[i],
                                   build_id, build_id + 2));
    return paths;
}

static char *as_on_disk(const char *path)
{
    static const char deleted[] = " (deleted)";
    return g_strndup(path, strlen(path) - (g_str_has_suffix(path, deleted) ? strlen(deleted) : 0));
}

static void add_copies(GPtrArray *paths, const DebugSearch *search, const char *file)
{
    g_autoptr(GPtrArray) folders = users_folders(search);
    g_autofree char *name = g_path_get_basename(file);
    for (guint i = 0; i < folders->len; i++) {
        ADD(paths, folders->pdata[i], file);
        ADD(paths, folders->pdata[i], name);
    }
    ADD(paths, root_of(search), file);
}

GPtrArray *debug_paths_of_module(const DebugSearch *search, const char *path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *file = as_on_disk(path);
    add_copies(paths, search, file);
    ADD(paths, file);
    return paths;
}

GPtrArray *debug_paths_of_debug_file(const DebugSearch *search, const char *path,
                                     const char *build_id, const char *link)
{
    g_autoptr(GPtrArray) folders = all_folders(search);
    GPtrArray *paths = by_build_id(folders, build_id);
    g_autofree char *file = as_on_disk(path);
    g_autofree char *home = g_path_get_dirname(file);
    g_autofree char *usual = g_strconcat(file, ".debug", NULL);
    g_autofree char *name = g_path_get_basename(link ? link : usual);
    for (guint i = 0; i < folders->len; i++) {
        ADD(paths, folders->pdata[i], home, name);
        ADD(paths, folders->pdata[i], name);
    }
    const char *const roots[] = {root_of(search), "/"};
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
        ADD(paths, roots[i], home, name);
        ADD(paths, roots[i], home, ".debug", name);
    }
    add_copies(paths, search, file);
    return paths;
}

GPtrArray *debug_paths_of_shared_file(const DebugSearch *search, const char *user,
                                      const char *build_id, const char *link)
{
    g_autoptr(GPtrArray) folders = all_folders(search);
    GPtrArray *paths = by_build_id(folders, build_id);
    /* A relative name starts from the file itself, not from its link under .build-id. */
    g_autofree char *real = realpath(user, NULL);
    g_autofree char *home = g_path_get_dirname(real ? real : user);
    g_autofree char *name = g_path_get_basename(link);
    ADD(paths, g_path_is_absolute(link) ? root_of(search) : home, link);
    for (guint i = 0; g_str_has_prefix(link, SYSTEM_FOLDER "/") && i < folders->len; i++)
        ADD(paths, folders->pdata[i], link + strlen(SYSTEM_FOLDER));
    ADD(paths, home, name);
    if (g_path_is_absolute(link))
        ADD(paths, link);
    add_copies(paths, search, link);
    return paths;
}
