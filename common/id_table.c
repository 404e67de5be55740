#include "common/id_table.h"

#include "common/ids.h"

typedef struct {
    uint64_t first, second;
    uint32_t id;
} IdEntry;

/* The seed is random, so that a crafted file cannot make keys collide. */
static uint64_t secret;

static uint64_t stir(uint64_t bits)
{
    __uint128_t product = (__uint128_t)(bits ^ secret) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static guint hash_entry(gconstpointer key)
{
    const IdEntry *entry = key;
    return (guint)stir(stir(entry->first) + entry->second);
}

static gboolean same_key(gconstpointer left, gconstpointer right)
{
    const IdEntry *a = left, *b = right;
    return a->first == b->first && a->second == b->second;
}

GHashTable *id_table_new(void)
{
    static gsize seeded;
    if (g_once_init_enter(&seeded)) {
        secret = (uint64_t)g_random_int() << 32 | g_random_int();
        g_once_init_leave(&seeded, 1);
    }
    return g_hash_table_new_full(hash_entry, same_key, g_free, NULL);
}

uint32_t id_table_get(GHashTable *table, uint64_t first, uint64_t second)
{
    const IdEntry *entry = g_hash_table_lookup(table, &(IdEntry){first, second, NO_ID});
    return entry ? entry->id : NO_ID;
}

void id_table_set(GHashTable *table, uint64_t first, uint64_t second, uint32_t id)
{
    IdEntry entry = {first, second, id};
    g_hash_table_add(table, g_memdup2(&entry, sizeof entry));
}

void id_table_remove(GHashTable *table, uint64_t first, uint64_t second)
{
    g_hash_table_remove(table, &(IdEntry){first, second, NO_ID});
}
