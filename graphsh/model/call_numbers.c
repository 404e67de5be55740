#include "graphsh/model/call_numbers.h"

CallNumbers call_numbers_new(const CallTree *tree)
{
    const uint32_t threads = tree_summary(tree)->threads;
    CallNumbers numbers = {tree, g_new(uint32_t, threads), 0};
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        g_hash_table_insert(firsts, (void *)tree_trace(tree, i), GUINT_TO_POINTER(numbers.count));
        numbers.count += trace_summary(tree_trace(tree, i))->calls;
    }
    for (TreeThreadId id = 0; id < threads; id++)
        numbers.firsts[id] =
            GPOINTER_TO_UINT(g_hash_table_lookup(firsts, tree_thread(tree, id)->trace));
    return numbers;
}

void call_numbers_clear(CallNumbers *numbers)
{
    g_free(numbers->firsts);
}
