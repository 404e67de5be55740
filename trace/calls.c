/* Decodes events, and puts entries, exits and corrections together into calls. */
#include "common/column.h"
#include "common/id_table.h"
#include "trace/loader.h"

/* How far back an exit and a correction look for their call. */
enum { OPEN_CALLS_SEARCHED = 64, WHOLE_CALLS_SEARCHED = 16 };
enum { LONGEST_STREAK = 1024 };

typedef struct {
    uint64_t time_ns;
    uint64_t whole_calls; /* since the last gap */
    CallId recent[WHOLE_CALLS_SEARCHED];
    uint32_t open; /* its innermost open Entry, or NO_ID */
    uint16_t slot;
} Progress;

struct CallLoader {
    Loader *loader;
    Trace *trace;
    Slot *slots; /* grown as events name them, so that a small trace opens quickly */
    uint32_t slot_count;
    uint16_t newest;
    Bytes columns[COLUMN_COUNT];
    GArray *threads; /* Progress */
    GArray *births;  /* CallId of each call that carries a birth token */
    GArray *found;   /* CallId of each that is CALL_FOUND */
    uint32_t entry_count, outcome_count;
    struct {
        size_t calls, blocks, runs, shapes, entries, outcomes;
    } capacity;
};

static void reach_slot(CallLoader *calls, uint16_t index)
{
    if (index < calls->slot_count)
        return;
    uint32_t count = MIN(2 * (index + 1u), SHAPE_SLOTS);
    calls->slots = g_renew(Slot, calls->slots, count);
    while (calls->slot_count < count)
        calls->slots[calls->slot_count++] = (Slot){.kind = KIND_NONE};
}

CallLoader *calls_new(Loader *loader)
{
    CallLoader *calls = g_new0(CallLoader, 1);
    calls->loader = loader;
    calls->trace = loader->trace;
    calls->threads = g_array_new(false, false, sizeof(Progress));
    calls->births = g_array_new(false, false, sizeof(CallId));
    calls->found = g_array_new(false, false, sizeof(CallId));
    reach_slot(calls, 0);
    return calls;
}

void calls_free(CallLoader *calls)
{
    g_array_unref(calls->threads);
    g_array_unref(calls->births);
    g_array_unref(calls->found);
    g_free(calls->slots);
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
    trace->calls = reserve(loader, trace->calls, &calls->capacity.calls, most_calls, sizeof(Call));
    trace->block_runs = reserve(loader, trace->block_runs, &calls->capacity.blocks,
                                most_calls / BLOCK_CALLS + 1, sizeof(uint32_t));
    trace->runs =
        reserve(loader, trace->runs, &calls->capacity.runs, trace->run_count + count, sizeof(Run));
    trace->shapes = reserve(loader, trace->shapes, &calls->capacity.shapes,
                            loader->shape_count + count, sizeof(Shape));
    trace->entries = reserve(loader, trace->entries, &calls->capacity.entries,
                             calls->entry_count + count, sizeof(Entry));
    trace->outcomes = reserve(loader, trace->outcomes, &calls->capacity.outcomes,
                              calls->outcome_count + count, sizeof(Outcome));
    return !loader->refusal;
}

static inline uint16_t boundary_of(const Slot *slot)
{
    return (uint16_t)slot->kind;
}

static inline Phase phase_of(const Slot *slot)
{
    return (uint8_t)(slot->kind >> 16);
}

static uint32_t add_shape(CallLoader *calls, Shape shape)
{
    calls->trace->shapes[calls->loader->shape_count] = shape;
    return calls->loader->shape_count++;
}

/* Checks the ids of a slot that begins a call, once for all its events, and gives it a Shape. */
static bool define_shape(CallLoader *calls, Slot *slot)
{
    GArray *stacks = calls->loader->stacks, *boundaries = calls->trace->boundaries;
    if (slot->stack >= stacks->len || boundary_of(slot) >= boundaries->len)
        return false;
    const TraceBoundary *boundary = AT(boundaries, TraceBoundary, boundary_of(slot));
    Shape shape = {.object = slot->object,
                   .value = slot->value,
                   .stack = slot->stack,
                   .boundary = boundary_of(slot),
                   .role = (uint8_t)boundary->role};
    if (phase_of(slot) == PHASE_WHOLE)
        shape.flags = CALL_RETURNED;
    else if (boundary->role != ROLE_SAMPLE)
        shape.flags = CALL_TIMED | (slot->kind >> 24 & EVENT_WAITED ? CALL_WAITED : 0) |
                      (slot->kind >> 24 & EVENT_FOUND ? CALL_FOUND : 0);
    /* A sample without a stack has no frame of its own to stand on. */
    if (boundary->function == NO_ID && shape.stack == STACK_WHOLE)
        shape.stack = STACK_CUT;
    shape.cut = AT(stacks, Stack, shape.stack)->cut;
    slot->detail = add_shape(calls, shape);
    return true;
}

static void define_outcome(CallLoader *calls, Slot *slot)
{
    slot->detail = calls->outcome_count++;
    calls->trace->outcomes[slot->detail] =
        (Outcome){slot->object, (int64_t)slot->value, slot->stack > 1 ? slot->stack : 0};
}

/* Turns *index from the predicted slot into the one that `code` stands for. */
static bool decode_surprise(CallLoader *calls, uint8_t code, uint16_t *index)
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
    Slot slot = calls->slots[*index];
    if (code & NEW_STACK)
        slot.stack = bytes_u32(places);
    if (code & NEW_KIND)
        slot.kind = bytes_u32(places);
    if (code & NEW_OBJECT)
        slot.object += unzigzag(bytes_number(values));
    if (code & NEW_VALUE)
        slot.value += unzigzag(bytes_number(values));
    if (places->bad || values->bad ||
        (phase_of(&slot) <= PHASE_ENTER && !define_shape(calls, &slot)))
        return false;
    if (phase_of(&slot) == PHASE_EXIT)
        define_outcome(calls, &slot);
    *index = ++calls->newest;
    reach_slot(calls, *index);
    calls->slots[*index] = slot;
    return true;
}

/* Whether a call at this time can join the latest run. */
static inline bool continues_run(const Trace *trace, ThreadId thread, uint64_t start_ns)
{
    const Run *run = trace->run_count ? &trace->runs[trace->run_count - 1] : NULL;
    return run && run->thread == thread && (start_ns - run->start_ns) >> AFTER_BITS == 0;
}

/* Puts a call into the run with that index, which began `after_ns` before it. */
static inline void store_call(Trace *trace, CallId id, uint32_t run, uint64_t after_ns,
                              uint32_t shape)
{
    if (id % BLOCK_CALLS == 0)
        trace->block_runs[id / BLOCK_CALLS] = run;
    trace->calls[id] = (Call){after_ns % (1 << AFTER_BITS),
                              (run - trace->block_runs[id / BLOCK_CALLS]) % BLOCK_CALLS, shape};
}

static inline CallId add_call(Trace *trace, ThreadId thread, uint64_t start_ns, uint32_t shape)
{
    const CallId id = trace->summary.calls++;
    if (!continues_run(trace, thread, start_ns))
        trace->runs[trace->run_count++] = (Run){start_ns, thread, id};
    const uint32_t run = trace->run_count - 1;
    store_call(trace, id, run, start_ns - trace->runs[run].start_ns, shape);
    trace->summary.cut_calls += trace->shapes[shape].cut;
    return id;
}

static void enter_call(CallLoader *calls, ThreadId thread, Progress *progress, const Slot *slot)
{
    Trace *trace = calls->trace;
    const Role role = trace->shapes[slot->detail].role;
    const CallId id = add_call(trace, thread, progress->time_ns, slot->detail);
    /* No exit follows these, and left open they would bury the calls that wait for one. */
    if (role == ROLE_FUNCTION || role == ROLE_SAMPLE)
        return;
    trace->entries[calls->entry_count] =
        (Entry){.outer = progress->open, .shape = slot->detail, .outcome = OUTCOME_NONE};
    progress->open = calls->entry_count++;
    trace->calls[id].detail = DETAIL_IS_ENTRY | progress->open;
    if (role == ROLE_THREAD_CREATE || role == ROLE_FORK || role == ROLE_EXEC || role == ROLE_SPAWN)
        loader_append(calls->loader, calls->births, &id);
    if (slot->kind >> 24 & EVENT_FOUND)
        loader_append(calls->loader, calls->found, &id);
}

/* Calls inside the one that ends were left by longjmp or cancellation, and never return. */
static void exit_call(Trace *trace, Progress *progress, const Slot *slot)
{
    uint32_t index = progress->open;
    for (int searched = 0; index != NO_ID && searched < OPEN_CALLS_SEARCHED; searched++) {
        Entry *entry = &trace->entries[index];
        if (trace->shapes[entry->shape].boundary == boundary_of(slot)) {
            progress->open = entry->outer;
            entry->end_ns = progress->time_ns;
            entry->outcome = slot->detail;
            return;
        }
        index = entry->outer;
    }
}

static void correct_call(CallLoader *calls, const Progress *progress, const Slot *slot)
{
    for (uint64_t back = 1; back <= MIN(progress->whole_calls, WHOLE_CALLS_SEARCHED); back++) {
        CallId id = progress->recent[(progress->whole_calls - back) % WHOLE_CALLS_SEARCHED];
        Call *call = &calls->trace->calls[id];
        Shape shape = calls->trace->shapes[call->detail];
        if (shape.boundary == boundary_of(slot)) {
            shape.value = slot->value;
            call->detail = add_shape(calls, shape);
            return;
        }
    }
}

static bool load_event(CallLoader *calls, ThreadId thread, Progress *progress)
{
    uint8_t code = bytes_byte(&calls->columns[COLUMN_CODES]);
    uint16_t index = calls->slots[progress->slot].successor;
    if (code != CODE_PREDICTED) {
        if (!decode_surprise(calls, code, &index))
            return false;
        calls->slots[progress->slot].successor = index;
    }
    progress->slot = index;

    Bytes *long_delays = &calls->columns[COLUMN_LONG_DELAYS];
    uint8_t delay_ns = bytes_byte(&calls->columns[COLUMN_DELAYS]);
    uint64_t more_ns = delay_ns == LONG_DELAY ? bytes_number(long_delays) : 0, time_ns;
    if (long_delays->bad || __builtin_add_overflow(progress->time_ns, delay_ns, &time_ns) ||
        __builtin_add_overflow(time_ns, more_ns, &time_ns))
        return false;
    progress->time_ns = time_ns;

    const Slot *slot = &calls->slots[index];
    if (phase_of(slot) == PHASE_WHOLE)
        progress->recent[progress->whole_calls++ % WHOLE_CALLS_SEARCHED] =
            add_call(calls->trace, thread, time_ns, slot->detail);
    else if (phase_of(slot) == PHASE_ENTER)
        enter_call(calls, thread, progress, slot);
    else if (phase_of(slot) == PHASE_EXIT)
        exit_call(calls->trace, progress, slot);
    else if (phase_of(slot) == PHASE_FAILED)
        correct_call(calls, progress, slot);
    return true;
}

/* Does as load_event() for at most `most` events, while they are what a large trace mostly holds:
 * whole calls, as predicted, each soon after the last. Returns how many were. */
static uint32_t load_streak(CallLoader *calls, ThreadId thread, Progress *progress, uint32_t most)
{
    Trace *trace = calls->trace;
    const uint8_t *codes = calls->columns[COLUMN_CODES].at;
    const uint8_t *delays = calls->columns[COLUMN_DELAYS].at;
    const uint64_t latest_ns = progress->time_ns + (uint64_t)most * LONG_DELAY;
    if (latest_ns < progress->time_ns || !continues_run(trace, thread, latest_ns))
        return 0;
    const CallId first = trace->summary.calls;
    const uint32_t run = trace->run_count - 1;
    uint64_t after_ns = progress->time_ns - trace->runs[run].start_ns;
    uint32_t count = 0, cut = 0;
    const Slot *slot = &calls->slots[progress->slot];
    for (; count < most && codes[count] == CODE_PREDICTED && delays[count] != LONG_DELAY &&
           phase_of(&calls->slots[slot->successor]) == PHASE_WHOLE;
         count++) {
        slot = &calls->slots[slot->successor];
        after_ns += delays[count];
        store_call(trace, first + count, run, after_ns, slot->detail);
        cut += trace->shapes[slot->detail].cut;
        progress->recent[(progress->whole_calls + count) % WHOLE_CALLS_SEARCHED] = first + count;
    }
    calls->columns[COLUMN_CODES].at += count;
    calls->columns[COLUMN_DELAYS].at += count;
    trace->summary.calls += count;
    trace->summary.cut_calls += cut;
    progress->whole_calls += count;
    progress->time_ns = trace->runs[run].start_ns + after_ns;
    progress->slot = (uint16_t)(slot - calls->slots);
    return count;
}

static bool load_run(CallLoader *calls, ThreadId thread, uint32_t count)
{
    Progress *progress = AT(calls->threads, Progress, thread);
    if (count == 0) {
        /* The next exit or correction may belong to a call that was lost in this gap. */
        progress->open = NO_ID;
        progress->whole_calls = 0;
    }
    while (count-- > 0) {
        if (!load_event(calls, thread, progress))
            return false;
        count -= load_streak(calls, thread, progress, MIN(count, LONGEST_STREAK));
    }
    return true;
}

bool calls_load(CallLoader *calls, Bytes *record)
{
    for (Column column = 0; column < COLUMN_COUNT; column++)
        calls->columns[column] = bytes_span(record);
    Bytes *runs = &calls->columns[COLUMN_RUNS], *codes = &calls->columns[COLUMN_CODES];
    if (record->bad || bytes_left(codes) != bytes_left(&calls->columns[COLUMN_DELAYS]) ||
        !reserve_for_events(calls, bytes_left(codes)))
        return false;
    while (calls->threads->len < calls->trace->threads->len)
        if (!loader_append(calls->loader, calls->threads, &(Progress){.open = NO_ID}))
            return false;

    while (bytes_left(runs) > 0) {
        ThreadId thread = bytes_below(runs, calls->threads->len);
        uint32_t count = bytes_below(runs, bytes_left(codes) + 1);
        if (runs->bad)
            return false;
        bool whole = load_run(calls, thread, count);
        loader_saw_time(calls->loader, AT(calls->threads, Progress, thread)->time_ns);
        if (!whole)
            return false;
    }
    return bytes_left(codes) == 0 && !calls->loader->refusal;
}

void calls_find_left(CallLoader *calls)
{
    for (guint i = 0; i < calls->found->len; i++) {
        const CallId id = *AT(calls->found, CallId, i);
        const TraceCall call = trace_call(calls->trace, id);
        if (!(call.flags & CALL_RETURNED) &&
            AT(calls->threads, Progress, call.thread)->time_ns > call.start_ns)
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
