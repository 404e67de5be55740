#include "collector/symbols/debug_store.h"

typedef struct {
    const Module *module; /* the copy that the files were opened for */
    DebugFiles *files;
    Variables *variables;
} BuildFiles;

struct DebugStore {
    GMutex lock;
    GHashTable *builds; /* by module_contents() */
};

static void build_free(void *data)
{
    BuildFiles *build = data;
    variables_close(build->variables);
    debug_files_close(build->files);
    g_free(build);
}

DebugStore *debug_store_new(void)
{
    DebugStore *store = g_new(DebugStore, 1);
    g_mutex_init(&store->lock);
    store->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, build_free);
    return store;
}

void debug_store_free(DebugStore *store)
{
    g_hash_table_unref(store->builds);
    g_mutex_clear(&store->lock);
    g_free(store);
}

/* The variables are listed at once: later the files may be locked for as long as DWARF takes to
 * unpack, and a program's pointers must be read while it lives. */
static const BuildFiles *build_of(DebugStore *store, const Module *module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    BuildFiles *build = g_hash_table_lookup(store->builds, module_contents(module));
    if (!build) {
        build = g_new(BuildFiles, 1);
        build->module = module;
        build->files = debug_files_open(module);
        build->variables = variables_open(build->files);
        g_hash_table_insert(store->builds, g_strdup(module_contents(module)), build);
    }
    return build;
}

Names *debug_store_open_names(const Module *module, void *store)
{
    return names_open_shared(module, build_of(store, module)->files);
}

void debug_store_forget(DebugStore *store, const Module *module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    const BuildFiles *build = g_hash_table_lookup(store->builds, module_contents(module));
    if (build && build->module == module)
        g_hash_table_remove(store->builds, module_contents(module));
}

Variables *debug_store_variables(DebugStore *store, const Module *module)
{
    return build_of(store, module)->variables;
}
