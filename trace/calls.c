/* Decodes events, and puts entries, exits and corrections together into calls. */
#include "common/arrays.h"
#include "common/column.h"
#include "common/id_table.h"
#include "trace/window.h"

/* How far back an exit and a correction look for their call. */
enum { OPEN_CALLS_SEARCHED = 64, WHOLE_CALLS_SEARCHED = 16 };
enum { MAX_PREDICTED = 1024 };

/* In place of a slot's detail: the window leaves out its calls. */
#define DETAIL_OMITTED (NO_ID - 1)

typedef enum { BEFORE_WINDOW, IN_WINDOW, AFTER_WINDOW } WindowSide;

typedef struct {
    uint64_t time_ns;     /* of its latest event */
    uint64_t base_ns;     /* what its next delay is added to: that time, or 0 in a new section */
    uint64_t loaded_ns;   /* of its latest event that is not after the window */
    uint64_t whole_calls; /* since the last gap */
    CallId recent[WHOLE_CALLS_SEARCHED];
    uint32_t open;    /* its innermost open TimedCall, or NO_ID */
    uint32_t probed;  /* its latest probed TimedCall that may still be open, or NO_ID */
    uint32_t section; /* in which `slot` and `base_ns` hold */
    uint16_t slot;
    uint8_t side; /* WindowSide */
} ThreadDecoder;

struct CallLoader {
    Loader *loader;
    Trace *trace;
    EventSlot *slots; /* grown as events name them, so that a small trace opens quickly */
    uint32_t slot_count;
    uint16_t newest;
    uint32_t section;
    Bytes columns[COLUMN_COUNT];
    GArray *threads;          /* ThreadDecoder */
    GHashTable *left_out;     /* ThreadDecoder, by the number of a thread that a window lacks */
    GArray *births;           /* CallId of each call that carries a birth token */
    GArray *found;            /* CallId of each that is CALL_FOUND */
    uint32_t *earlier_probed; /* by probed TimedCall: what its thread's `probed` was before it */
    uint32_t entry_count, outcome_count;
    struct {
        size_t calls, blocks, runs, bodies, entries, outcomes, earlier_probed;
    } capacity;
};

static void reach_slot(CallLoader *calls, uint16_t index)
{
    if (index < calls->slot_count)
        return;
    uint32_t count = MIN(2 * (index + 1u), SLOT_COUNT);
    calls->slots = g_renew(EventSlot, calls->slots, count);
    while (calls->slot_count < count)
        calls->slots[calls->slot_count++] = (EventSlot){.kind = KIND_NONE};
}

CallLoader *calls_new(Loader *loader)
{
    CallLoader *calls = g_new0(CallLoader, 1);
    calls->loader = loader;
    calls->trace = loader->trace;
    calls->threads = g_array_new(false, false, sizeof(ThreadDecoder));
    calls->left_out = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    calls->births = g_array_new(false, false, sizeof(CallId));
    calls->found = g_array_new(false, false, sizeof(CallId));
    reach_slot(calls, 0);
    return calls;
}

void calls_begin_section(CallLoader *calls)
{
    calls->section++;
    calls->slot_count = calls->newest = 0;
    reach_slot(calls, 0);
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
static bool reserve_for_events(CallLoader *calls, size_t count)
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

static inline uint16_t boundary_of(const EventSlot *slot)
{
    return (uint16_t)slot->kind;
}

static inline Phase phase_of(const EventSlot *slot)
{
    return (uint8_t)(slot->kind >> 16);
}

static inline EventFlags flags_of(const EventSlot *slot)
{
    return slot->kind >> 24;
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

/* Turns *index from the predicted slot into the one that `code` stands for. */
static bool decode_mispredicted(CallLoader *calls, uint8_t code, uint16_t *index)
{
    if (code == CODE_SLOT) {
        Bytes *low = &calls->columns[COLUMN_SLOTS_LOW], *high = &calls->columns[COLUMN_SLOTS_HIGH];
        *index = (uint16_t)(bytes_byte(low) | bytes_byte(high) << 8);
        reach_slot(calls, *index);
        return !low->bad && !high->bad;
    }
    if ((code & ~(NEW_STACK | NEW_KIND | NEW_OBJECT | NEW_VALUE)) != CODE_NEW)
        return false;
    Bytes *places = &calls->columns[COLUMN_PLACES], *values = &calls->columns[COLUMN_VALUES];
    EventSlot slot = calls->slots[*index];
    if (code & NEW_STACK)
        slot.stack = bytes_u32(places);
    if (code & NEW_KIND)
        slot.kind = bytes_u32(places);
    if (code & NEW_OBJECT)
        slot.object += unzigzag(bytes_number(values));
    if (code & NEW_VALUE)
        slot.value += unzigzag(bytes_number(values));
    if (places->bad || values->bad ||
        (phase_of(&slot) <= PHASE_ENTER && (slot.stack >= calls->loader->stacks->len ||
                                            boundary_of(&slot) >= calls->trace->boundaries->len)))
        return false;
    slot.detail = NO_ID;
    *index = ++calls->newest;
    reach_slot(calls, *index);
    calls->slots[*index] = slot;
    return true;
}

/* Whether a call at this time can join the latest run. */
static inline bool continues_run(const Trace *trace, ThreadId thread, uint64_t start_ns)
{
    const CallRun *run = trace->run_count ? &trace->runs[trace->run_count - 1] : NULL;
    return run && run->thread == thread && (start_ns - run->start_ns) >> AFTER_BITS == 0;
}

/* Puts a call into the run with that index, which began `after_ns` before it. */
static inline void store_call(Trace *trace, CallId id, uint32_t run, uint64_t after_ns,
                              uint32_t body)
{
    if (id % BLOCK_CALLS == 0)
        trace->block_runs[id / BLOCK_CALLS] = run;
    trace->calls[id] =
        (StoredCall){after_ns % (1 << AFTER_BITS),
                     (run - trace->block_runs[id / BLOCK_CALLS]) % BLOCK_CALLS, body};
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

/* The event is at the decoder's time. */
static inline void apply_event(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                               EventSlot *slot)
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

static void replay(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                   const TraceEvent *event)
{
    decoder->loaded_ns = decoder->time_ns = event->time_ns;
    apply_event(calls, thread, decoder,
                &(EventSlot){event->stack, event_kind(event), event->object, event->value,
                             .detail = NO_ID});
}

/* Loads the thread's pending calls, at their own times. */
static void enter_window(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder)
{
    Window *window = calls->loader->window;
    const Trace *trace = calls->trace;
    const uint64_t end_ns = trace_thread_state(trace, thread)->end_ns;
    const uint64_t exit_ns = trace_process_end_ns(trace, trace_thread(trace, thread)->process);
    g_autoptr(GArray) pending =
        pending_calls_take(window->pending, thread, end_ns < window->from_ns ? end_ns : 0);
    decoder->side = IN_WINDOW;
    if (!pending || (exit_ns && exit_ns < window->from_ns) ||
        !reserve_for_events(calls, pending->len + bytes_left(&calls->columns[COLUMN_CODES]) + 1))
        return;
    const uint64_t now_ns = decoder->time_ns;
    uint64_t latest_ns = 0;
    FOR_EACH(PendingCall, call, pending) {
        latest_ns = call->entry.time_ns = CLAMP(call->entry.time_ns, latest_ns, window->from_ns);
        call->exit.time_ns = CLAMP(call->exit.time_ns, latest_ns, window->from_ns);
        window_carry_call(window, trace, call->number);
        replay(calls, thread, decoder, &call->entry);
        if (call->exit.phase != PHASE_WHOLE)
            replay(calls, thread, decoder, &call->exit);
    }
    decoder->time_ns = now_ns;
    decoder->whole_calls = 0;
}

static bool is_omitted(const CallLoader *calls, EventSlot *slot)
{
    if (slot->detail == NO_ID && calls->loader->window->asked.omits_instant_locks &&
        phase_of(slot) == PHASE_WHOLE) {
        const TraceBoundary *boundary =
            AT(calls->trace->boundaries, TraceBoundary, boundary_of(slot));
        if ((role_takes_lock(boundary->role) || boundary->role == ROLE_UNLOCK) &&
            !(boundary->flags & BOUNDARY_OWN_LOCK))
            slot->detail = DETAIL_OMITTED;
    }
    return slot->detail == DETAIL_OMITTED;
}

/* Whether the event at the decoder's time is to be loaded. A correction goes with its call. */
static bool is_in_window(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                         EventSlot *slot)
{
    Window *window = calls->loader->window;
    if (phase_of(slot) != PHASE_FAILED) {
        if (decoder->side == BEFORE_WINDOW && decoder->time_ns >= window->from_ns)
            enter_window(calls, thread, decoder);
        if (decoder->time_ns > window->to_ns && decoder->side == IN_WINDOW)
            decoder->side = AFTER_WINDOW;
    }
    if (decoder->side == IN_WINDOW) {
        decoder->loaded_ns = decoder->time_ns;
        if (!is_omitted(calls, slot))
            return true;
    }
    if (decoder->side == BEFORE_WINDOW) {
        TraceEvent event = slot_event(slot);
        event.time_ns = decoder->time_ns;
        pending_calls_follow(window->pending, thread, &event, 1,
                             window_next_number(window, calls->trace));
    }
    if (phase_of(slot) <= PHASE_ENTER)
        window_pass_calls(window, calls->trace, 1);
    return false;
}

static bool load_event(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder)
{
    uint8_t code = bytes_byte(&calls->columns[COLUMN_CODES]);
    uint16_t index = calls->slots[decoder->slot].successor;
    if (code != CODE_PREDICTED) {
        if (!decode_mispredicted(calls, code, &index))
            return false;
        calls->slots[decoder->slot].successor = index;
    }
    decoder->slot = index;

    Bytes *long_delays = &calls->columns[COLUMN_LONG_DELAYS];
    uint8_t delay_ns = bytes_byte(&calls->columns[COLUMN_DELAYS]);
    uint64_t more_ns = delay_ns == LONG_DELAY ? bytes_number(long_delays) : 0, time_ns;
    if (long_delays->bad || __builtin_add_overflow(decoder->base_ns, delay_ns, &time_ns) ||
        __builtin_add_overflow(time_ns, more_ns, &time_ns) || time_ns < decoder->time_ns)
        return false;
    decoder->base_ns = decoder->time_ns = time_ns;
    if (!calls->loader->window || is_in_window(calls, thread, decoder, &calls->slots[index]))
        apply_event(calls, thread, decoder, &calls->slots[index]);
    return true;
}

/* Does as load_event() for at most `most` events, while they are what a large trace mostly holds:
 * whole calls, as predicted, each soon after the last. Returns how many were. */
static uint32_t load_predicted(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                               uint32_t most)
{
    Trace *trace = calls->trace;
    const uint8_t *codes = calls->columns[COLUMN_CODES].at;
    const uint8_t *delays = calls->columns[COLUMN_DELAYS].at;
    const uint64_t latest_ns = decoder->time_ns + (uint64_t)most * LONG_DELAY;
    const Window *window = calls->loader->window;
    if (latest_ns < decoder->time_ns || !continues_run(trace, thread, latest_ns) ||
        (window && (decoder->side != IN_WINDOW || latest_ns > window->to_ns)))
        return 0;
    const CallId first = trace->summary.calls;
    const uint32_t run = trace->run_count - 1;
    uint64_t after_ns = decoder->time_ns - trace->runs[run].start_ns;
    uint32_t count = 0, cut = 0;
    const EventSlot *slot = &calls->slots[decoder->slot];
    for (; count < most && codes[count] == CODE_PREDICTED && delays[count] != LONG_DELAY &&
           phase_of(&calls->slots[slot->successor]) == PHASE_WHOLE &&
           calls->slots[slot->successor].detail < DETAIL_OMITTED;
         count++) {
        slot = &calls->slots[slot->successor];
        after_ns += delays[count];
        store_call(trace, first + count, run, after_ns, slot->detail);
        cut += trace->bodies[slot->detail].cut;
        decoder->recent[(decoder->whole_calls + count) % WHOLE_CALLS_SEARCHED] = first + count;
    }
    calls->columns[COLUMN_CODES].at += count;
    calls->columns[COLUMN_DELAYS].at += count;
    trace->summary.calls += count;
    trace->summary.cut_calls += cut;
    decoder->whole_calls += count;
    decoder->base_ns = decoder->time_ns = trace->runs[run].start_ns + after_ns;
    decoder->slot = (uint16_t)(slot - calls->slots);
    return count;
}

/* The same, for calls that the window leaves out. */
static uint32_t pass_predicted(CallLoader *calls, ThreadDecoder *decoder, uint32_t most)
{
    const uint8_t *codes = calls->columns[COLUMN_CODES].at;
    const uint8_t *delays = calls->columns[COLUMN_DELAYS].at;
    const uint64_t latest_ns = decoder->time_ns + (uint64_t)most * LONG_DELAY;
    Window *window = calls->loader->window;
    if (latest_ns < decoder->time_ns || decoder->side != IN_WINDOW || latest_ns > window->to_ns)
        return 0;
    uint64_t time_ns = decoder->time_ns;
    uint32_t count = 0;
    const EventSlot *slot = &calls->slots[decoder->slot];
    for (; count < most && codes[count] == CODE_PREDICTED && delays[count] != LONG_DELAY &&
           calls->slots[slot->successor].detail == DETAIL_OMITTED;
         count++) {
        slot = &calls->slots[slot->successor];
        time_ns += delays[count];
    }
    calls->columns[COLUMN_CODES].at += count;
    calls->columns[COLUMN_DELAYS].at += count;
    window_pass_calls(window, calls->trace, count);
    decoder->base_ns = decoder->time_ns = time_ns;
    decoder->slot = (uint16_t)(slot - calls->slots);
    return count;
}

static bool load_run(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder, uint32_t count)
{
    if (decoder->section != calls->section) {
        decoder->section = calls->section;
        decoder->base_ns = decoder->slot = 0;
    }
    if (count == 0) {
        /* The next exit or correction may belong to a call that was lost in this gap. */
        decoder->open = NO_ID;
        decoder->whole_calls = 0;
        if (calls->loader->window)
            pending_calls_forget(calls->loader->window->pending, thread);
    }
    while (count-- > 0) {
        if (!load_event(calls, thread, decoder))
            return false;
        const uint32_t most = MIN(count, MAX_PREDICTED);
        count -= calls->slots[decoder->slot].detail == DETAIL_OMITTED
                     ? pass_predicted(calls, decoder, most)
                     : load_predicted(calls, thread, decoder, most);
    }
    return true;
}

static bool add_decoders(CallLoader *calls)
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

/* The events of a thread that a window lacks still change the dictionary. NULL for a bad number. */
static ThreadDecoder *find_decoder(CallLoader *calls, uint32_t number, ThreadId *thread)
{
    const Window *window = calls->loader->window;
    *thread = window ? window_find_thread(window, number) : number;
    if (*thread != NO_ID)
        return *thread < calls->threads->len ? AT(calls->threads, ThreadDecoder, *thread) : NULL;
    ThreadDecoder *decoder = g_hash_table_lookup(calls->left_out, GUINT_TO_POINTER(number));
    if (!decoder && loader_spend(calls->loader, sizeof *decoder + ID_TABLE_ENTRY_BYTES)) {
        decoder = g_memdup2(&(ThreadDecoder){.side = AFTER_WINDOW}, sizeof *decoder);
        g_hash_table_insert(calls->left_out, GUINT_TO_POINTER(number), decoder);
    }
    return decoder;
}

/* After an events record. Returns false if the window has become too heavy. */
static bool weigh(const CallLoader *calls, size_t events, uint64_t latest_ns)
{
    Loader *loader = calls->loader;
    Window *window = loader->window;
    const SectionStart *start = &window->start;
    window->events += events;
    if (loader->milestones) {
        const TraceMilestone milestone = {
            latest_ns,
            trace_weight(start->calls + window->calls_passed, start->events + window->events,
                         start->messages + calls->trace->messages->len)};
        loader_append(loader, loader->milestones, &milestone);
    }
    const uint64_t loaded = calls->trace->summary.calls;
    return !window->asked.most_weight ||
           trace_weight(loaded, loaded + calls->entry_count, window->sifted_messages) <=
               window->asked.most_weight ||
           loader_refuse(loader, "the window has too many calls");
}

bool calls_load(CallLoader *calls, Bytes *record)
{
    for (EventColumn column = 0; column < COLUMN_COUNT; column++)
        calls->columns[column] = bytes_span(record);
    Bytes *runs = &calls->columns[COLUMN_RUNS], *codes = &calls->columns[COLUMN_CODES];
    if (record->bad || bytes_left(codes) != bytes_left(&calls->columns[COLUMN_DELAYS]) ||
        !reserve_for_events(calls, bytes_left(codes)) || !add_decoders(calls))
        return false;

    Loader *loader = calls->loader;
    const size_t events = bytes_left(codes);
    uint64_t latest_ns = 0;
    while (bytes_left(runs) > 0) {
        ThreadId thread;
        ThreadDecoder *decoder = find_decoder(calls, bytes_below(runs, NO_ID), &thread);
        uint32_t count = bytes_below(runs, bytes_left(codes) + 1);
        if (runs->bad || !decoder)
            return false;
        bool whole = load_run(calls, thread, decoder, count);
        loader_saw_time(loader, decoder->time_ns);
        latest_ns = MAX(latest_ns, decoder->time_ns);
        if (!whole)
            return false;
    }
    return bytes_left(codes) == 0 && (!loader->window || weigh(calls, events, latest_ns)) &&
           !loader->refusal;
}

void calls_end_window(CallLoader *calls)
{
    calls->columns[COLUMN_CODES] = (Bytes){0};
    for (ThreadId id = 0; add_decoders(calls) && id < calls->threads->len; id++)
        if (AT(calls->threads, ThreadDecoder, id)->side == BEFORE_WINDOW)
            enter_window(calls, id, AT(calls->threads, ThreadDecoder, id));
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
