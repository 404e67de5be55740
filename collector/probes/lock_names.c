#include "collector/probes/lock_names.h"

enum { MAX_NAME_BYTES = 128, WORD = sizeof(uint64_t) };

/* The string that the pointer at this address leads to, or NULL. */
static char *string_at(Binary *binary, uint64_t address)
{
    const Pointer *pointer = linkage_pointer_at(binary_linkage(binary), address);
    const uint64_t target = pointer ? linkage_own_target(binary_linkage(binary), pointer) : 0;
    return target ? image_read_string(binary_image(binary), target, MAX_NAME_BYTES) : NULL;
}

/* The array ends where the next exported object begins, and its size is one of those edges. */
static bool add_exported_table(Binary *binary, const char *symbol, GPtrArray *names)
{
    const uint64_t start = linkage_export(binary_linkage(binary), symbol);
    const GArray *edges = linkage_object_edges(binary_linkage(binary));
    uint64_t end = UINT64_MAX;
    FOR_EACH(const uint64_t, edge, edges)
        if (*edge > start)
            end = MIN(end, *edge);
    if (!start || (end - start) / WORD > MAX_LOCK_NUMBER)
        return false;
    for (uint64_t at = start; at < end; at += WORD)
        g_ptr_array_add(names, string_at(binary, at));
    return true;
}

static bool leads_to(Binary *binary, const Pointer *pointer, const char *text)
{
    char bytes[MAX_NAME_BYTES];
    const size_t size = strlen(text) + 1;
    return !pointer->symbol && size <= sizeof bytes &&
           image_read(binary_image(binary), pointer->target, bytes, size) &&
           memcmp(bytes, text, size) == 0;
}

static bool add_run_from(Binary *binary, uint64_t start, const char *last, GPtrArray *names)
{
    enum { MAX_RUN = 1024 };
    const guint before = names->len;
    for (uint64_t i = 0; i < MAX_RUN; i++) {
        g_ptr_array_add(names, string_at(binary, start + i * WORD));
        if (g_strcmp0(names->pdata[names->len - 1], last) == 0)
            return true;
    }
    g_ptr_array_set_size(names, (gint)before);
    return false;
}

/* An array without a symbol is known by two of its strings, if only one array begins so. */
static bool add_run(Binary *binary, const char *first, const char *last, GPtrArray *names)
{
    const GArray *pointers = linkage_pointers(binary_linkage(binary));
    uint32_t found = 0;
    FOR_EACH(const Pointer, pointer, pointers)
        found += leads_to(binary, pointer, first) && add_run_from(binary, pointer->at, last, names);
    return found == 1;
}

static bool add_table(Binary *binary, const char *table, GPtrArray *names)
{
    guint64 unnamed = 0;
    if (g_ascii_string_to_unsigned(table, 10, 0, MAX_LOCK_NUMBER, &unnamed, NULL)) {
        g_ptr_array_set_size(names, (gint)(names->len + unnamed));
        return true;
    }
    g_auto(GStrv) ends = g_strsplit(table, "..", 2);
    return ends[0] && ends[1] ? add_run(binary, ends[0], ends[1], names)
                              : add_exported_table(binary, table, names);
}

static GPtrArray *names_of_line(Binary *binary, char **words)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (char **table = words + 1; *table; table++)
        if (!add_table(binary, *table, names) || names->len > MAX_LOCK_NUMBER)
            return NULL;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *name = names->pdata[i];
        names->pdata[i] = name ? g_strconcat(words[0], ":", name, NULL) : NULL;
    }
    return g_steal_pointer(&names);
}

GPtrArray *lock_names_find(const LockFunction *function, Binary *binary)
{
    GPtrArray *names = NULL;
    for (guint i = 0; !names && function->name_lines && i < function->name_lines->len; i++)
        names = names_of_line(binary, function->name_lines->pdata[i]);
    return names;
}
