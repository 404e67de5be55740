#include "graphsh/model/memo.h"

typedef struct MemoEntry {
    const void *key;
    void *value;
    GDestroyNotify free_value;
    struct MemoEntry *earlier;
} MemoEntry;

struct Memo {
    MemoEntry *_Atomic latest; /* the list only grows, so it is read without the lock */
    GMutex lock;
    GCond grown;
    GPtrArray *claimed; /* keys */
};

Memo *memo_new(void)
{
    Memo *memo = g_new0(Memo, 1);
    g_mutex_init(&memo->lock);
    g_cond_init(&memo->grown);
    memo->claimed = g_ptr_array_new();
    return memo;
}

void memo_free(Memo *memo)
{
    for (MemoEntry *entry = memo->latest, *earlier; entry; entry = earlier) {
        earlier = entry->earlier;
        entry->free_value(entry->value);
        g_free(entry);
    }
    g_mutex_clear(&memo->lock);
    g_cond_clear(&memo->grown);
    g_ptr_array_unref(memo->claimed);
    g_free(memo);
}

const void *memo_find(const Memo *memo, const void *key)
{
    for (const MemoEntry *entry = memo->latest; entry; entry = entry->earlier)
        if (entry->key == key)
            return entry->value;
    return NULL;
}

const void *memo_claim(Memo *memo, const void *key)
{
    const void *value = memo_find(memo, key);
    if (value)
        return value;
    g_mutex_lock(&memo->lock);
    if (g_ptr_array_find(memo->claimed, key, NULL))
        while (!(value = memo_find(memo, key)))
            g_cond_wait(&memo->grown, &memo->lock);
    else
        g_ptr_array_add(memo->claimed, (void *)key);
    g_mutex_unlock(&memo->lock);
    return value;
}

const void *memo_put(Memo *memo, const void *key, void *value, GDestroyNotify free_value)
{
    g_mutex_lock(&memo->lock);
    const MemoEntry entry = {key, value, free_value, memo->latest};
    memo->latest = g_memdup2(&entry, sizeof entry);
    g_cond_broadcast(&memo->grown);
    g_mutex_unlock(&memo->lock);
    return value;
}
