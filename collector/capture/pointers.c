#include "collector/capture/pointers.h"

#include "collector/symbols/sorted.h"

enum {
    MAX_KNOWN = 1 << 16,
    MAX_REACH = 1 << 16, /* of a pointer, into the structure that it leads to */
};

typedef struct {
    uint64_t address; /* the pointer's own, in the process */
    uint64_t value;
    uint64_t seen_ns; /* when it first had that */
    bool is_cursor;
    GHashTable *named; /* by offset from the value; NULL until there is one */
} GlobalPointer;

struct Pointers {
    GArray *known, *fresh; /* addresses of objects, ascending */
    GHashTable *pointers;  /* those that have been other than NULL */
    GStringChunk *names;
};

static void free_pointer(void *data)
{
    GlobalPointer *pointer = data;
    g_clear_pointer(&pointer->named, g_hash_table_unref);
    g_free(pointer);
}

Pointers *pointers_new(void)
{
    Pointers *pointers = g_new(Pointers, 1);
    *pointers = (Pointers){g_array_new(false, false, sizeof(uint64_t)),
                           g_array_new(false, false, sizeof(uint64_t)),
                           g_hash_table_new_full(g_int64_hash, g_int64_equal, free_pointer, NULL),
                           g_string_chunk_new(256)};
    return pointers;
}

void pointers_free(Pointers *pointers)
{
    g_array_unref(pointers->known);
    g_array_unref(pointers->fresh);
    g_hash_table_unref(pointers->pointers);
    g_string_chunk_free(pointers->names);
    g_free(pointers);
}

void pointers_set_fresh(Pointers *pointers, GArray *addresses)
{
    g_array_unref(pointers->fresh);
    pointers->fresh = addresses;
    if (addresses->len == 0)
        return;
    sorted_make_unique(addresses);
    if (pointers->known->len > MAX_KNOWN)
        g_array_set_size(pointers->known, 0);
    sorted_make_unique(g_array_append_vals(pointers->known, addresses->data, addresses->len));
}

static PointerName *name_at(Pointers *pointers, GlobalPointer *pointer, const DataCopy *copy,
                            uint64_t address)
{
    const uint64_t offset = address - pointer->value;
    if (!pointer->named)
        pointer->named = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    PointerName *found = g_hash_table_lookup(pointer->named, GSIZE_TO_POINTER(offset));
    g_autofree char *name =
        found ? NULL
              : variables_name_pointee(copy->variables, pointer->address - copy->bias, offset);
    if (name) {
        found = g_new0(PointerName, 1);
        found->pointer = (TracePointer){.address = address,
                                        .name = g_string_chunk_insert(pointers->names, name),
                                        .first_ns = pointer->seen_ns};
        g_hash_table_insert(pointer->named, GSIZE_TO_POINTER(offset), found);
    }
    return found;
}

static void match(Pointers *pointers, GlobalPointer *pointer, const DataCopy *copy,
                  const GArray *addresses, GPtrArray *changed)
{
    uint64_t reach = 0;
    for (guint i = sorted_from(addresses, pointer->value); i < addresses->len; i++) {
        const uint64_t address = g_array_index(addresses, uint64_t, i);
        if (address - pointer->value >= MAX_REACH)
            break;
        if (!reach)
            reach = MAX(variables_pointee_size(copy->variables, pointer->address - copy->bias), 1);
        if (address - pointer->value >= reach)
            break;
        PointerName *found = name_at(pointers, pointer, copy, address);
        if (found) {
            found->pointer.first_ns = MIN(found->pointer.first_ns, copy->time_ns);
            found->pointer.last_ns = MAX(found->pointer.last_ns, copy->time_ns);
            g_ptr_array_add(changed, found);
        }
    }
}

static void withdraw(G_GNUC_UNUSED void *offset, void *found, void *changed)
{
    ((PointerName *)found)->pointer.name = "";
    g_ptr_array_add(changed, found);
}

static void examine_one(Pointers *pointers, const DataCopy *copy, uint64_t address, uint64_t value,
                        GPtrArray *changed)
{
    GlobalPointer *pointer = g_hash_table_lookup(pointers->pointers, &address);
    if (!pointer) {
        pointer = g_memdup2(
            &(GlobalPointer){.address = address, .value = value, .seen_ns = copy->time_ns},
            sizeof *pointer);
        g_hash_table_add(pointers->pointers, pointer);
        match(pointers, pointer, copy, pointers->known, changed);
    } else if (!pointer->is_cursor && pointer->value == value) {
        match(pointers, pointer, copy, pointers->fresh, changed);
    } else if (!pointer->is_cursor) {
        pointer->is_cursor = true;
        if (pointer->named)
            g_hash_table_foreach(pointer->named, withdraw, changed);
    }
}

void pointers_examine(Pointers *pointers, const DataCopy *copy, GPtrArray *changed)
{
    const GArray *places = variables_pointers(copy->variables);
    for (guint i = sorted_from(places, copy->start); i < places->len; i++) {
        const uint64_t place = g_array_index(places, uint64_t, i);
        uint64_t value = 0;
        if (place - copy->start + sizeof value > copy->size)
            break;
        memcpy(&value, copy->bytes + (place - copy->start), sizeof value);
        if (value)
            examine_one(pointers, copy, place + copy->bias, value, changed);
    }
}
