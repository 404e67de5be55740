#include "trace/event_encoder.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

enum { BUCKET_BITS = 14, WAYS = 4 };

/* Each way is 16 bits of a body's hash above its slot, newest first. A way is only a hint: its
 * slot may have been filled again since. */
typedef struct {
    uint32_t ways[WAYS];
} Bucket;

struct EventEncoder {
    EventSlot slots[SLOT_COUNT];
    Bucket buckets[1 << BUCKET_BITS];
    uint8_t *start[COLUMN_COUNT], *end[COLUMN_COUNT];
    uint16_t newest, visited;
    bool mispredicts;  /* often, in the last run */
    GArray *unvisited; /* EventSlot: from before a restart */
};

EventEncoder *event_encoder_new(size_t capacity)
{
    /* The slots are read at random and fill one huge page, which spares most misses in the TLB. */
    EventEncoder *encoder = g_aligned_alloc(1, sizeof *encoder, sizeof encoder->slots);
    madvise(encoder->slots, sizeof encoder->slots, MADV_HUGEPAGE);
    encoder->newest = encoder->visited = 0;
    encoder->mispredicts = false;
    encoder->unvisited = g_array_new(false, false, sizeof(EventSlot));
    event_encoder_restart(encoder);
    for (EventColumn column = 0; column < COLUMN_COUNT; column++)
        encoder->start[column] = encoder->end[column] = g_malloc(capacity);
    return encoder;
}

void event_encoder_free(EventEncoder *encoder)
{
    for (EventColumn column = 0; column < COLUMN_COUNT; column++)
        g_free(encoder->start[column]);
    g_array_unref(encoder->unvisited);
    g_aligned_free(encoder);
}

void event_encoder_restart(EventEncoder *encoder)
{
    /* A writer whose bodies nobody visits must not gather them. */
    if (encoder->unvisited->len >= SLOT_COUNT)
        g_array_set_size(encoder->unvisited, 0);
    while (encoder->visited != encoder->newest)
        g_array_append_val(encoder->unvisited, encoder->slots[++encoder->visited]);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        encoder->slots[i] = (EventSlot){.kind = KIND_NONE};
    memset(encoder->buckets, 0, sizeof encoder->buckets);
    encoder->newest = encoder->visited = 0;
}

static inline void put(EventEncoder *encoder, EventColumn column, uint64_t number)
{
    encoder->end[column] = put_varint(encoder->end[column], number);
}

static inline bool holds(const EventSlot *slot, const TraceEvent *event)
{
    return ((slot->stack ^ event->stack) | (slot->kind ^ event_kind(event)) |
            (slot->object ^ event->object) | (slot->value ^ event->value)) == 0;
}

static inline uint64_t hash_body(const TraceEvent *event)
{
    uint64_t place = (uint64_t)event_kind(event) << 32 | event->stack;
    uint64_t sum = place * 0x9e3779b97f4a7c15U + event->object * 0xc2b2ae3d27d4eb4fU +
                   event->value * 0x165667b19e3779f9U;
    return (sum ^ sum >> 32) * 0x9e3779b97f4a7c15U;
}

/* Writes how the event differs from `base`, and gives it the oldest slot. Returns its code. */
static inline uint8_t add_body(EventEncoder *encoder, const TraceEvent *event, EventSlot base)
{
    uint8_t code = CODE_NEW;
    if (event->stack != base.stack) {
        code |= NEW_STACK;
        put(encoder, COLUMN_PLACES, event->stack);
    }
    if (event_kind(event) != base.kind) {
        code |= NEW_KIND;
        put(encoder, COLUMN_PLACES, event_kind(event));
    }
    if (event->object != base.object) {
        code |= NEW_OBJECT;
        put(encoder, COLUMN_VALUES, zigzag(event->object - base.object));
    }
    if (event->value != base.value) {
        code |= NEW_VALUE;
        put(encoder, COLUMN_VALUES, zigzag(event->value - base.value));
    }
    encoder->slots[++encoder->newest] = (EventSlot){event->stack, event_kind(event), event->object,
                                                    event->value, base.successor,    0};
    return code;
}

/* Returns the slot of an event that was not the one predicted. */
static inline uint16_t encode_mispredicted(EventEncoder *encoder, const TraceEvent *event,
                                           uint16_t predicted, uint8_t *code)
{
    uint64_t hash = hash_body(event);
    uint32_t *ways = encoder->buckets[hash >> (64 - BUCKET_BITS)].ways;
    uint32_t tag = (uint16_t)(hash >> 32);
    for (size_t way = 0; way < WAYS; way++) {
        uint16_t slot = (uint16_t)ways[way];
        if (ways[way] >> 16 == tag && holds(&encoder->slots[slot], event)) {
            *code = CODE_SLOT;
            *encoder->end[COLUMN_SLOTS_LOW]++ = (uint8_t)slot;
            *encoder->end[COLUMN_SLOTS_HIGH]++ = (uint8_t)(slot >> 8);
            return slot;
        }
    }
    *code = add_body(encoder, event, encoder->slots[predicted]);
    Bucket older;
    memcpy(&older, ways, sizeof older);
    memcpy(ways + 1, &older, sizeof older - sizeof *ways);
    ways[0] = tag << 16 | encoder->newest;
    return encoder->newest;
}

/* A busy server evicts the buckets between two runs. GCC drops a call of a function that only
 * prefetches. */
G_ALWAYS_INLINE static inline void prefetch_buckets(const EventEncoder *encoder,
                                                    const TraceEvent *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&encoder->buckets[hash_body(&events[i]) >> (64 - BUCKET_BITS)]);
}

void event_encoder_add(EventEncoder *encoder, ThreadId thread, ThreadPosition *position,
                       const TraceEvent *events, size_t count)
{
    put(encoder, COLUMN_RUNS, thread);
    put(encoder, COLUMN_RUNS, count);

    uint8_t *codes = encoder->end[COLUMN_CODES], *delays = encoder->end[COLUMN_DELAYS];
    uint64_t time_ns = position->time_ns;
    uint16_t previous = position->slot;
    size_t mispredicted = 0;
    if (encoder->mispredicts)
        prefetch_buckets(encoder, events, count);
    for (size_t i = 0; i < count; i++) {
        const TraceEvent *event = &events[i];
        uint16_t slot = encoder->slots[previous].successor;
        uint8_t code = CODE_PREDICTED;
        if (!holds(&encoder->slots[slot], event)) {
            slot = encode_mispredicted(encoder, event, slot, &code);
            encoder->slots[previous].successor = slot;
            mispredicted++;
        }
        previous = slot;

        uint64_t delay_ns = MAX(event->time_ns, time_ns) - time_ns;
        time_ns += delay_ns;
        codes[i] = code;
        delays[i] = (uint8_t)MIN(delay_ns, LONG_DELAY);
        if (delay_ns >= LONG_DELAY)
            put(encoder, COLUMN_LONG_DELAYS, delay_ns - LONG_DELAY);
    }
    encoder->mispredicts = mispredicted > count / 16;
    encoder->end[COLUMN_CODES] += count;
    encoder->end[COLUMN_DELAYS] += count;
    *position = (ThreadPosition){time_ns, previous};
}

void event_encoder_visit_novel(EventEncoder *encoder, void (*visit)(void *, const TraceEvent *),
                               void *data)
{
    for (guint i = 0; i < encoder->unvisited->len; i++) {
        const TraceEvent event = slot_event(&g_array_index(encoder->unvisited, EventSlot, i));
        visit(data, &event);
    }
    if (encoder->unvisited->len > 0)
        g_array_set_size(encoder->unvisited, 0);
    while (encoder->visited != encoder->newest) {
        const TraceEvent event = slot_event(&encoder->slots[++encoder->visited]);
        visit(data, &event);
    }
}

ByteSpan event_encoder_column(const EventEncoder *encoder, EventColumn column)
{
    return (ByteSpan){encoder->start[column],
                      (size_t)(encoder->end[column] - encoder->start[column])};
}

size_t event_encoder_size(const EventEncoder *encoder)
{
    size_t size = 0;
    for (EventColumn column = 0; column < COLUMN_COUNT; column++)
        size += event_encoder_column(encoder, column).size;
    return size;
}

void event_encoder_clear(EventEncoder *encoder)
{
    memcpy(encoder->end, encoder->start, sizeof encoder->end);
}
