#include "trace/context_encoder.h"

#include "common/id_table.h"
#include "trace/chunk_buffer.h"

enum { MAX_RECENT_ADDRESSES = 1 << 15, REFUSALS_CACHED = 64 };
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

ContextEncoder context_encoder_new(void)
{
    return (ContextEncoder){.fields = g_byte_array_new(),
                            .recent = id_table_new(),
                            .older = id_table_new(),
                            .cached_addresses = g_new0(CachedAddress, 1 << CACHE_BITS),
                            .cached_sets = g_new0(CachedSet, 1 << CACHE_BITS)};
}

void context_encoder_clear(ContextEncoder *encoder)
{
    g_byte_array_unref(encoder->fields);
    g_hash_table_unref(encoder->recent);
    g_hash_table_unref(encoder->older);
    g_free(encoder->cached_addresses);
    g_free(encoder->cached_sets);
}

/* The cache goes too: an address that is found only there would not stay recent. */
static void age_addresses(ContextEncoder *encoder)
{
    g_hash_table_unref(encoder->older);
    encoder->older = encoder->recent;
    encoder->recent = id_table_new();
    memset(encoder->cached_addresses, 0, sizeof(CachedAddress) << CACHE_BITS);
}

/* 0 for an address that is not wanted. */
G_GNUC_NO_INLINE static uint32_t look_up(ContextEncoder *encoder, const RawContext *context,
                                         uint64_t address)
{
    if (address != context->coroutine && !context->is_wanted(context->data, address))
        return 0;
    uint32_t id = id_table_get(encoder->recent, context->process, address);
    if (id != NO_ID)
        return id;
    id = id_table_get(encoder->older, context->process, address);
    if (id == NO_ID && encoder->pointer_count == INT32_MAX - 1)
        return 0;
    id = id == NO_ID ? ++encoder->pointer_count : id;
    id_table_set(encoder->recent, context->process, address, id);
    return id;
}

static inline uint32_t id_of(ContextEncoder *encoder, const RawContext *context, uint64_t address)
{
    if (!address)
        return 0;
    CachedAddress *cached =
        &encoder->cached_addresses[(address + context->process) * HASH_MULTIPLIER >>
                                   (64 - CACHE_BITS)];
    if (cached->address != address || cached->process != context->process ||
        (!cached->id && cached->refusals-- == 0))
        *cached = (CachedAddress){address, context->process, look_up(encoder, context, address),
                                  REFUSALS_CACHED};
    return cached->id;
}

/* qsort() takes five times as long for so few. Ids count up as they are first seen, and the newest
 * objects are held by the innermost frames, so from last to first they are nearly in order. */
static void define_set(uint32_t coroutine, const uint32_t *ids, uint32_t count,
                       GByteArray *definition)
{
    uint32_t sorted[1 + MAX_CONTEXT_POINTERS];
    sorted[0] = 0;
    for (uint32_t i = 1; i <= count; i++) {
        const uint32_t id = ids[count - i];
        uint32_t *place = &sorted[i];
        for (; place[-1] > id; place--)
            *place = place[-1];
        *place = id;
    }
    uint8_t packed[(MAX_CONTEXT_POINTERS + 1) * MAX_VARINT_BYTES];
    uint8_t *end = put_varint(packed, coroutine);
    for (uint32_t i = 1; i <= count; i++)
        if (sorted[i] != sorted[i - 1])
            end = put_varint(end, sorted[i] - sorted[i - 1]);
    g_byte_array_append(definition, packed, (guint)(end - packed));
}

bool context_encoder_add(ContextEncoder *encoder, CallId call, const RawContext *context,
                         GByteArray *definition)
{
    if (g_hash_table_size(encoder->recent) >= MAX_RECENT_ADDRESSES)
        age_addresses(encoder);
    const uint32_t coroutine = id_of(encoder, context, context->coroutine);
    uint32_t ids[MAX_CONTEXT_POINTERS], count = 0;
    uint64_t digest = (coroutine + UINT64_C(1)) * HASH_MULTIPLIER;
    for (uint32_t i = 0; i < context->count; i++) {
        const uint32_t id = id_of(encoder, context, context->addresses[i]);
        if (id) {
            ids[count++] = id;
            digest = ((digest << 29 | digest >> 35) ^ id) * HASH_MULTIPLIER;
        }
    }
    CachedSet *known = &encoder->cached_sets[digest >> (64 - CACHE_BITS)];
    const bool is_new = known->digest != (digest | 1);
    if (is_new) {
        define_set(coroutine, ids, count, definition);
        *known = (CachedSet){digest | 1, encoder->set_count++};
    }
    uint8_t packed[2 * MAX_VARINT_BYTES];
    uint8_t *end = put_varint(packed, call - encoder->previous_call);
    end = put_varint(end, zigzag((uint64_t)known->set - encoder->previous_set));
    g_byte_array_append(encoder->fields, packed, (guint)(end - packed));
    encoder->previous_call = call;
    encoder->previous_set = known->set;
    return is_new;
}

void context_encoder_restart(ContextEncoder *encoder)
{
    g_byte_array_set_size(encoder->fields, 0);
    encoder->previous_call = encoder->previous_set = 0;
}

void context_encoder_forget_sets(ContextEncoder *encoder)
{
    memset(encoder->cached_sets, 0, sizeof(CachedSet) << CACHE_BITS);
    encoder->set_count = 0;
}
