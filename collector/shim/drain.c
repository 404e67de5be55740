#include "collector/shim/drain.h"

#include "collector/shim/definitions.h"
#include "collector/shim/ring_notes.h"
#include "collector/shim/ring_reading.h"
#include "collector/shim/stream_notes.h"
#include "collector/shim/verifier.h"
#include "preload/boundaries.h"

G_STATIC_ASSERT((int)SLOT_WHOLE == PHASE_WHOLE && (int)SLOT_ENTER == PHASE_ENTER &&
                (int)SLOT_EXIT == PHASE_EXIT && (int)SLOT_FAILED == PHASE_FAILED &&
                (int)SLOT_WAITED == EVENT_WAITED);

static void note_loss(RingReader *reader)
{
    if (reader->probed)
        probed_calls_note_loss(reader->probed);
}

static void report_corrupt(Drain *drain, RingReader *reader, uint64_t slots)
{
    drain_report_damage(drain);
    note_loss(reader);
    if (reader->thread)
        traced_thread_add_gap(reader->thread, reader->last_ns,
                              clock_now_ns(&drain->recording->clock), slots);
}

static inline bool move_wrapper_event(Drain *drain, RingReader *reader, EventBatch *batch,
                                      const Slot *slot, uint64_t time_ns)
{
    if (slot->boundary >= BOUNDARY_COUNT)
        return false;
    const bool is_call = slot->kind <= SLOT_ENTER;
    const TraceEvent event = {time_ns,
                              is_call ? definitions_stack(drain, reader, slot->stack) : slot->stack,
                              slot->boundary,
                              slot->kind,
                              slot->flags & SLOT_WAITED,
                              slot->object,
                              slot->value};
    if (!reader->probed)
        event_batch_add(batch, event);
    else if (is_call)
        probed_calls_pass_call(reader->probed, batch, event,
                               definitions_outline(drain, reader, slot->stack));
    else
        probed_calls_pass_exit(reader->probed, batch, event);
    return true;
}

static inline bool move_probe_event(Drain *drain, RingReader *reader, EventBatch *batch,
                                    const Slot *slot, uint64_t time_ns)
{
    if (G_UNLIKELY(!reader->probed)) {
        /* The thread's start may be left out, which changes the numbers of the calls after it. */
        event_batch_flush(batch);
        reader->probed = probed_calls_new();
    }
    if (G_UNLIKELY(reader->is_among_losses))
        note_loss(reader);
    if (slot->kind == SLOT_PROBE_ARGUMENT) {
        probed_calls_note_argument(reader->probed, slot);
        return true;
    }
    if (slot->kind != SLOT_PROBE_ENTRY) {
        probed_calls_leave(reader->probed, batch, slot, time_ns);
        return true;
    }
    const TracedProbe *probe = probe_table_get(drain->probes, probe_place_number(slot->value));
    if (!probe)
        return false;
    const StackId stack = definitions_stack(drain, reader, slot->stack);
    probed_calls_enter(reader->probed, batch, slot, probe, time_ns, stack,
                       definitions_outline(drain, reader, slot->stack));
    return true;
}

static void wipe_note(RingReader *reader, uint64_t position, uint64_t slots)
{
    for (uint64_t i = 1; i < slots; i++)
        reader->ring->slots[(position + i) % RING_SLOTS] = (Slot){0};
}

/* Most transfers have a piece between their entry and their exit. It writes nothing to the trace,
 * so it need not end the batch. Returns the slots that it takes, or 0 if it cannot be one. */
static uint64_t move_piece(Drain *drain, RingReader *reader, EventBatch *batch, uint64_t position,
                           uint64_t head, uint64_t time_ns)
{
    RingNote note;
    const uint64_t taken = reader_copy_note(reader, position, head, &note);
    event_batch_follow(batch);
    if (!taken || note.slot.kind != SLOT_BYTES || !stream_note_apply(drain, reader, &note, time_ns))
        return 0;
    wipe_note(reader, position, taken);
    return taken;
}

/* Most slots are wrappers' events with a known stack and a recent time. This takes a run of those,
 * with all that it needs in registers. Returns how many, which leaves room in the batch. */
static size_t move_plain_events(const Drain *drain, const RingReader *reader, EventBatch *batch,
                                uint64_t position, size_t most, uint64_t now_ticks)
{
    const ClockSegment segment = drain->recording->clock.segments[0];
    const StackId *stacks = (const StackId *)drain->stacks.in_trace->data;
    const uint32_t stack_count = drain->stacks.in_trace->len;
    const volatile Slot *slot = &reader->ring->slots[position % RING_SLOTS];
    most = MIN(most, MIN(RING_SLOTS - position % RING_SLOTS, BATCH_EVENTS - 1 - batch->count));
    TraceEvent *const first = batch->events + batch->count, *event = first;
    CallId calls = 0;
    for (; event < first + most; event++, slot++) {
        slot_prefetch_ahead((const Slot *)slot);
        const uint64_t ticks = slot->time;
        const uint8_t kind = slot->kind;
        const uint16_t boundary = slot->boundary;
        uint32_t stack = slot->stack;
        if (kind > SLOT_FAILED || boundary >= BOUNDARY_COUNT || ticks <= segment.start_ticks ||
            ticks > now_ticks ||
            (kind <= SLOT_ENTER && (stack >= stack_count || (stack = stacks[stack]) == NO_ID)))
            break;
        *event = (TraceEvent){clock_segment_ns(&segment, ticks), stack,        boundary,   kind,
                              slot->flags & SLOT_WAITED,         slot->object, slot->value};
        calls += kind <= SLOT_ENTER;
    }
    batch->count += (size_t)(event - first);
    batch->next_call += calls;
    return (size_t)(event - first);
}

/* Returns how many slots from the tail on were events and their pieces, up to about a batch. */
static size_t move_events(Drain *drain, RingReader *reader, uint64_t head, uint64_t now_ticks)
{
    if (!reader->thread)
        return 0;
    if (reader->context && reader->context->is_open) {
        const Slot first = reader_slot(reader, reader->tail);
        pending_context_close(reader->context, reader->thread, &first);
    }
    EventBatch batch;
    event_batch_begin(&batch, reader->thread);
    const Clock *clock = &drain->recording->clock;
    const uint64_t tail = reader->tail, most = MIN(head - tail, BATCH_EVENTS);
    uint64_t last_ns = reader->last_ns;
    size_t count = 0;
    for (uint64_t taken; count < most; count += taken) {
        taken = reader->probed ? 0
                               : move_plain_events(drain, reader, &batch, tail + count,
                                                   most - count, now_ticks);
        if (taken) {
            last_ns = batch.events[batch.count - 1].time_ns;
            continue;
        }
        const Slot slot = reader_slot(reader, tail + count);
        reader_prefetch(reader, tail + count);
        if (!(slot_is_event(slot.kind) || slot.kind == SLOT_BYTES) || !slot.time ||
            slot.time > now_ticks)
            break;
        const uint64_t time_ns = clock_to_ns(clock, slot.time);
        taken = slot.kind <= SLOT_FAILED ? move_wrapper_event(drain, reader, &batch, &slot, time_ns)
                : slot.kind == SLOT_BYTES
                    ? move_piece(drain, reader, &batch, tail + count, head, time_ns)
                    : move_probe_event(drain, reader, &batch, &slot, time_ns);
        if (!taken)
            break;
        last_ns = time_ns;
    }
    event_batch_flush(&batch);
    reader->last_ns = last_ns;
    return count;
}

/* Returns how many slots from the tail on were context pointers. */
static uint64_t move_context(RingReader *reader, uint64_t head)
{
    uint64_t position = reader->tail;
    if (!reader->context && reader_slot(reader, position).kind == SLOT_CONTEXT)
        reader->context = g_new0(PendingContext, 1);
    for (; reader->context && position != head; position++) {
        const Slot slot = reader_slot(reader, position);
        if (!pending_context_add(reader->context, &slot))
            break;
    }
    return position - reader->tail;
}

static void verify(Drain *drain, RingReader *reader, const RingNote *note)
{
    Tracee *tracee = reader->thread->tracee;
    Verifier *verifier = g_hash_table_lookup(drain->verifiers, tracee);
    if (!verifier)
        g_hash_table_insert(drain->verifiers, tracee,
                            verifier = verifier_new(drain->tasks->code, tracee->space));
    /* A thread that gave up waiting has moved on. */
    if (reader->ring->asking == note->slot.object)
        verifier_check(verifier, reader->thread->tid, &note->verify,
                       definitions_find_stack(drain, reader, note->slot.stack));
    ring_note_answer(reader, note, (Answer){0});
}

/* A new process's parent may have announced itself in a ring that has not been drained yet. */
static void seek_parent(Drain *drain, const ThreadNote *note)
{
    if (drain->seeks_parent || !note->parent ||
        g_hash_table_contains(drain->tracees, &note->process) ||
        g_hash_table_contains(drain->tracees, &note->parent))
        return;
    drain->seeks_parent = true;
    drain_all(drain);
    drain->seeks_parent = false;
}

static bool apply_note(Drain *drain, RingReader *reader, const RingNote *note, uint64_t time_ns)
{
    const uint8_t kind = note->slot.kind;
    if (kind == SLOT_THREAD && note->slot.value == sizeof note->thread)
        seek_parent(drain, &note->thread);
    if (kind >= SLOT_BYTES && kind <= SLOT_ARRIVAL && reader->thread)
        return stream_note_apply(drain, reader, note, time_ns);
    if (kind != SLOT_VERIFY || !reader->thread)
        return ring_note_apply(drain, reader, note);
    verify(drain, reader, note);
    return true;
}

static uint64_t move_note(Drain *drain, RingReader *reader, uint64_t head, uint64_t now_ticks)
{
    RingNote note;
    const uint64_t taken = reader_copy_note(reader, reader->tail, head, &note);
    if (!taken || note.slot.time > now_ticks)
        return 0;
    const uint64_t time_ns = clock_to_ns(&drain->recording->clock, note.slot.time);
    if (note.slot.kind == SLOT_STACK)
        definitions_renumber_sites(drain, &note);
    if (!apply_note(drain, reader, &note, time_ns))
        return 0;
    /* A thread's note has the salt of its process's key. */
    if (note.slot.kind == SLOT_BYTES || note.slot.kind == SLOT_THREAD)
        wipe_note(reader, reader->tail, taken);
    reader->last_ns = time_ns;
    return taken;
}

static void note_drops(Drain *drain, RingReader *reader, uint64_t dropped)
{
    Ring *ring = reader->ring;
    if (dropped == reader->dropped || !reader->thread)
        return;
    const Clock *clock = &drain->recording->clock;
    const uint64_t lost = ring->lost, first = atomic_exchange(&ring->first_drop, 0);
    const uint64_t now_ns = clock_now_ns(clock), last_ns = clock_to_ns(clock, ring->last_drop);
    const uint64_t end_ns = MIN(last_ns, now_ns),
                   start_ns = first ? clock_to_ns(clock, first) : end_ns;
    /* No thread makes more than a call a nanosecond. */
    if (lost - reader->lost > now_ns)
        report_corrupt(drain, reader, 1);
    else
        traced_thread_add_gap(reader->thread, MIN(start_ns, end_ns), end_ns, lost - reader->lost);
    reader->dropped = dropped;
    reader->lost = lost;
}

/* A waiting thread is told of progress after these, so that it does not take them for a stall. */
static bool may_be_slow(uint8_t kind)
{
    return kind > SLOT_FAILED && kind < SLOT_CONTEXT;
}

static void move_slots(Drain *drain, RingReader *reader, uint64_t head)
{
    /* The margin is for processors whose counters differ slightly. */
    const uint64_t now_ticks =
        head == reader->tail ? 0 : clock_ticks(&drain->recording->clock) + 10 * NS_PER_MS;
    uint64_t corrupt = 0;
    reader->busy = true;
    for (uint64_t published = reader->tail; reader->tail != head;) {
        const uint8_t kind = reader_slot(reader, reader->tail).kind;
        const uint64_t taken = slot_is_event(kind) ? move_events(drain, reader, head, now_ticks)
                               : kind == SLOT_CONTEXT || kind == SLOT_POINTERS
                                   ? move_context(reader, head)
                                   : move_note(drain, reader, head, now_ticks);
        if (!taken) {
            corrupt++;
            note_loss(reader);
        }
        reader->tail += MAX(taken, 1);
        if (reader->tail == head || reader->tail - published >= BATCH_EVENTS || may_be_slow(kind)) {
            reader_publish_tail(reader);
            published = reader->tail;
        }
    }
    reader->busy = false;
    if (corrupt)
        report_corrupt(drain, reader, corrupt);
}

void drain_ring(Drain *drain, RingReader *reader)
{
    if (reader->busy)
        return;
    const bool has_false_tail = reader->ring->tail != reader->tail;
    const uint64_t dropped = reader->ring->dropped, gap_at = reader->ring->dropped_at;
    const uint64_t limit = reader->ring->limit;
    atomic_thread_fence(memory_order_acquire);
    const uint64_t head = reader_head(reader);
    /* With a false tail or state the thread would wait for ever, and with a false limit, never. */
    if (has_false_tail || limit > reader->tail + RING_SLOTS ||
        reader->ring->state == RING_TRIMMING) {
        drain_report_damage(drain);
        reader->ring->limit = 0;
        reader->ring->state = RING_OPEN;
        reader_publish_tail(reader);
    }
    if (head - reader->tail > RING_SLOTS) {
        report_corrupt(drain, reader, 1);
        reader->tail = head;
        reader->ring->limit = 0;
        reader_publish_tail(reader);
    }
    ring_use_note(&reader->use, reader->tail, head);
    /* A gap goes where it was among the events, or the reader could pair calls across it. */
    reader->is_among_losses = dropped != reader->dropped;
    if (reader->is_among_losses && gap_at - reader->tail <= head - reader->tail)
        move_slots(drain, reader, gap_at);
    if (reader->is_among_losses)
        note_loss(reader);
    reader->is_among_losses = false;
    note_drops(drain, reader, dropped);
    move_slots(drain, reader, head);
}

static void note_ringless(Drain *drain)
{
    const uint64_t ringless = drain->memory.region->ringless;
    const uint64_t now_ns = clock_now_ns(&drain->recording->clock),
                   lost = ringless - drain->ringless;
    const uint64_t since_ns = drain->ringless_read_ns;
    drain->ringless = ringless;
    drain->ringless_read_ns = now_ns;
    if (lost > now_ns)
        drain_report_damage(drain);
    if (lost > now_ns || !lost)
        return;
    if (drain->ringless_thread == NO_ID) {
        TraceWriter *writer = drain->recording->writer;
        drain->ringless_thread = trace_writer_add_thread(
            writer, &(TraceThread){.process = drain->root->id, .start_ns = since_ns});
        trace_writer_update_thread(writer, drain->ringless_thread,
                                   &(TraceThreadState){.name = "[unrecorded]"});
    }
    recording_add_gap(drain->recording, NO_ID,
                      &(TraceGap){drain->ringless_thread, since_ns, now_ns, lost});
}

static void drain_rings(Drain *drain)
{
    readers_find_new(drain);
    for (guint i = 0; i < drain->readers->len; i++)
        drain_ring(drain, drain->readers->pdata[i]);
}

/* An answer depends on the connection's earlier calls, which other rings may have. */
static void answer_questions(Drain *drain)
{
    drain->has_questions = false;
    for (guint i = 0; i < drain->readers->len; i++) {
        SkipQuestion *question = &((RingReader *)drain->readers->pdata[i])->question;
        question->is_due = question->number != 0;
    }
    drain_rings(drain);
    for (guint i = 0; i < drain->readers->len; i++)
        if (((RingReader *)drain->readers->pdata[i])->question.is_due)
            stream_note_answer(drain, drain->readers->pdata[i]);
}

void drain_all(Drain *drain)
{
    remembered_stacks_expire(&drain->stacks, drain->tasks->code);
    drain_rings(drain);
    if (drain->has_questions)
        answer_questions(drain);
    note_ringless(drain);
}
