#include "collector/runtimes/code_history.h"

#include "common/arrays.h"

enum { BLOCK_BYTES = 4096, LARGEST_CODE_BYTES = 16 << 20, MAX_COPIES = 1 << 21 };

struct CodeHistory {
    GStringChunk *names;
    GHashTable *blocks; /* by block of addresses: the CodeEntry that touch it, oldest first */
    uint64_t copies;
};

CodeHistory *code_history_new(void)
{
    const CodeHistory history = {
        g_string_chunk_new(BLOCK_BYTES),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref), 0};
    return g_memdup2(&history, sizeof history);
}

void code_history_free(CodeHistory *history)
{
    g_string_chunk_free(history->names);
    g_hash_table_unref(history->blocks);
    g_free(history);
}

const char *code_history_add(CodeHistory *history, const CodeEntry *entry)
{
    if (history->copies++ >= MAX_COPIES)
        return NULL;
    CodeEntry kept = *entry;
    kept.name = g_string_chunk_insert_const(history->names, entry->name);
    kept.bytes = MIN(entry->bytes, LARGEST_CODE_BYTES);
    for (uint64_t block = kept.start / BLOCK_BYTES;
         kept.bytes && block <= (kept.start + kept.bytes - 1) / BLOCK_BYTES; block++) {
        GArray *entries = g_hash_table_lookup(history->blocks, (void *)block);
        if (!entries)
            g_hash_table_insert(history->blocks, (void *)block, entries = ARRAY_OF(CodeEntry));
        g_array_append_val(entries, kept);
        history->copies += block > kept.start / BLOCK_BYTES;
    }
    return kept.name;
}

CodeVerdict code_history_judge(const CodeHistory *history, uint64_t address, uint64_t from_ns,
                               uint64_t until_ns)
{
    const GArray *entries = g_hash_table_lookup(history->blocks, (void *)(address / BLOCK_BYTES));
    const char *name = NULL, *latest = NULL;
    for (guint i = entries && history->copies < MAX_COPIES ? entries->len : 0; i-- > 0;) {
        const CodeEntry *entry = &g_array_index(entries, CodeEntry, i);
        if (address - entry->start >= entry->bytes)
            continue;
        latest = latest ?: entry->name;
        if (entry->earliest_ns > until_ns)
            continue;
        if (name && name != entry->name)
            return (CodeVerdict){NULL, true};
        name = entry->name;
        if (entry->latest_ns <= from_ns)
            break;
    }
    return (CodeVerdict){name, name != latest};
}
