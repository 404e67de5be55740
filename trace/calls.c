#include "trace/calls.h"

#include "common/column.h"
#include "common/id_table.h"

/* How far back an exit looks for its call. */
enum { OPEN_CALLS_SEARCHED = 64 };

CallLoader *calls_new(Loader *loader)
{
    CallLoader *calls = g_new0(CallLoader, 1);
    calls->loader = loader;
    calls->trace = loader->trace;
    calls->threads = g_array_new(false, false, sizeof(ThreadDecoder));
    calls->left_out = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    calls->births = g_array_new(false, false, sizeof(CallId));
    calls->found = g_array_new(false, false, sizeof(CallId));
    return calls;
}

void calls_free(CallLoader *calls)
{
    g_array_unref(calls->threads);
    g_hash_table_unref(calls->left_out);
    g_array_unref(calls->births);
    g_array_unref(calls->found);
    g_free(calls->slots);
    g_free(calls->earlier_probed);
    g_free(calls);
}

/* Returns the array with room for `needed` elements, or as it was after refusing the file. */
static void *reserve(Loader *loader, void *array, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return array;
    if (needed > MAX_IDS) {
        loader_refuse(loader, "it is over the limit of 2,147,483,647 calls");
        return array;
    }
    size_t grown = MIN(needed + needed / 2, MAX_IDS);
    if (!loader_spend(loader, (grown - *capacity) * size))
        return array;
    void *moved = g_try_realloc_n(array, grown, size);
    if (!moved) {
        loader_refuse(loader, "there is not enough memory for its calls");
        return array;
    }
    *capacity = grown;
    return column_advise(moved);
}

/* An event adds at most one of each. */
bool calls_reserve_for_events(CallLoader *calls, size_t count)
{
    Loader *loader = calls->loader;
    Trace *trace = calls->trace;
    const size_t most_calls = trace->summary.calls + count;
    trace->calls =
        reserve(loader, trace->calls, &calls->capacity.calls, most_calls, sizeof(StoredCall));
    trace->block_runs = reserve(loader, trace->block_runs, &calls->capacity.blocks,
                                most_calls / BLOCK_CALLS + 1, sizeof(uint32_t));
    trace->runs = reserve(loader, trace->runs, &calls->capacity.runs, trace->run_count + count,
                          sizeof(CallRun));
    trace->bodies = reserve(loader, trace->bodies, &calls->capacity.bodies,
                            loader->body_count + count, sizeof(CallBody));
    trace->entries = reserve(loader, trace->entries, &calls->capacity.entries,
                             calls->entry_count + count, sizeof(TimedCall));
    calls->earlier_probed = reserve(loader, calls->earlier_probed, &calls->capacity.earlier_probed,
                                    calls->entry_count + count, sizeof(uint32_t));
    trace->outcomes = reserve(loader, trace->outcomes, &calls->capacity.outcomes,
                              calls->outcome_count + count, sizeof(CallOutcome));
    return !loader->refusal;
}

bool calls_add_decoders(CallLoader *calls)
{
    const Window *window = calls->loader->window;
    for (ThreadId id = calls->threads->len; id < calls->trace->threads->len; id++) {
        const bool is_wanted =
            !window || window_wants_thread(window, trace_thread(calls->trace, id));
        const ThreadDecoder decoder = {
            .open = NO_ID, .probed = NO_ID, .side = is_wanted ? BEFORE_WINDOW : AFTER_WINDOW};
        if (!loader_append(calls->loader, calls->threads, &decoder))
            return false;
    }
    return true;
}

static uint32_t flags_of_entry(EventFlags flags)
{
    return CALL_TIMED | (flags & EVENT_WAITED ? CALL_WAITED : 0) |
           (flags & EVENT_FOUND ? CALL_FOUND : 0) | (flags & EVENT_PROBED ? CALL_PROBED : 0) |
           (flags & EVENT_TAIL_CALLED ? CALL_TAIL_CALLED : 0);
}

static uint32_t add_body(CallLoader *calls, CallBody body)
{
    calls->trace->bodies[calls->loader->body_count] = body;
    return calls->loader->body_count++;
}

static void define_body(CallLoader *calls, EventSlot *slot)
{
    GArray *stacks = calls->loader->stacks, *boundaries = calls->trace->boundaries;
    const TraceBoundary *boundary = AT(boundaries, TraceBoundary, boundary_of(slot));
    CallBody body = {.object = slot->object,
                     .value = slot->value,
                     .stack = slot->stack,
                     .boundary = boundary_of(slot),
                     .role = (uint8_t)boundary->role};
    if (phase_of(slot) == PHASE_WHOLE)
        body.flags = CALL_RETURNED;
    else if (boundary->role != ROLE_SAMPLE)
        body.flags = flags_of_entry(flags_of(slot)) % CALL_BOUNDED;
    /* A sample without a stack has no frame, so it goes under the cut root. */
    if (boundary->function == NO_ID && body.stack == STACK_WHOLE)
        body.stack = STACK_CUT;
    body.cut = AT(stacks, Stack, body.stack)->cut;
    slot->detail = add_body(calls, body);
}

static void define_outcome(CallLoader *calls, EventSlot *slot)
{
    slot->detail = calls->outcome_count++;
    calls->trace->outcomes[slot->detail] =
        phase_of(slot) == PHASE_END
            ? (CallOutcome){.result = (int64_t)slot->value}
            : (CallOutcome){slot->object, (int64_t)slot->value, slot->stack > 1 ? slot->stack : 0};
}

static void define_detail(CallLoader *calls, EventSlot *slot)
{
    if (phase_of(slot) <= PHASE_ENTER)
        define_body(calls, slot);
    else if (phase_of(slot) == PHASE_EXIT || phase_of(slot) == PHASE_END)
        define_outcome(calls, slot);
}

static inline CallId add_call(Trace *trace, ThreadId thread, uint64_t start_ns, uint32_t body)
{
    const CallId id = trace->summary.calls++;
    if (!continues_run(trace, thread, start_ns))
        trace->runs[trace->run_count++] = (CallRun){start_ns, thread, id};
    const uint32_t run = trace->run_count - 1;
    store_call(trace, id, run, start_ns - trace->runs[run].start_ns, body);
    trace->summary.cut_calls += trace->bodies[body].cut;
    return id;
}

static void enter_call(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                       const EventSlot *slot)
{
    Trace *trace = calls->trace;
    const Role role = trace->bodies[slot->detail].role;
    const CallId id = add_call(trace, thread, decoder->time_ns, slot->detail);
    const bool is_probed = trace->bodies[slot->detail].flags & CALL_PROBED;
    /* No exit follows these, and left open they would hide the calls that wait for one. */
    if (!is_probed && (role == ROLE_FUNCTION || role == ROLE_SAMPLE))
        return;
    const uint32_t index = calls->entry_count++;
    trace->entries[index] =
        (TimedCall){.outer = decoder->open, .body = slot->detail, .outcome = OUTCOME_NONE};
    trace->calls[id].detail = DETAIL_IS_ENTRY | index;
    if (is_probed) {
        calls->earlier_probed[index] = decoder->probed;
        decoder->probed = index;
        return;
    }
    decoder->open = index;
    if (role == ROLE_THREAD_CREATE || role == ROLE_FORK || role == ROLE_EXEC || role == ROLE_SPAWN)
        loader_append(calls->loader, calls->births, &id);
    if (flags_of(slot) & EVENT_FOUND)
        loader_append(calls->loader, calls->found, &id);
}

/* Calls inside the one that ends were left by longjmp or cancellation, and never return. */
static void exit_call(Trace *trace, ThreadDecoder *decoder, const EventSlot *slot)
{
    uint32_t index = decoder->open;
    for (int searched = 0; index != NO_ID && searched < OPEN_CALLS_SEARCHED; searched++) {
        TimedCall *entry = &trace->entries[index];
        if (trace->bodies[entry->body].boundary == boundary_of(slot)) {
            decoder->open = entry->outer;
            entry->end_ns = decoder->time_ns;
            entry->outcome = slot->detail;
            return;
        }
        index = entry->outer;
    }
}

/* The open probed call that a PHASE_END names, or NULL. */
static TimedCall *find_probed(const CallLoader *calls, ThreadDecoder *decoder, uint64_t distance)
{
    const Trace *trace = calls->trace;
    while (decoder->probed != NO_ID && trace->entries[decoder->probed].outcome != OUTCOME_NONE)
        decoder->probed = calls->earlier_probed[decoder->probed];
    if (distance == 0)
        return decoder->probed == NO_ID ? NULL : &trace->entries[decoder->probed];
    Window *window = calls->loader->window;
    const CallId id =
        window
            ? window_find_call(window, trace, window_next_number(window, trace) - (CallId)distance)
            : trace->summary.calls - (CallId)distance;
    if (distance > UINT32_MAX || id >= trace->summary.calls)
        return NULL;
    const TraceCall call = trace_call(trace, id);
    const bool is_open = (call.flags & (CALL_PROBED | CALL_RETURNED | CALL_BOUNDED)) == CALL_PROBED;
    return is_open && call.start_ns <= decoder->time_ns ? entry_of(trace, id) : NULL;
}

static void end_probed_call(const CallLoader *calls, ThreadDecoder *decoder, const EventSlot *slot)
{
    TimedCall *entry = find_probed(calls, decoder, slot->object);
    if (!entry)
        return;
    entry->end_ns = decoder->time_ns;
    entry->outcome = flags_of(slot) & EVENT_BOUND ? OUTCOME_BOUNDED : slot->detail;
}

static void correct_call(CallLoader *calls, const ThreadDecoder *decoder, const EventSlot *slot)
{
    for (uint64_t back = 1; back <= MIN(decoder->whole_calls, WHOLE_CALLS_SEARCHED); back++) {
        CallId id = decoder->recent[(decoder->whole_calls - back) % WHOLE_CALLS_SEARCHED];
        StoredCall *call = &calls->trace->calls[id];
        CallBody body = calls->trace->bodies[call->detail];
        if (body.boundary == boundary_of(slot)) {
            body.value = slot->value;
            call->detail = add_body(calls, body);
            return;
        }
    }
}

void calls_apply_event(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder, EventSlot *slot)
{
    if (slot->detail == NO_ID)
        define_detail(calls, slot);
    if (phase_of(slot) == PHASE_WHOLE)
        decoder->recent[decoder->whole_calls++ % WHOLE_CALLS_SEARCHED] =
            add_call(calls->trace, thread, decoder->time_ns, slot->detail);
    else if (phase_of(slot) == PHASE_ENTER)
        enter_call(calls, thread, decoder, slot);
    else if (phase_of(slot) == PHASE_EXIT)
        exit_call(calls->trace, decoder, slot);
    else if (phase_of(slot) == PHASE_END)
        end_probed_call(calls, decoder, slot);
    else if (phase_of(slot) == PHASE_FAILED)
        correct_call(calls, decoder, slot);
}

void calls_find_left(CallLoader *calls)
{
    for (guint i = 0; i < calls->found->len; i++) {
        const CallId id = *AT(calls->found, CallId, i);
        const TraceCall call = trace_call(calls->trace, id);
        const ThreadDecoder *decoder = AT(calls->threads, ThreadDecoder, call.thread);
        if (!(call.flags & CALL_RETURNED) &&
            (calls->loader->window ? decoder->loaded_ns : decoder->time_ns) > call.start_ns)
            entry_of(calls->trace, id)->outcome = OUTCOME_LEFT;
    }
}

void calls_find_creators(CallLoader *calls)
{
    Trace *trace = calls->trace;
    g_autoptr(GHashTable) by_token = id_table_new();
    for (guint i = 0; i < calls->births->len; i++) {
        CallId id = *AT(calls->births, CallId, i);
        TraceCall call = trace_call(trace, id);
        bool is_exec = trace_boundary(trace, call.boundary)->role == ROLE_EXEC;
        bool failed = call.flags & CALL_RETURNED && (is_exec || call.result < 0);
        if (!failed && call.argument && loader_spend(calls->loader, ID_TABLE_ENTRY_BYTES))
            id_table_set(by_token, call.argument, 0, id);
    }
    for (ThreadId id = 0; id < trace->threads->len; id++) {
        ThreadEntry *entry = AT(trace->threads, ThreadEntry, id);
        entry->creator = id_table_get(by_token, entry->thread.birth, 0);
    }
}
