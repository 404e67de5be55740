/* Decodes the columns of an events record, which event_encoder.c wrote. */
#include "common/id_table.h"
#include "trace/window_calls.h"

enum { MAX_PREDICTED = 1024 };

static void reach_slot(CallLoader *calls, uint16_t index)
{
    if (index < calls->slot_count)
        return;
    uint32_t count = MIN(2 * (index + 1u), SLOT_COUNT);
    calls->slots = g_renew(EventSlot, calls->slots, count);
    while (calls->slot_count < count)
        calls->slots[calls->slot_count++] = (EventSlot){.kind = KIND_NONE};
}

void calls_begin_section(CallLoader *calls)
{
    calls->section++;
    calls->slot_count = calls->newest = 0;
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
    if (!calls->loader->window || window_calls_admit(calls, thread, decoder, &calls->slots[index]))
        calls_apply_event(calls, thread, decoder, &calls->slots[index]);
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

bool calls_load(CallLoader *calls, Bytes *record)
{
    for (EventColumn column = 0; column < COLUMN_COUNT; column++)
        calls->columns[column] = bytes_span(record);
    Bytes *runs = &calls->columns[COLUMN_RUNS], *codes = &calls->columns[COLUMN_CODES];
    if (record->bad || bytes_left(codes) != bytes_left(&calls->columns[COLUMN_DELAYS]) ||
        !calls_reserve_for_events(calls, bytes_left(codes)) || !calls_add_decoders(calls))
        return false;

    reach_slot(calls, 0);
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
    return bytes_left(codes) == 0 &&
           (!loader->window || window_calls_weigh(calls, events, latest_ns)) && !loader->refusal;
}
