#include "trace/carried_state.h"

#include "common/arrays.h"
#include "common/order.h"
#include "trace/keeping.h"

/* Destructors of thread-local data run after a thread's end is reported, and rings are read late.
 */
enum { SETTLING_NS = 100 * 1000 * 1000 };

typedef struct {
    RecordType type;
    uint64_t key; /* a later record with the same type and key replaces it */
    GBytes *fields;
} KeptRecord;

/* A thread, or one descriptor number of a process. */
typedef struct {
    ProcessId process;
    uint64_t end_ns; /* of a thread, or 0 */
    uint64_t handle; /* of a descriptor */
    GArray *records; /* KeptRecord */
} Subject;

struct CarriedState {
    GArray *boundaries; /* TraceBoundary */
    PendingCalls *calls;
    GHashTable *threads;     /* Subject by ThreadId */
    GHashTable *descriptors; /* Subject by process << 32 | number */
    GHashTable *ended;       /* the processes that have ended in this section */
};

static void clear_record(void *record)
{
    g_bytes_unref(((KeptRecord *)record)->fields);
}

static void free_subject(void *subject)
{
    g_array_unref(((Subject *)subject)->records);
    g_free(subject);
}

CarriedState *carried_state_new(void)
{
    CarriedState *state = g_new(CarriedState, 1);
    *state = (CarriedState){.boundaries = ARRAY_OF(TraceBoundary),
                            .threads = g_hash_table_new_full(NULL, NULL, NULL, free_subject),
                            .descriptors = g_hash_table_new_full(NULL, NULL, NULL, free_subject),
                            .ended = g_hash_table_new(NULL, NULL)};
    state->calls = pending_calls_new(state->boundaries);
    return state;
}

void carried_state_free(CarriedState *state)
{
    pending_calls_free(state->calls);
    g_array_unref(state->boundaries);
    g_hash_table_unref(state->threads);
    g_hash_table_unref(state->descriptors);
    g_hash_table_unref(state->ended);
    g_free(state);
}

static Subject *add_subject(GHashTable *table, uint64_t key, ProcessId process)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){process, .records = ARRAY_OF(KeptRecord)};
    g_array_set_clear_func(subject->records, clear_record);
    g_hash_table_insert(table, GSIZE_TO_POINTER(key), subject);
    return subject;
}

static void keep(Subject *subject, RecordType type, uint64_t key, Bytes fields)
{
    for (guint i = subject->records->len; i-- > 0;) {
        const KeptRecord *earlier = &g_array_index(subject->records, KeptRecord, i);
        if (earlier->type == type && earlier->key == key)
            g_array_remove_index(subject->records, i);
    }
    const KeptRecord record = {type, key, g_bytes_new(fields.at, bytes_left(&fields))};
    g_array_append_val(subject->records, record);
}

/* Threads may describe two uses of a number out of order, so the higher serial wins. */
static void keep_descriptor(CarriedState *state, RecordType type, ProcessId process,
                            uint64_t handle, Bytes fields)
{
    const uint64_t key = (uint64_t)process << 32 | (uint32_t)handle;
    Subject *subject = g_hash_table_lookup(state->descriptors, GSIZE_TO_POINTER(key));
    if (subject && (int32_t)((handle >> 32) - (subject->handle >> 32)) < 0)
        return;
    if (!subject || subject->handle != handle)
        subject = add_subject(state->descriptors, key, process);
    subject->handle = handle;
    keep(subject, type, 0, fields);
}

void carried_state_see_record(CarriedState *state, RecordType type, uint32_t id, Bytes fields)
{
    const Keeping keeping = record_keeping(type);
    if (keeping != KEEP_WITH_THREAD && keeping != KEEP_WITH_DESCRIPTOR)
        return;
    Bytes in = fields;
    const uint32_t first = bytes_u32(&in);
    const uint64_t second = bytes_number(&in);
    if (keeping == KEEP_WITH_DESCRIPTOR) {
        keep_descriptor(state, type, first, second, fields);
        return;
    }
    Subject *thread = type == RECORD_THREAD
                          ? add_subject(state->threads, id, first)
                          : g_hash_table_lookup(state->threads, GUINT_TO_POINTER(first));
    if (thread)
        keep(thread, type, second, fields);
}

void carried_state_add_boundary(CarriedState *state, const TraceBoundary *boundary)
{
    g_array_append_vals(state->boundaries, boundary, 1);
}

void carried_state_end_thread(CarriedState *state, ThreadId id, uint64_t end_ns)
{
    Subject *thread = g_hash_table_lookup(state->threads, GUINT_TO_POINTER(id));
    if (thread)
        thread->end_ns = end_ns;
}

void carried_state_end_process(CarriedState *state, ProcessId process)
{
    g_hash_table_add(state->ended, GUINT_TO_POINTER(process));
}

PendingCalls *carried_state_calls(const CarriedState *state)
{
    return state->calls;
}

size_t carried_state_size(const CarriedState *state)
{
    return (size_t)g_hash_table_size(state->threads) + g_hash_table_size(state->descriptors);
}

/* A thread's own record has no id, so it is restated with one. */
static void write_records(const Subject *subject, ThreadId thread, ChunkBuffer *chunk)
{
    FOR_EACH(const KeptRecord, record, subject->records) {
        if (record->type == RECORD_THREAD)
            append_varint(chunk->fields, thread);
        g_byte_array_append(chunk->fields, g_bytes_get_data(record->fields, NULL),
                            (guint)g_bytes_get_size(record->fields));
        chunk_buffer_end_record(chunk, record->type == RECORD_THREAD ? RECORD_CARRIED_THREAD
                                                                     : record->type);
    }
}

static void put_event(GByteArray *fields, const TraceEvent *event)
{
    const uint64_t numbers[] = {event->time_ns, event->stack, event_kind(event), event->object,
                                event->value};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        append_varint(fields, numbers[i]);
}

/* Returns false if the thread is over, and can be forgotten. */
static bool write_thread(CarriedState *state, ThreadId id, uint64_t now_ns, ChunkBuffer *chunk)
{
    const Subject *thread = g_hash_table_lookup(state->threads, GUINT_TO_POINTER(id));
    g_autoptr(GArray) calls = pending_calls_take(state->calls, id, thread->end_ns);
    if (g_hash_table_contains(state->ended, GUINT_TO_POINTER(thread->process)) ||
        (!calls && thread->end_ns && thread->end_ns + SETTLING_NS < now_ns))
        return false;
    write_records(thread, id, chunk);
    for (guint i = 0; calls && i < calls->len; i++) {
        const PendingCall *call = &g_array_index(calls, PendingCall, i);
        pending_calls_restore(state->calls, id, call);
        append_varint(chunk->fields, id);
        append_varint(chunk->fields, call->number);
        put_event(chunk->fields, &call->entry);
        put_event(chunk->fields, &call->exit);
        chunk_buffer_end_record(chunk, RECORD_CARRIED_CALL);
    }
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(GPOINTER_TO_SIZE(left), GPOINTER_TO_SIZE(right));
}

void carried_state_write(CarriedState *state, uint64_t now_ns, ChunkBuffer *chunk)
{
    g_autoptr(GList) threads = g_list_sort(g_hash_table_get_keys(state->threads), compare_keys);
    for (const GList *id = threads; id; id = id->next)
        if (!write_thread(state, GPOINTER_TO_UINT(id->data), now_ns, chunk))
            g_hash_table_remove(state->threads, id->data);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, state->descriptors);
    for (Subject *descriptor; g_hash_table_iter_next(&iterator, NULL, (void **)&descriptor);) {
        if (g_hash_table_contains(state->ended, GUINT_TO_POINTER(descriptor->process)))
            g_hash_table_iter_remove(&iterator);
        else
            write_records(descriptor, NO_ID, chunk);
    }
    g_hash_table_remove_all(state->ended);
    pending_calls_age(state->calls, now_ns - MIN(now_ns, SETTLING_NS));
}
