#include "collector/loops/callee_changes.h"

#include "effects.h"

enum { MAX_INSTRUCTIONS = 600, READ_BYTES = 256 };

struct CalleeChanges {
    ElfImage *image;
    GHashTable *known; /* by address, 1 more than the RegisterSet */
    GHashTable *visited;
    GArray *pending; /* addresses */
};

CalleeChanges *callee_changes_new(ElfImage *image)
{
    CalleeChanges *changes = g_new(CalleeChanges, 1);
    *changes = (CalleeChanges){image, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                               ARRAY_OF(uint64_t)};
    return changes;
}

void callee_changes_free(CalleeChanges *changes)
{
    g_hash_table_unref(changes->known);
    g_hash_table_unref(changes->visited);
    g_array_unref(changes->pending);
    g_free(changes);
}

/* Follows a straight run of code, and leaves the rest of it and its targets pending. */
static RegisterSet follow(CalleeChanges *changes, uint64_t start)
{
    uint8_t bytes[READ_BYTES];
    const size_t size = MIN(image_available(changes->image, start), sizeof bytes);
    if (size == 0 || !image_read(changes->image, start, bytes, size))
        return CALLER_SAVED_REGISTERS;
    RegisterSet changed = 0;
    uint64_t at = start;
    do {
        Effect effect;
        if (!g_hash_table_add(changes->visited, GSIZE_TO_POINTER(at)))
            return changed;
        if (!effect_decode(bytes + (at - start), size - (at - start), at, &effect))
            return CALLER_SAVED_REGISTERS;
        const bool has_target = effect.flow != FLOW_ON && effect.flow != FLOW_RETURN;
        if (has_target && effect.left.kind != OPERAND_CONSTANT)
            return CALLER_SAVED_REGISTERS;
        if (has_target)
            g_array_append_val(changes->pending, effect.left.constant);
        changed |= effect.flow == FLOW_CALL ? 0 : effect.changes & CALLER_SAVED_REGISTERS;
        at += effect.size;
        if (effect.flow == FLOW_RETURN || effect.flow == FLOW_JUMP)
            return changed;
        if (effect.flow == FLOW_CALL) { /* the callee first: it is the likelier to end the search */
            g_array_insert_val(changes->pending, changes->pending->len - 1, at);
            return changed;
        }
    } while (at - start + MAX_INSTRUCTION_BYTES <= size);
    g_array_append_val(changes->pending, at);
    return changed;
}

RegisterSet callee_changes_find(CalleeChanges *changes, uint64_t callee)
{
    const guint known =
        GPOINTER_TO_UINT(g_hash_table_lookup(changes->known, GSIZE_TO_POINTER(callee)));
    if (known)
        return (RegisterSet)(known - 1);
    GArray *pending = g_array_set_size(changes->pending, 0);
    g_hash_table_remove_all(changes->visited);
    RegisterSet changed = follow(changes, callee);
    while (pending->len > 0 && changed != CALLER_SAVED_REGISTERS) {
        const uint64_t next = g_array_index(pending, uint64_t, pending->len - 1);
        const guint earlier =
            GPOINTER_TO_UINT(g_hash_table_lookup(changes->known, GSIZE_TO_POINTER(next)));
        g_array_set_size(pending, pending->len - 1);
        changed |= earlier ? (RegisterSet)(earlier - 1)
                   : g_hash_table_size(changes->visited) < MAX_INSTRUCTIONS
                       ? follow(changes, next)
                       : CALLER_SAVED_REGISTERS;
    }
    g_hash_table_insert(changes->known, GSIZE_TO_POINTER(callee), GUINT_TO_POINTER(changed + 1u));
    return changed;
}
