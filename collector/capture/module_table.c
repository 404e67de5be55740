#include "collector/capture/module_table.h"

#include "common/hash_table.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* A short program that is run again and again should not be read each time. */
enum { MAX_UNHELD = 64, MAX_UNHELD_S = 60 };

struct ModuleTable {
    TraceWriter *writer;
    const DebugSearch *search;
    GHashTable *by_identity; /* KnownModule, or NULL for a file that is none */
    GHashTable *by_module;
    GHashTable *ids; /* by identity, so that a module that is opened again has the same */
    guint held;
    uint64_t departures;
    gint64 all_held_us; /* when that was last seen to be so */
};

struct ModuleHold {
    ModuleTable *table;
    GHashTable *modules; /* a set of KnownModule */
};

static void free_module(void *data)
{
    KnownModule *known = data;
    if (!known)
        return;
    g_ptr_array_unref(known->process);
    g_clear_pointer(&known->start_code, g_array_unref);
    g_hash_table_unref(known->entries);
    module_close(known->module);
    g_free(known);
}

ModuleTable *module_table_new(TraceWriter *writer, const DebugSearch *search)
{
    ModuleTable *table = g_new(ModuleTable, 1);
    *table = (ModuleTable){.writer = writer,
                           .search = search,
                           .by_identity =
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module),
                           .by_module = g_hash_table_new(NULL, NULL),
                           .ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .all_held_us = g_get_monotonic_time()};
    return table;
}

void module_table_free(ModuleTable *table)
{
    g_hash_table_unref(table->by_identity);
    g_hash_table_unref(table->by_module);
    g_hash_table_unref(table->ids);
    g_free(table);
}

static KnownModule *add_module(ModuleTable *table, char *identity, Module *module, const char *root)
{
    KnownModule *known = NULL;
    if (module) {
        module_set_debug_search(module, table->search);
        module_set_root(module, root);
        known = g_new(KnownModule, 1);
        *known = (KnownModule){.module = module,
                               .id = NO_ID,
                               .entries =
                                   g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                               .process = g_ptr_array_new(),
                               .identity = identity,
                               .runtime = runtime_of(module)};
        g_hash_table_insert(table->by_module, module, known);
    }
    g_hash_table_insert(table->by_identity, identity, known);
    return known;
}

KnownModule *module_table_open(ModuleTable *table, int fd, const char *path, const char *name,
                               const char *root)
{
    struct stat file = {0};
    fstat(fd, &file);
    g_autofree char *identity =
        g_strdup_printf("%lx %lx %lx %lx.%lx %s", file.st_dev, file.st_ino, file.st_size,
                        file.st_mtime, file.st_mtim.tv_nsec, name);
    void *known = NULL;
    if (!g_hash_table_lookup_extended(table->by_identity, identity, NULL, &known))
        return add_module(table, g_steal_pointer(&identity), module_open_as(fd, path, name, NULL),
                          root);
    close(fd);
    return known;
}

/* Every 64-bit process has the same vDSO, so this process's own copy is used. */
KnownModule *module_table_vdso(ModuleTable *table, size_t bytes)
{
    static const char name[] = "[vdso]";
    const void *image = (void *)getauxval(AT_SYSINFO_EHDR);
    if (g_hash_table_contains(table->by_identity, name) || !image)
        return g_hash_table_lookup(table->by_identity, name);
    return add_module(table, g_strdup(name), module_open_memory(image, bytes, "vdso", NULL), NULL);
}

ModuleId module_table_id(ModuleTable *table, const Module *module)
{
    KnownModule *known = g_hash_table_lookup(table->by_module, module);
    if (known->id != NO_ID)
        return known->id;
    void *id = NULL;
    if (!g_hash_table_lookup_extended(table->ids, known->identity, NULL, &id)) {
        const TraceModule described = {module_name(module), module_path(module),
                                       module_build_id(module)};
        id = GUINT_TO_POINTER(trace_writer_add_module(table->writer, &described));
        /* Between traces the table would only grow. */
        if (trace_writer_size(table->writer) > 0)
            g_hash_table_insert(table->ids, g_strdup(known->identity), id);
    }
    return known->id = GPOINTER_TO_UINT(id);
}

void module_table_restart(ModuleTable *table)
{
    g_hash_table_remove_all(table->ids);
    g_autoptr(GList) all = g_hash_table_get_values(table->by_module);
    for (const GList *item = all; item; item = item->next)
        ((KnownModule *)item->data)->id = NO_ID;
}

static gboolean has_path(void *module, G_GNUC_UNUSED void *known, void *path)
{
    return g_str_equal(module_path(module), path);
}

bool module_table_has_path(const ModuleTable *table, const char *path)
{
    return g_hash_table_find(table->by_module, has_path, (char *)path) != NULL;
}

ModuleHold *module_hold_new(ModuleTable *table)
{
    ModuleHold *hold = g_rc_box_new(ModuleHold);
    *hold = (ModuleHold){table, g_hash_table_new(NULL, NULL)};
    return hold;
}

ModuleHold *module_hold_ref(ModuleHold *hold)
{
    return g_rc_box_acquire(hold);
}

static void end_hold(void *data)
{
    ModuleHold *hold = data;
    HASH_TABLE_FOR_EACH(hold->modules, known, value)
        hold->table->held -= --((KnownModule *)known)->holds == 0;
    hold->table->departures++;
    g_hash_table_unref(hold->modules);
}

void module_hold_unref(ModuleHold *hold)
{
    g_rc_box_release_full(hold, end_hold);
}

void module_hold_add(ModuleHold *hold, KnownModule *known)
{
    if (g_hash_table_add(hold->modules, known))
        hold->table->held += known->holds++ == 0;
}

uint64_t module_table_departures(const ModuleTable *table)
{
    return table->departures;
}

bool module_table_has_surplus(ModuleTable *table)
{
    const guint unheld = g_hash_table_size(table->by_identity) - table->held;
    if (unheld == 0)
        table->all_held_us = g_get_monotonic_time();
    return unheld > MAX_UNHELD ||
           g_get_monotonic_time() - table->all_held_us > (gint64)MAX_UNHELD_S * G_USEC_PER_SEC;
}

static gboolean is_unheld(G_GNUC_UNUSED void *key, void *known, G_GNUC_UNUSED void *context)
{
    return !known || ((KnownModule *)known)->holds == 0;
}

void module_table_close_unheld(ModuleTable *table, GFunc forget, void *context)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->by_module);
    g_hash_table_foreach_remove(table->by_module, is_unheld, NULL);
    for (const GList *item = all; item; item = item->next) {
        KnownModule *known = item->data;
        if (known->holds == 0)
            forget(known, context);
        for (guint i = known->process->len; i-- > 0;)
            if (!g_hash_table_contains(table->by_module, known->process->pdata[i]))
                g_ptr_array_remove_index(known->process, i);
    }
    g_hash_table_foreach_remove(table->by_identity, is_unheld, NULL);
    table->all_held_us = g_get_monotonic_time();
}
