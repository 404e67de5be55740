#include "collector/shim/drain.h"

#include "collector/shim/messages.h"
#include "collector/shim/verifier.h"
#include "preload/boundaries.h"

#include <errno.h>

G_STATIC_ASSERT((int)SLOT_WHOLE == PHASE_WHOLE && (int)SLOT_ENTER == PHASE_ENTER &&
                (int)SLOT_EXIT == PHASE_EXIT && (int)SLOT_FAILED == PHASE_FAILED &&
                (int)SLOT_WAITED == EVENT_WAITED);

/* Room is given back to the thread after each batch. */
enum { BATCH_EVENTS = 512 };

/* Keeps a ring from being taken while the collector frees it. */
#define OWNER_COLLECTOR UINT64_MAX

void drain_start(Drain *drain, Tracee *founder)
{
    drain->recording = founder->recording;
    drain->tasks = founder->tasks;
    drain->founder = founder;
    drain->verifiers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)verifier_free);
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = clock_now_ns(&drain->recording->clock);
    drain->tracees = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    drain->lanes = g_ptr_array_new_with_free_func(g_free);
    remembered_stacks_init(&drain->stacks);
}

void drain_report_damage(Drain *drain)
{
    recording_note(drain->recording, NOTE_WARNING,
                   "%s overwrote Heddle's shared memory, so calls may be missing or wrong",
                   drain->founder->program);
}

static void report_garbage(Drain *drain, Lane *lane, uint64_t slots)
{
    drain_report_damage(drain);
    if (lane->thread)
        recording_add_gap(drain->recording,
                          &(TraceGap){lane->thread->id, lane->last_ns,
                                      clock_now_ns(&drain->recording->clock), slots});
}

static inline Slot read_slot(const Lane *lane, uint64_t position)
{
    const Slot slot = lane->ring->slots[position % RING_SLOTS];
    /* The compiler must not fetch a field again after it has been checked. */
    __asm__("" ::: "memory");
    return slot;
}

/* Returns the slots that the note takes, or 0 if it cannot be one. */
static uint64_t read_note(const Lane *lane, uint64_t position, uint64_t head, Note *note)
{
    note->slot = read_slot(lane, position);
    const uint64_t bytes = note->slot.value;
    if (bytes > MAX_NOTE_BYTES || note_slots(bytes) > head - position)
        return 0;
    for (uint64_t done = 0; done < bytes; done += sizeof(Slot))
        memcpy(note->text + done, &lane->ring->slots[++position % RING_SLOTS], sizeof(Slot));
    memset(note->text + bytes, 0, MAX(bytes + 1, sizeof note->descriptor) - bytes);
    return note_slots(bytes);
}

static void find_new_lanes(Drain *drain)
{
    Region *region = drain->memory.region;
    uint32_t claimed = region->rings_used;
    if (claimed < drain->lanes->len || claimed > drain->memory.ring_limit) {
        drain_report_damage(drain);
        atomic_compare_exchange_strong(&region->rings_used, &claimed, drain->lanes->len);
        claimed = drain->memory.ring_limit;
    }
    /* Going by a stray count alone would map, and touch, every ring that there could be. */
    while (drain->lanes->len < claimed &&
           shared_memory_reaches_ring(&drain->memory, drain->lanes->len)) {
        Ring *ring = shared_memory_map_ring(&drain->memory, drain->lanes->len);
        if (!ring) {
            recording_note(drain->recording, NOTE_WARNING,
                           "cannot read the calls of some threads of %s: %s",
                           drain->founder->program, g_strerror(errno));
            return;
        }
        Lane *lane = g_new0(Lane, 1);
        lane->ring = ring;
        g_ptr_array_add(drain->lanes, lane);
    }
}

static void give_back(Lane *lane)
{
    lane->ring->tail = lane->tail;
    ring_wake_thread(lane->ring);
}

/* Follows the thread if it has started again at the first slot. */
static uint64_t read_head(Lane *lane)
{
    const uint64_t head = lane->ring->head, restart = ring_next_lap(lane->tail);
    if (!lane->busy && restart != lane->tail && lane->ring->restart == restart &&
        head - restart <= RING_SLOTS) {
        lane->tail = restart;
        give_back(lane);
    }
    return head;
}

/* A stack in use was defined before, but perhaps in a ring that has not been drained that far. */
static void scan_for_definitions(Drain *drain)
{
    find_new_lanes(drain);
    for (guint i = 0; i < drain->lanes->len; i++) {
        Lane *lane = drain->lanes->pdata[i];
        const uint64_t head = read_head(lane);
        if (head - lane->tail > RING_SLOTS)
            continue;
        if (lane->scanned - lane->tail > head - lane->tail)
            lane->scanned = lane->tail;
        while (lane->scanned != head) {
            Note note;
            const bool is_note = read_slot(lane, lane->scanned).kind > SLOT_FAILED;
            const uint64_t taken = is_note ? read_note(lane, lane->scanned, head, &note) : 0;
            if (taken && note.slot.kind == SLOT_STACK && !(note.slot.stack & STACK_PASSING))
                note_apply(drain, lane, &note);
            lane->scanned += MAX(taken, 1);
        }
    }
}

static StackId remembered_stack(Drain *drain, uint32_t id)
{
    return remembered_stacks_get(&drain->stacks, drain->tasks->code, id);
}

static StackId drain_stack(Drain *drain, const Lane *lane, uint32_t id)
{
    if (id & STACK_PASSING) {
        const PassingStack *passing = &lane->passing[id % PASSING_STACKS];
        return passing->id == id ? passing->stack : STACK_CUT;
    }
    if (id >= STACK_FIRST_REMEMBERED && id < drain->memory.region->first_stack)
        return STACK_CUT;
    if (id < MAX_STACKS && remembered_stack(drain, id) == NO_ID)
        scan_for_definitions(drain);
    const StackId stack = remembered_stack(drain, id);
    if (stack == NO_ID)
        drain_report_damage(drain);
    return stack == NO_ID ? STACK_CUT : stack;
}

/* Returns how many slots from the tail on were events, up to a batch. */
static size_t move_events(Drain *drain, Lane *lane, uint64_t head, uint64_t now_ticks)
{
    TraceEvent events[BATCH_EVENTS];
    const Clock *clock = &drain->recording->clock;
    const uint64_t tail = lane->tail, most = lane->thread ? MIN(head - tail, BATCH_EVENTS) : 0;
    size_t count = 0;
    for (; count < most; count++) {
        const Slot slot = read_slot(lane, tail + count);
        if (slot.kind > SLOT_FAILED || slot.boundary >= BOUNDARY_COUNT || !slot.time ||
            slot.time > now_ticks)
            break;
        StackId stack = slot.kind <= SLOT_ENTER ? remembered_stacks_peek(&drain->stacks, slot.stack)
                                                : slot.stack;
        if (G_UNLIKELY(stack == NO_ID) && slot.kind <= SLOT_ENTER)
            stack = drain_stack(drain, lane, slot.stack);
        events[count] =
            (TraceEvent){clock_to_ns(clock, slot.time), stack,       slot.boundary, slot.kind,
                         slot.flags & SLOT_WAITED,      slot.object, slot.value};
    }
    if (count) {
        traced_thread_add_events(lane->thread, events, count);
        lane->last_ns = events[count - 1].time_ns;
    }
    return count;
}

static void verify(Drain *drain, Lane *lane, const Note *note)
{
    Tracee *tracee = lane->thread->tracee;
    Verifier *verifier = g_hash_table_lookup(drain->verifiers, tracee);
    if (!verifier)
        g_hash_table_insert(drain->verifiers, tracee, verifier = verifier_new(drain->tasks->code, tracee->space));
    /* A thread that gave up waiting has moved on. */
    if (lane->ring->asking == note->slot.object)
        verifier_check(verifier, lane->thread->tid, &note->verify, drain_stack(drain, lane, note->slot.stack));
    note_answer(lane, note, (Answer){0});
}

/* A new process's parent may have announced itself in a ring that has not been drained yet. */
static void seek_parent(Drain *drain, const ThreadNote *note)
{
    if (drain->seeks_parent || !note->parent || g_hash_table_contains(drain->tracees, &note->process) || g_hash_table_contains(drain->tracees, &note->parent))
        return;
    drain->seeks_parent = true;
    drain_all(drain);
    drain->seeks_parent = false;
}

static uint64_t move_note(Drain *drain, Lane *lane, uint64_t head, uint64_t now_ticks)
{
    Note note;
    const uint64_t taken = read_note(lane, lane->tail, head, &note);
    if (!taken || note.slot.time > now_ticks)
        return 0;
    if (note.slot.kind == SLOT_THREAD && note.slot.value == sizeof note.thread)
        seek_parent(drain, &note.thread);
    if (note.slot.kind == SLOT_VERIFY && lane->thread)
        verify(drain, lane, &note);
    else if (!note_apply(drain, lane, &note))
        return 0;
    lane->last_ns = clock_to_ns(&drain->recording->clock, note.slot.time);
    return taken;
}

static void note_drops(Drain *drain, Lane *lane, uint64_t dropped)
{
    Ring *ring = lane->ring;
    if (dropped == lane->dropped || !lane->thread)
        return;
    const Clock *clock = &drain->recording->clock;
    const uint64_t lost = ring->lost, first = atomic_exchange(&ring->first_drop, 0);
    const uint64_t now_ns = clock_now_ns(clock), last_ns = clock_to_ns(clock, ring->last_drop);
    const uint64_t end_ns = MIN(last_ns, now_ns),
                   start_ns = first ? clock_to_ns(clock, first) : end_ns;
    /* No thread makes more than a call a nanosecond. */
    if (lost - lane->lost > now_ns)
        report_garbage(drain, lane, 1);
    else
        recording_add_gap(drain->recording, &(TraceGap){lane->thread->id, MIN(start_ns, end_ns),
                                                        end_ns, lost - lane->lost});
    lane->dropped = dropped;
    lane->lost = lost;
}

static void move_slots(Drain *drain, Lane *lane, uint64_t head)
{
    /* The margin is for processors whose counters differ slightly. */
    const uint64_t now_ticks =
        head == lane->tail ? 0 : clock_ticks(&drain->recording->clock) + 10 * NS_PER_MS;
    uint64_t garbage = 0;
    lane->busy = true;
    while (lane->tail != head) {
        uint64_t taken = move_events(drain, lane, head, now_ticks);
        if (!taken)
            taken = move_note(drain, lane, head, now_ticks);
        garbage += !taken;
        lane->tail += MAX(taken, 1);
        give_back(lane);
    }
    lane->busy = false;
    if (garbage)
        report_garbage(drain, lane, garbage);
}

static void drain_lane(Drain *drain, Lane *lane)
{
    if (lane->busy)
        return;
    const bool has_false_tail = lane->ring->tail != lane->tail;
    const uint64_t dropped = lane->ring->dropped, gap_at = lane->ring->dropped_at;
    const uint64_t limit = lane->ring->limit;
    atomic_thread_fence(memory_order_acquire);
    const uint64_t head = read_head(lane);
    /* With a false tail or state the thread would wait for ever, and with a false limit, never. */
    if (has_false_tail || limit > lane->tail + RING_SLOTS || lane->ring->state == RING_TRIMMING) {
        drain_report_damage(drain);
        lane->ring->limit = 0;
        lane->ring->state = RING_OPEN;
        give_back(lane);
    }
    if (head - lane->tail > RING_SLOTS) {
        report_garbage(drain, lane, 1);
        lane->tail = head;
        lane->ring->limit = 0;
        give_back(lane);
    }
    ring_use_note(&lane->use, lane->tail, head);
    /* A gap goes where it was among the events, or the reader could pair calls across it. */
    if (dropped != lane->dropped && gap_at - lane->tail <= head - lane->tail)
        move_slots(drain, lane, gap_at);
    note_drops(drain, lane, dropped);
    move_slots(drain, lane, head);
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
            writer, &(TraceThread){.process = drain->founder->id, .start_ns = since_ns});
        trace_writer_update_thread(writer, drain->ringless_thread,
                                   &(TraceThreadState){.name = "[unrecorded]"});
    }
    recording_add_gap(drain->recording,
                      &(TraceGap){drain->ringless_thread, since_ns, now_ns, lost});
}

void drain_all(Drain *drain)
{
    find_new_lanes(drain);
    for (guint i = 0; i < drain->lanes->len; i++)
        drain_lane(drain, drain->lanes->pdata[i]);
    note_ringless(drain);
}

static void reap_lane(Drain *drain, uint32_t index)
{
    Lane *lane = drain->lanes->pdata[index];
    if (!lane->thread || traced_thread_is_alive(lane->thread))
        return;
    /* Either no new thread has inherited the ring and none now can, or draining will meet it. */
    _Atomic uint64_t *owner = &drain->memory.region->owners[index];
    uint64_t dead = lane->owner;
    const bool is_ours = atomic_compare_exchange_strong(owner, &dead, OWNER_COLLECTOR);
    drain_lane(drain, lane);
    if (is_ours) {
        lane_end_thread(lane, true);
        shared_memory_release_slots(&drain->memory, index);
        *owner = 0;
    }
}

void drain_reap(Drain *drain)
{
    for (guint i = 0; i < drain->lanes->len; i++) {
        Lane *lane = drain->lanes->pdata[i];
        reap_lane(drain, i);
        ring_use_review(&lane->use, lane->ring, lane->tail, &drain->memory, i);
    }
    tracee_reap_found_threads(drain->founder);
    /* A dead process's last threads, and its children, may not have been heard from yet. */
    g_autoptr(GPtrArray) dead = g_ptr_array_new();
    HASH_TABLE_FOR_EACH(drain->tracees, token, tracee)
        if (tracee != drain->founder && !((Tracee *)tracee)->thread_count &&
            !tracee_is_alive(tracee))
            g_ptr_array_add(dead, token);
    if (dead->len)
        drain_all(drain);
    for (guint i = 0; i < dead->len; i++) {
        Tracee *tracee = g_hash_table_lookup(drain->tracees, dead->pdata[i]);
        if (!tracee->thread_count) {
            g_hash_table_remove(drain->tracees, dead->pdata[i]);
            g_hash_table_remove(drain->verifiers, tracee);
            tracee_end(tracee);
            tracee_free(tracee);
        }
    }
    if (!drain->founder->thread_count && !tracee_is_alive(drain->founder))
        tracee_end(drain->founder);
}

void drain_restate(Drain *drain)
{
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = 0;
    drain->memory.region->trace_number++;
    remembered_stacks_restart(&drain->stacks);
    tracee_restate(drain->founder);
    HASH_TABLE_FOR_EACH(drain->tracees, key, tracee)
        if (tracee != drain->founder)
            tracee_restate(tracee);
    for (guint i = 0; i < drain->lanes->len; i++) {
        Lane *lane = drain->lanes->pdata[i];
        lane->last_ns = 0;
        memset(lane->passing, 0, sizeof lane->passing);
        lane->ring->last_address_key = 0;
        if (lane->thread)
            traced_thread_restate(lane->thread);
    }
}

void drain_finish(Drain *drain, bool ended)
{
    if (drain->memory.region)
        drain_all(drain);
    for (guint i = 0; i < drain->lanes->len; i++) {
        Lane *lane = drain->lanes->pdata[i];
        if (lane->thread && !ended)
            traced_thread_sample(lane->thread);
        lane_end_thread(lane, ended || (lane->thread && !traced_thread_is_alive(lane->thread)));
        shared_memory_unmap_ring(lane->ring);
    }
    if (!ended && drain->memory.region)
        shared_memory_release_rings(drain->memory.fd);
    g_hash_table_unref(drain->verifiers);
    g_autoptr(GList) tracees = g_hash_table_get_values(drain->tracees);
    tracees = g_list_prepend(g_list_remove_all(tracees, drain->founder), drain->founder);
    for (const GList *item = tracees; item; item = item->next) {
        if (ended || !tracee_is_alive(item->data))
            tracee_end(item->data);
        tracee_free(item->data);
    }
    g_hash_table_unref(drain->tracees);
    g_ptr_array_unref(drain->lanes);
    remembered_stacks_clear(&drain->stacks);
}
