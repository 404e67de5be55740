#include "collector/breakpoints/covered_bytes.h"

#include "collector/breakpoints/keeper/protocol.h"
#include "common/arrays.h"
#include "common/hash_table.h"

#include <unistd.h>

struct CoveredBytes {
    GHashTable *by_address;
};

/* Returns -1 if nothing is mapped there. */
static int byte_at(int memory, const void *address)
{
    uint8_t byte = 0;
    return pread(memory, &byte, 1, (off_t)address) == 1 ? byte : -1;
}

CoveredBytes *covered_bytes_new(const CoveredBytes *parent)
{
    const CoveredBytes covered = {g_hash_table_new(NULL, NULL)};
    if (parent)
        HASH_TABLE_FOR_EACH(parent->by_address, address, byte)
            g_hash_table_insert(covered.by_address, address, byte);
    return g_memdup2(&covered, sizeof covered);
}

void covered_bytes_free(CoveredBytes *covered)
{
    g_hash_table_unref(covered->by_address);
    g_free(covered);
}

void covered_bytes_add(CoveredBytes *covered, int memory, const GArray *breakpoints)
{
    HASH_TABLE_FOR_EACH(covered->by_address, address, byte) {
        const int found = byte_at(memory, address);
        /* The byte is still there if the keeper has yet to obey. */
        if (found != TRAP_BYTE && found != GPOINTER_TO_INT(byte))
            g_hash_table_iter_remove(iterator);
    }
    FOR_EACH(const Breakpoint, breakpoint, breakpoints) {
        void *address = (void *)breakpoint->address;
        const int found =
            g_hash_table_contains(covered->by_address, address) ? -1 : byte_at(memory, address);
        if (found >= 0 && found != TRAP_BYTE)
            g_hash_table_insert(covered->by_address, address, GINT_TO_POINTER(found));
    }
}

void covered_bytes_restore(const CoveredBytes *covered, int memory)
{
    HASH_TABLE_FOR_EACH(covered->by_address, address, byte)
        if (byte_at(memory, address) == TRAP_BYTE)
            (void)!pwrite(memory, &(uint8_t){(uint8_t)GPOINTER_TO_INT(byte)}, 1, (off_t)address);
}
