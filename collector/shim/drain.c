#include "collector/shim/drain.h"

#include "collector/shim/ring_notes.h"
#include "collector/shim/stream_notes.h"
#include "collector/shim/verifier.h"
#include "preload/boundaries.h"

#include <errno.h>
#include <sys/mman.h>

G_STATIC_ASSERT((int)SLOT_WHOLE == PHASE_WHOLE && (int)SLOT_ENTER == PHASE_ENTER &&
                (int)SLOT_EXIT == PHASE_EXIT && (int)SLOT_FAILED == PHASE_FAILED &&
                (int)SLOT_WAITED == EVENT_WAITED);

/* The slots are in the cache of the processor that wrote them, and are fetched this early. */
enum { SLOTS_AHEAD = 48 };

/* Keeps a ring from being taken while the collector frees it. */
#define OWNER_COLLECTOR UINT64_MAX

void drain_start(Drain *drain, Tracee *root)
{
    drain->recording = root->recording;
    drain->tasks = root->tasks;
    drain->probes = code_probes(root->tasks->code);
    drain->root = root;
    drain->verifiers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)verifier_free);
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = clock_now_ns(&drain->recording->clock);
    drain->tracees = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    drain->readers = g_ptr_array_new_with_free_func(g_free);
    remembered_stacks_init(&drain->stacks);
    drain->python_sites = g_hash_table_new(NULL, NULL);
}

void drain_report_damage(Drain *drain)
{
    recording_note(drain->recording, NOTE_WARNING,
                   "%s overwrote Heddle's shared memory, so calls may be missing or wrong",
                   drain->root->program);
}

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

static inline bool is_event(uint8_t kind)
{
    return kind <= SLOT_FAILED || slot_is_probe(kind);
}

static inline Slot read_slot(const RingReader *reader, uint64_t position)
{
    const Slot slot = reader->ring->slots[position % RING_SLOTS];
    /* The compiler must not fetch a field again after it has been checked. */
    __asm__("" ::: "memory");
    return slot;
}

G_ALWAYS_INLINE static inline void prefetch_ahead_of(const RingReader *reader, uint64_t position)
{
    __builtin_prefetch(&reader->ring->slots[(position + SLOTS_AHEAD) % RING_SLOTS]);
}

/* Returns the slots that the note takes, or 0 if it cannot be one. */
static uint64_t read_note(const RingReader *reader, uint64_t position, uint64_t head,
                          RingNote *note)
{
    note->slot = read_slot(reader, position);
    const uint64_t bytes = note->slot.value;
    if (bytes > MAX_NOTE_BYTES || note_slots(bytes) > head - position)
        return 0;
    for (uint64_t done = 0; done < bytes; done += sizeof(Slot)) {
        memcpy(note->text + done, &reader->ring->slots[++position % RING_SLOTS], sizeof(Slot));
        prefetch_ahead_of(reader, position);
    }
    if (note->slot.kind != SLOT_BYTES)
        memset(note->text + bytes, 0, MAX(bytes + 1, sizeof note->descriptor) - bytes);
    return note_slots(bytes);
}

static void find_new_rings(Drain *drain)
{
    Region *region = drain->memory.region;
    uint32_t claimed = region->rings_used;
    if (claimed < drain->readers->len || claimed > drain->memory.ring_limit) {
        drain_report_damage(drain);
        atomic_compare_exchange_strong(&region->rings_used, &claimed, drain->readers->len);
        claimed = drain->memory.ring_limit;
    }
    /* Trusting a corrupt count would map and touch every possible ring. */
    while (drain->readers->len < claimed &&
           shared_memory_reaches_ring(&drain->memory, drain->readers->len)) {
        Ring *ring = shared_memory_map_ring(&drain->memory, drain->readers->len);
        if (!ring) {
            recording_note(drain->recording, NOTE_WARNING,
                           "cannot read the calls of some threads of %s: %s", drain->root->program,
                           g_strerror(errno));
            return;
        }
        RingReader *reader = g_new0(RingReader, 1);
        reader->ring = ring;
        g_ptr_array_add(drain->readers, reader);
    }
}

static void publish_tail(RingReader *reader)
{
    reader->ring->tail = reader->tail;
    ring_wake_thread(reader->ring);
}

/* Follows the thread if it has started again at the first slot. */
static uint64_t read_head(RingReader *reader)
{
    const uint64_t head = reader->ring->head, restart = ring_next_lap(reader->tail);
    if (!reader->busy && restart != reader->tail && reader->ring->restart == restart &&
        head - restart <= RING_SLOTS) {
        reader->tail = restart;
        publish_tail(reader);
    }
    return head;
}

typedef void NoteVisitor(Drain *drain, RingReader *reader, RingNote *note);

/* A stack or a site in use was defined before, but perhaps in a ring that has not been drained that
 * far. */
static void scan_for_definitions(Drain *drain, SlotKind kind, NoteVisitor *visit)
{
    find_new_rings(drain);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        uint64_t *scanned = &reader->scanned[kind == SLOT_PYTHON_SITE];
        const uint64_t head = read_head(reader);
        if (head - reader->tail > RING_SLOTS)
            continue;
        if (*scanned - reader->tail > head - reader->tail)
            *scanned = reader->tail;
        while (*scanned != head) {
            RingNote note;
            const bool is_note = !is_event(read_slot(reader, *scanned).kind);
            const uint64_t taken = is_note ? read_note(reader, *scanned, head, &note) : 0;
            if (taken && note.slot.kind == kind)
                visit(drain, reader, &note);
            *scanned += MAX(taken, 1);
        }
    }
}

static void define_site_early(Drain *drain, RingReader *reader, RingNote *note)
{
    ring_note_apply(drain, reader, note);
}

/* Gives a stack's Python sites our numbers. One that was never defined keeps a number that is none.
 */
static void renumber_python_sites(Drain *drain, RingNote *stack)
{
    for (size_t i = 0; i < stack->slot.value / sizeof *stack->sites; i++) {
        void *site = GUINT_TO_POINTER(stack->sites[i]);
        if (!(stack->sites[i] & SITE_OF_PYTHON))
            continue;
        if (!g_hash_table_contains(drain->python_sites, site))
            scan_for_definitions(drain, SLOT_PYTHON_SITE, define_site_early);
        stack->sites[i] = GPOINTER_TO_UINT(g_hash_table_lookup(drain->python_sites, site) ?: site);
    }
}

static void define_stack_early(Drain *drain, RingReader *reader, RingNote *note)
{
    if (note->slot.stack & STACK_PASSING)
        return;
    renumber_python_sites(drain, note);
    ring_note_apply(drain, reader, note);
}

static StackId drain_stack(Drain *drain, const RingReader *reader, uint32_t id)
{
    if (id & STACK_PASSING) {
        const PassingStack *passing = &reader->passing[id % PASSING_STACKS];
        return passing->id == id ? passing->stack : STACK_CUT;
    }
    if (id >= STACK_FIRST_REMEMBERED && id < drain->memory.region->first_stack)
        return STACK_CUT;
    if (id < MAX_STACKS && remembered_stacks_get(&drain->stacks, drain->tasks->code, id) == NO_ID)
        scan_for_definitions(drain, SLOT_STACK, define_stack_early);
    const StackId stack = remembered_stacks_get(&drain->stacks, drain->tasks->code, id);
    if (stack == NO_ID)
        drain_report_damage(drain);
    return stack == NO_ID ? STACK_CUT : stack;
}

static inline StackId stack_of(Drain *drain, const RingReader *reader, uint32_t id)
{
    const StackId stack = remembered_stacks_peek(&drain->stacks, id);
    return G_LIKELY(stack != NO_ID) ? stack : drain_stack(drain, reader, id);
}

/* Call it after stack_of(), which finds a definition that is still in another ring. */
static inline const StackOutline *outline_of(const Drain *drain, const RingReader *reader,
                                             uint32_t id)
{
    static const StackOutline unknown = {.cut = true};
    const PassingStack *passing = &reader->passing[id % PASSING_STACKS];
    if (id & STACK_PASSING)
        return passing->id == id ? &passing->outline : &unknown;
    return remembered_stacks_outline(&drain->stacks, id) ?: &unknown;
}

static inline bool move_wrapper_event(Drain *drain, RingReader *reader, EventBatch *batch,
                                      const Slot *slot, uint64_t time_ns)
{
    if (slot->boundary >= BOUNDARY_COUNT)
        return false;
    const bool is_call = slot->kind <= SLOT_ENTER;
    const TraceEvent event = {time_ns,
                              is_call ? stack_of(drain, reader, slot->stack) : slot->stack,
                              slot->boundary,
                              slot->kind,
                              slot->flags & SLOT_WAITED,
                              slot->object,
                              slot->value};
    if (!reader->probed)
        event_batch_add(batch, event);
    else if (is_call)
        probed_calls_pass_call(reader->probed, batch, event,
                               outline_of(drain, reader, slot->stack));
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
    const StackId stack = stack_of(drain, reader, slot->stack);
    probed_calls_enter(reader->probed, batch, slot, probe, time_ns, stack,
                       outline_of(drain, reader, slot->stack));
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
    const uint64_t taken = read_note(reader, position, head, &note);
    event_batch_follow(batch);
    if (!taken || note.slot.kind != SLOT_BYTES || !stream_note_apply(drain, reader, &note, time_ns))
        return 0;
    wipe_note(reader, position, taken);
    return taken;
}

/* Returns how many slots from the tail on were events and their pieces, up to about a batch. */
static size_t move_events(Drain *drain, RingReader *reader, uint64_t head, uint64_t now_ticks)
{
    if (!reader->thread)
        return 0;
    if (reader->context && reader->context->is_open) {
        const Slot first = read_slot(reader, reader->tail);
        pending_context_close(reader->context, reader->thread, &first);
    }
    EventBatch batch;
    event_batch_begin(&batch, reader->thread);
    const Clock *clock = &drain->recording->clock;
    const uint64_t tail = reader->tail, most = MIN(head - tail, BATCH_EVENTS);
    uint64_t last_ns = reader->last_ns;
    size_t count = 0;
    for (uint64_t taken; count < most; count += taken) {
        const Slot slot = read_slot(reader, tail + count);
        prefetch_ahead_of(reader, tail + count);
        if (!(is_event(slot.kind) || slot.kind == SLOT_BYTES) || !slot.time ||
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
    if (!reader->context && read_slot(reader, position).kind == SLOT_CONTEXT)
        reader->context = g_new0(PendingContext, 1);
    for (; reader->context && position != head; position++) {
        const Slot slot = read_slot(reader, position);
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
                       drain_stack(drain, reader, note->slot.stack));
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
    const uint64_t taken = read_note(reader, reader->tail, head, &note);
    if (!taken || note.slot.time > now_ticks)
        return 0;
    const uint64_t time_ns = clock_to_ns(&drain->recording->clock, note.slot.time);
    if (note.slot.kind == SLOT_STACK)
        renumber_python_sites(drain, &note);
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
        const uint8_t kind = read_slot(reader, reader->tail).kind;
        const uint64_t taken = is_event(kind) ? move_events(drain, reader, head, now_ticks)
                               : kind == SLOT_CONTEXT || kind == SLOT_POINTERS
                                   ? move_context(reader, head)
                                   : move_note(drain, reader, head, now_ticks);
        if (!taken) {
            corrupt++;
            note_loss(reader);
        }
        reader->tail += MAX(taken, 1);
        if (reader->tail == head || reader->tail - published >= BATCH_EVENTS || may_be_slow(kind)) {
            publish_tail(reader);
            published = reader->tail;
        }
    }
    reader->busy = false;
    if (corrupt)
        report_corrupt(drain, reader, corrupt);
}

static void drain_ring(Drain *drain, RingReader *reader)
{
    if (reader->busy)
        return;
    const bool has_false_tail = reader->ring->tail != reader->tail;
    const uint64_t dropped = reader->ring->dropped, gap_at = reader->ring->dropped_at;
    const uint64_t limit = reader->ring->limit;
    atomic_thread_fence(memory_order_acquire);
    const uint64_t head = read_head(reader);
    /* With a false tail or state the thread would wait for ever, and with a false limit, never. */
    if (has_false_tail || limit > reader->tail + RING_SLOTS ||
        reader->ring->state == RING_TRIMMING) {
        drain_report_damage(drain);
        reader->ring->limit = 0;
        reader->ring->state = RING_OPEN;
        publish_tail(reader);
    }
    if (head - reader->tail > RING_SLOTS) {
        report_corrupt(drain, reader, 1);
        reader->tail = head;
        reader->ring->limit = 0;
        publish_tail(reader);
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
    find_new_rings(drain);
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

static void reap_ring(Drain *drain, uint32_t index)
{
    RingReader *reader = drain->readers->pdata[index];
    if (!reader->thread || traced_thread_is_alive(reader->thread))
        return;
    /* Either no new thread has inherited the ring and none now can, or draining will meet it. */
    _Atomic uint64_t *owner = &drain->memory.region->owners[index];
    uint64_t dead = reader->owner;
    const bool is_ours = atomic_compare_exchange_strong(owner, &dead, OWNER_COLLECTOR);
    drain_ring(drain, reader);
    if (is_ours) {
        reader_end_thread(reader, true);
        shared_memory_release_slots(&drain->memory, index);
        *owner = 0;
    }
}

void drain_reap(Drain *drain)
{
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        reap_ring(drain, i);
        ring_use_review(&reader->use, reader->ring, reader->tail, &drain->memory, i);
    }
    tracee_reap_found_threads(drain->root);
    /* A dead process's last threads, and its children, may still be unread. */
    g_autoptr(GPtrArray) dead = g_ptr_array_new();
    HASH_TABLE_FOR_EACH(drain->tracees, token, tracee)
        if (tracee != drain->root && !((Tracee *)tracee)->thread_count && !tracee_is_alive(tracee))
            g_ptr_array_add(dead, token);
    if (dead->len)
        drain_all(drain);
    for (guint i = 0; i < dead->len; i++) {
        Tracee *tracee = g_hash_table_lookup(drain->tracees, dead->pdata[i]);
        if (!tracee->thread_count) {
            payload_keys_end_process(drain->keys, *(const uint64_t *)dead->pdata[i]);
            g_hash_table_remove(drain->tracees, dead->pdata[i]);
            g_hash_table_remove(drain->verifiers, tracee);
            tracee_end(tracee);
            tracee_free(tracee);
        }
    }
    if (!drain->root->thread_count && !tracee_is_alive(drain->root))
        tracee_end(drain->root);
}

void drain_restate(Drain *drain)
{
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = 0;
    drain->memory.region->trace_number++;
    for (size_t i = 0; i < UNWANTED_STREAMS; i++)
        drain->memory.region->unwanted[i] = 0;
    remembered_stacks_restart(&drain->stacks);
    tracee_restate(drain->root);
    HASH_TABLE_FOR_EACH(drain->tracees, key, tracee)
        if (tracee != drain->root)
            tracee_restate(tracee);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        reader->last_ns = 0;
        g_clear_pointer(&reader->probed, probed_calls_free);
        memset(reader->passing, 0, sizeof reader->passing);
        reader->ring->last_address_key = 0;
        if (reader->thread)
            traced_thread_restate(reader->thread);
    }
}

void drain_finish(Drain *drain, bool ended)
{
    if (drain->memory.region)
        drain_all(drain);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        if (reader->thread && !ended)
            traced_thread_sample(reader->thread);
        reader_end_thread(reader,
                          ended || (reader->thread && !traced_thread_is_alive(reader->thread)));
        munmap(reader->ring, sizeof(Ring));
        g_free(reader->context);
    }
    if (!ended && drain->memory.region)
        shared_memory_release_rings(drain->memory.fd);
    g_hash_table_unref(drain->verifiers);
    g_autoptr(GList) tracees = g_hash_table_get_values(drain->tracees);
    tracees = g_list_prepend(g_list_remove_all(tracees, drain->root), drain->root);
    for (const GList *item = tracees; item; item = item->next) {
        if (ended || !tracee_is_alive(item->data))
            tracee_end(item->data);
        tracee_free(item->data);
    }
    g_hash_table_unref(drain->tracees);
    g_ptr_array_unref(drain->readers);
    remembered_stacks_clear(&drain->stacks);
    g_hash_table_unref(drain->python_sites);
    g_clear_pointer(&drain->keys, payload_keys_free);
}
