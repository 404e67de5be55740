#include "collector/protocols/keyed_calls.h"

static bool is_answered(const CallsOfKey *entry)
{
    return entry->calls == entry->replies;
}

static CallsOfKey *find(KeyedCalls *calls, uint64_t key)
{
    if (!is_answered(&calls->first) && calls->first.key == key)
        return &calls->first;
    return calls->others ? g_hash_table_lookup(calls->others, &key) : NULL;
}

static CallsOfKey *add_key(KeyedCalls *calls, uint64_t key)
{
    const CallsOfKey entry = {.key = key, .serial = calls->serials++};
    if (is_answered(&calls->first)) {
        calls->first = entry;
        return &calls->first;
    }
    if (!calls->others)
        calls->others = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (g_hash_table_size(calls->others) == MAX_UNANSWERED_KEYS)
        g_hash_table_remove_all(calls->others);
    CallsOfKey *added = g_memdup2(&entry, sizeof entry);
    g_hash_table_add(calls->others, added);
    return added;
}

uint64_t keyed_calls_add(KeyedCalls *calls, uint64_t key)
{
    CallsOfKey *entry = find(calls, key);
    if (!entry)
        entry = add_key(calls, key);
    return (uint64_t)++entry->calls << 32 | entry->serial;
}

uint64_t keyed_calls_answer(KeyedCalls *calls, uint64_t key)
{
    CallsOfKey *entry = find(calls, key);
    if (!entry)
        return NO_EXCHANGE;
    const uint64_t exchange = (uint64_t)++entry->replies << 32 | entry->serial;
    if (entry != &calls->first && is_answered(entry))
        g_hash_table_remove(calls->others, &key);
    return exchange;
}

void keyed_calls_clear(KeyedCalls *calls)
{
    g_clear_pointer(&calls->others, g_hash_table_unref);
}
