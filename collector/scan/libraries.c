#include "collector/scan/libraries.h"

#include "collector/scan/elf_damage.h"
#include "collector/scan/loader_cache.h"
#include "common/fail.h"
#include "elf_abi.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Libraries *libraries;
    const DebugSearch *search;
    const char *root;  /* or "" */
    GArray *needed_by; /* guint: for each module, the first that asked for it */
    GHashTable *asked; /* the names that have been looked for */
    GBytes *cache;
} LibrarySearch;

static Binary *binary_at(const Libraries *libraries, guint index)
{
    return g_array_index(libraries->modules, LinkedModule, index).binary;
}

static Libraries *libraries_new(void)
{
    return g_memdup2(&(Libraries){ARRAY_OF(LinkedModule), g_ptr_array_new_with_free_func(g_free)},
                     sizeof(Libraries));
}

void libraries_free(Libraries *libraries)
{
    FOR_EACH(const LinkedModule, linked, libraries->modules) {
        Module *module = (Module *)binary_module(linked->binary);
        binary_free(linked->binary);
        module_close(module);
    }
    g_array_unref(libraries->modules);
    g_ptr_array_unref(libraries->notes);
    g_free(libraries);
}

static bool take_module(Libraries *libraries, Module *module, GError **error)
{
    g_array_append_val(libraries->modules, ((LinkedModule){binary_new(module, NULL, NULL), 0}));
    const char *damage = elf_damage_find(module_fd(module));
    return !damage || fail(error, "%s is damaged: %s", module_path(module), damage);
}

Libraries *libraries_of_module(Module *module, GError **error)
{
    g_autoptr(Libraries) libraries = libraries_new();
    return take_module(libraries, module, error) ? g_steal_pointer(&libraries) : NULL;
}

/* A trace names a module after the file that its path leads to. */
static Module *open_module(const char *path, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    struct stat status;
    if (real && stat(real, &status) == 0 && !S_ISREG(status.st_mode)) {
        fail(error, "%s is not a regular file", path);
        return NULL;
    }
    const int fd = real ? open(real, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return module_open(fd, real, error);
    fail(error, "cannot read %s: %s", path, g_strerror(errno));
    return NULL;
}

static bool add_module(LibrarySearch *search, Module *module, guint needed_by, GError **error)
{
    FOR_EACH(const LinkedModule, linked, search->libraries->modules)
        if (g_str_equal(module_path(binary_module(linked->binary)), module_path(module))) {
            module_close(module);
            return true;
        }
    module_set_debug_search(module, search->search);
    g_array_append_val(search->needed_by, needed_by);
    if (!take_module(search->libraries, module, error))
        return false;
    Binary *binary = binary_at(search->libraries, search->needed_by->len - 1);
    g_hash_table_add(search->asked, (char *)linkage_soname(binary_linkage(binary)));
    return true;
}

static Module *open_in_root(const LibrarySearch *search, const char *path)
{
    g_autofree char *whole = g_strconcat(g_path_is_absolute(path) ? search->root : "", path, NULL);
    return open_module(whole, NULL);
}

/* `list` is folders between colons, in which $ORIGIN is the folder of `owner`. */
static Module *find_in_list(const LibrarySearch *search, const char *list, Binary *owner,
                            const char *name)
{
    g_autofree char *origin = g_path_get_dirname(module_path(binary_module(owner)));
    g_auto(GStrv) folders = g_strsplit(list ?: "", ":", -1);
    Module *found = NULL;
    for (GStrv folder = folders; *folder && !found; folder++) {
        g_autoptr(GString) path = g_string_new(**folder ? *folder : ".");
        g_string_replace(path, "${ORIGIN}", "$ORIGIN", 0);
        const bool is_beside = g_string_replace(path, "$ORIGIN", origin, 0) > 0;
        g_string_append_printf(path, "/%s", name);
        found = is_beside ? open_module(path->str, NULL) : open_in_root(search, path->str);
    }
    return found;
}

/* The order is that of ld.so(8). */
static Module *find_library(const LibrarySearch *search, guint user, const char *name)
{
    if (strchr(name, '/'))
        return open_in_root(search, name);
    Binary *binary = binary_at(search->libraries, user);
    const char *run_path = linkage_search_path(binary_linkage(binary), DT_RUNPATH);
    Module *found = NULL;
    for (guint at = user; !run_path && !found && at != NO_ID;) {
        Binary *owner = binary_at(search->libraries, at);
        if (!linkage_search_path(binary_linkage(owner), DT_RUNPATH))
            found = find_in_list(search, linkage_search_path(binary_linkage(owner), DT_RPATH),
                                 owner, name);
        at = g_array_index(search->needed_by, guint, at);
    }
    found = found
                ?: find_in_list(search, g_getenv("LD_LIBRARY_PATH"),
                                binary_at(search->libraries, 0), name);
    found = found ?: find_in_list(search, run_path, binary, name);
    const char *cached = NULL;
    for (uint32_t next = 0; !found && (cached = loader_cache_find(search->cache, name, &next));)
        found = open_in_root(search, cached);
    return found ?: find_in_list(search, LIBRARY_FOLDERS, binary, name);
}

static bool add_needed(LibrarySearch *search, guint first, GError **error)
{
    Libraries *libraries = search->libraries;
    for (guint user = first; user < libraries->modules->len; user++) {
        const GPtrArray *needed = linkage_needed(binary_linkage(binary_at(libraries, user)));
        for (guint i = 0; i < needed->len; i++) {
            const char *name = needed->pdata[i];
            if (!g_hash_table_add(search->asked, (char *)name))
                continue;
            Module *module = find_library(search, user, name);
            if (module && !add_module(search, module, user, error))
                return false;
            if (!module)
                g_ptr_array_add(libraries->notes,
                                g_strdup_printf("%s was not found or cannot be read, so calls of "
                                                "its functions are unresolved",
                                                name));
        }
    }
    return true;
}

static bool add_with_needed(LibrarySearch *search, const char *path, GError **error)
{
    const guint first = search->libraries->modules->len;
    Module *module = open_module(path, error);
    return module && add_module(search, module, first ? 0 : NO_ID, error) &&
           add_needed(search, first, error);
}

Libraries *libraries_open(const char *program, const char *const *plugins, const DebugSearch *debug,
                          GError **error)
{
    g_autoptr(Libraries) libraries = libraries_new();
    g_autoptr(GArray) needed_by = ARRAY_OF(guint);
    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    const char *root = debug->sysroot ?: "";
    g_autoptr(GBytes) cache = loader_cache_read(root);
    LibrarySearch search = {libraries, debug, root, needed_by, asked, cache};
    if (!add_with_needed(&search, program, error))
        return NULL;
    for (; plugins && *plugins; plugins++)
        if (!add_with_needed(&search, *plugins, error))
            return NULL;
    return g_steal_pointer(&libraries);
}
