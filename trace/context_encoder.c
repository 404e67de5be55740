#include "trace/context_encoder.h"

#include "common/id_table.h"
#include "common/order.h"
#include "trace/chunk_buffer.h"

enum { MAX_RECENT_ADDRESSES = 1 << 15 };

ContextEncoder context_encoder_new(void)
{
    return (ContextEncoder){.fields = g_byte_array_new(),
                            .recent = id_table_new(),
                            .older = id_table_new(),
                            .known_sets = g_new0(KnownSet, 1 << KNOWN_SET_BITS)};
}

void context_encoder_clear(ContextEncoder *encoder)
{
    g_byte_array_unref(encoder->fields);
    g_hash_table_unref(encoder->recent);
    g_hash_table_unref(encoder->older);
    g_free(encoder->known_sets);
}

/* Known sets go too: an address that is used only through them would not stay recent. */
static void age_addresses(ContextEncoder *encoder)
{
    g_hash_table_unref(encoder->older);
    encoder->older = encoder->recent;
    encoder->recent = id_table_new();
    memset(encoder->known_sets, 0, sizeof(KnownSet) << KNOWN_SET_BITS);
}

/* 0 for an address that is not wanted. */
static uint32_t id_of(ContextEncoder *encoder, const RawContext *context, uint64_t address)
{
    uint32_t id = address ? id_table_get(encoder->recent, context->process, address) : 0;
    if (id != NO_ID)
        return id;
    id = id_table_get(encoder->older, context->process, address);
    if (id == NO_ID) {
        if (encoder->pointer_count == INT32_MAX ||
            (address != context->coroutine && !context->is_wanted(context->data, address)))
            return 0;
        id = ++encoder->pointer_count;
    }
    id_table_set(encoder->recent, context->process, address, id);
    return id;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void define_set(ContextEncoder *encoder, const RawContext *context, GByteArray *definition)
{
    uint32_t ids[MAX_CONTEXT_POINTERS];
    for (uint32_t i = 0; i < context->count; i++)
        ids[i] = id_of(encoder, context, context->addresses[i]);
    qsort(ids, context->count, sizeof *ids, compare_ids);
    uint8_t packed[(MAX_CONTEXT_POINTERS + 1) * MAX_VARINT_BYTES];
    uint8_t *end = put_varint(packed, id_of(encoder, context, context->coroutine));
    for (uint32_t i = 0, previous = 0; i < context->count; previous = ids[i++])
        if (ids[i] != previous)
            end = put_varint(end, ids[i] - previous);
    g_byte_array_append(definition, packed, (guint)(end - packed));
}

static uint64_t digest_of(const RawContext *context)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t digest = ((uint64_t)context->process + 1) * multiplier ^ context->coroutine;
    for (uint32_t i = 0; i < context->count; i++)
        digest = ((digest << 29 | digest >> 35) ^ context->addresses[i]) * multiplier;
    return digest | 1;
}

bool context_encoder_add(ContextEncoder *encoder, CallId call, const RawContext *context,
                         GByteArray *definition)
{
    const uint64_t digest = digest_of(context);
    KnownSet *known = &encoder->known_sets[digest >> (64 - KNOWN_SET_BITS)];
    const bool is_new = known->digest != digest;
    if (is_new) {
        if (g_hash_table_size(encoder->recent) >= MAX_RECENT_ADDRESSES)
            age_addresses(encoder);
        define_set(encoder, context, definition);
        *known = (KnownSet){digest, encoder->set_count++};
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
