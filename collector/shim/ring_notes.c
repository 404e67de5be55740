#include "collector/shim/ring_notes.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/endpoints.h"
#include "collector/capture/io_uring.h"
#include "collector/capture/shared_mappings.h"
#include "collector/os/procfs.h"
#include "collector/runtimes/python_names.h"
#include "preload/probe_orders.h"

void reader_end_thread(RingReader *reader, bool died)
{
    if (!reader->thread)
        return;
    /* One that did not report its end may have sat in its last call for hours. It is found dead
     * within a tick. */
    const uint64_t end_ns = died ? clock_now_ns(&reader->thread->tracee->recording->clock) : 0;
    if (reader->probed && died)
        probed_calls_end_thread(reader->probed, reader->thread, end_ns);
    g_clear_pointer(&reader->probed, probed_calls_free);
    reader->thread->socket_calls.key = NULL;
    traced_thread_free(g_steal_pointer(&reader->thread), end_ns);
}

static Tracee *fork_tracee(Drain *drain, const ThreadNote *note, uint64_t time_ns)
{
    const Tracee *parent = g_hash_table_lookup(drain->tracees, &note->parent);
    const Tracee *ancestor = parent ? parent : drain->root;
    /* A process whose parent is outside its namespace sees no parent. */
    const bool namespaced = ancestor->namespaced || note->parent_pid == 0;
    pid_t pid = namespaced ? procfs_find_process(note->pid, drain->memory.inode) : note->pid;
    /* It has either exited, or given another's pid to make the collector read that process. */
    const bool gone =
        drain->recording->open_to_others && !procfs_maps_memfd(pid, drain->memory.inode);
    Tracee *tracee = tracee_fork(ancestor, parent != NULL, gone ? 0 : pid, note, time_ns);
    tracee->replaced = gone;
    return tracee;
}

static Tracee *tracee_of(Drain *drain, const ThreadNote *note, uint64_t time_ns)
{
    Tracee *tracee = g_hash_table_lookup(drain->tracees, &note->process);
    if (tracee)
        return tracee;
    tracee = note->parent ? fork_tracee(drain, note, time_ns) : drain->root;
    if (!note->parent)
        tracee->namespaced = tracee->pid != note->pid;
    g_hash_table_insert(drain->tracees, g_memdup2(&note->process, sizeof note->process), tracee);
    return tracee;
}

static bool begin_thread(Drain *drain, RingReader *reader, const ThreadNote *note, uint64_t time_ns)
{
    if (note->pid <= 0 || note->tid <= 0)
        return false;
    reader_end_thread(reader, true);
    reader->owner = note->token;
    reader->process = note->process;
    reader->thread = traced_thread_new(tracee_of(drain, note, time_ns), note, time_ns);
    reader->thread->socket_calls.key = payload_keys_add_thread(drain->keys, note);
    return true;
}

static bool define_stack(Drain *drain, RingReader *reader, const RingNote *note)
{
    const uint32_t id = note->slot.stack;
    const size_t count = note->slot.value / sizeof *note->sites;
    const bool cut = note->slot.object & STACK_IS_CUT;
    const StackId stack = code_stack(drain->tasks->code, note->sites, count, cut);
    if (stack == NO_ID)
        return false;
    StackOutline outline = {.extent = (int64_t)(note->slot.object & ~(uint64_t)STACK_FLAGS),
                            .depth = (uint32_t)count,
                            .cut = cut};
    outline.is_of_thread = count && !(note->slot.object & STACK_FLAGS) &&
                           code_starts_thread(drain->tasks->code, note->sites[count - 1]);
    if (id & STACK_PASSING) {
        reader->passing[id % PASSING_STACKS] = (PassingStack){id, stack, outline};
        return true;
    }
    if (id < STACK_FIRST_REMEMBERED || id >= MAX_STACKS)
        return false;
    outline.numbers = note->sites;
    outline.can_expire = code_stack_can_expire(drain->tasks->code, note->sites, count);
    remembered_stacks_define(&drain->stacks, id, stack, &outline);
    return true;
}

/* A definition may be read ahead of the note that announces its thread. All of a fork tree's
 * processes have the root's permanent modules. */
static bool define_site(Drain *drain, const RingReader *reader, const RingNote *note)
{
    void *key = GUINT_TO_POINTER(note->slot.stack);
    if (g_hash_table_contains(drain->own_sites, key))
        return true;
    uint32_t number = 0;
    if (note->slot.kind == SLOT_CODE_SITE) {
        const Tracee *tracee = reader->thread ? reader->thread->tracee : drain->root;
        number = address_space_number_site(tracee->space, note->slot.object, &note->rule);
    } else {
        RuntimeFrame *frame = python_name_place(&note->python, note->slot.value);
        if (!frame)
            return false;
        number = code_runtime_site(drain->tasks->code, frame);
    }
    g_hash_table_insert(drain->own_sites, key, GUINT_TO_POINTER(number));
    return true;
}

void ring_note_answer(RingReader *reader, const RingNote *note, Answer given)
{
    reader->ring->answer = given;
    reader->ring->answered = (uint32_t)note->slot.object;
}

static void answer_rule(RingReader *reader, const RingNote *note)
{
    const UnwindEntry entry =
        address_space_unwind(reader->thread->tracee->space, reader->thread->tid, &note->question);
    ring_note_answer(reader, note, (Answer){entry.number, .rule = entry.rule});
}

/* The note is at the tail, so the thread cannot use its slots again yet. */
static bool answer_rules(RingReader *reader, const RingNote *note)
{
    AddressSpace *space = reader->thread->tracee->space;
    if (note->slot.value > sizeof note->rules)
        return false;
    for (size_t i = 0; i < note->slot.value / sizeof *note->rules; i++) {
        const RuleQuestion *question = &note->rules[i].question;
        if (i > 0 && !address_space_recall(space, question->pc - 1).module)
            continue;
        const UnwindEntry entry = address_space_unwind(space, reader->thread->tid, question);
        const RuleSlot answered = {.answer = {entry.number, .rule = entry.rule}, question->pc};
        memcpy(&reader->ring->slots[(reader->tail + 1 + i) % RING_SLOTS], &answered, sizeof(Slot));
    }
    ring_note_answer(reader, note, (Answer){0});
    return true;
}

static void describe_descriptor(Drain *drain, RingReader *reader, const RingNote *note,
                                uint64_t time_ns)
{
    const bool waits = note->slot.object && reader->ring->asking == note->slot.object;
    const DescriptorKind kind =
        endpoints_add_descriptor(drain->recording, reader->thread->tracee->id,
                                 waits ? reader->thread->tid : 0, &note->descriptor, time_ns);
    if (waits)
        ring_note_answer(reader, note, (Answer){.value = kind});
}

static void read_mapping(RingReader *reader, const RingNote *note, uint64_t time_ns)
{
    const bool waits = reader->ring->asking == note->slot.object;
    shared_mappings_change(reader->thread->tracee, waits ? reader->thread->tid : 0, &note->mapping,
                           time_ns);
    ring_note_answer(reader, note, (Answer){0});
}

static void remove_mapping(Tracee *tracee, const Slot *slot, uint64_t time_ns)
{
    const MappingChange change = {slot->object, slot->object + (uint64_t)slot->stack * PAGE_BYTES,
                                  MAPPING_REMOVED, .fd = -1};
    shared_mappings_change(tracee, 0, &change, time_ns);
}

static void add_address(Drain *drain, const RingNote *note)
{
    SocketAddress address = {.size = (uint32_t)MIN(note->slot.value, sizeof address.largest)};
    memcpy(&address.largest, note->text, address.size);
    g_autofree char *text = endpoints_format(&address);
    trace_writer_add_address(drain->recording->writer, note->slot.object, text);
}

static void add_routine(Recording *recording, const TracedThread *thread, uint32_t site_number)
{
    const SiteId site = code_site(thread->tracee->tasks->code, site_number);
    if (site != NO_ID)
        trace_writer_add_routine(recording->writer, thread->id, site);
}

static bool add_cpu_span(Recording *recording, const TracedThread *thread, const RingNote *note)
{
    const CpuSpanNote *cpu = &note->cpu;
    if (cpu->is_call && cpu->has_blocked &&
        role_is_made_to_wait(boundaries_role(note->slot.boundary)))
        return true;
    TraceCpuSpan span = {.thread = thread->id,
                         .switches = (cpu->has_blocked ? SWITCH_BLOCKED : 0) |
                                     (cpu->was_preempted ? SWITCH_PREEMPTED : 0),
                         .start_ns = clock_to_ns(&recording->clock, cpu->start),
                         .end_ns = clock_to_ns(&recording->clock, cpu->end)};
    if (cpu->start > cpu->end || cpu->end > note->slot.time || span.start_ns > span.end_ns)
        return false;
    span.off_ns = span.end_ns - span.start_ns - MIN(cpu->cpu_ns, span.end_ns - span.start_ns);
    trace_writer_add_cpu_span(recording->writer, &span);
    return true;
}

static bool add_launch(const Drain *drain, const TracedThread *thread, const RingNote *note)
{
    const Tracee *tracee = thread->tracee;
    TaskTable *tasks = tracee->tasks;
    if (note->slot.stack >= VERDICT_COUNT)
        return false;
    launches_add(tasks->launches, note->slot.object, tracee->id, note->slot.stack, note->text);
    /* The launcher waits until this note has been read. */
    if (note->slot.stack == VERDICT_ENTERS && drain->guests)
        guest_listeners_reach(drain->guests, thread->tid);
    /* Its clock would run on through an exec of a program that is not traced. */
    if (note->slot.stack != VERDICT_ENTERS && tracee->pid == tasks->child.pid)
        tasks->child.thread = NO_ID;
    return true;
}

static bool is_printable(const char *text, size_t size)
{
    size_t length = 0;
    while (g_ascii_isprint(text[length]))
        length++;
    return length > 0 && length == size;
}

bool ring_note_apply(Drain *drain, RingReader *reader, const RingNote *note)
{
    Recording *recording = drain->recording;
    const uint64_t time_ns = clock_to_ns(&recording->clock, note->slot.time);
    if (note->slot.kind == SLOT_STACK)
        return define_stack(drain, reader, note);
    if (slot_defines_site(note->slot.kind))
        return define_site(drain, reader, note);
    if (note->slot.kind == SLOT_THREAD)
        return note->slot.value == sizeof note->thread &&
               begin_thread(drain, reader, &note->thread, time_ns);
    if (!reader->thread)
        return false;
    Tracee *tracee = reader->thread->tracee;
    switch (note->slot.kind) {
    case SLOT_THREAD_STATE:
        traced_thread_update(tracee, &note->state, time_ns);
        return true;
    case SLOT_ASK_RULE:
        answer_rule(reader, note);
        return true;
    case SLOT_ASK_RULES:
        return answer_rules(reader, note);
    case SLOT_DESCRIPTOR:
        describe_descriptor(drain, reader, note, time_ns);
        return true;
    case SLOT_UNLOADED:
        address_space_unload(tracee->space, note->slot.object, time_ns);
        return true;
    case SLOT_MAPPED:
        read_mapping(reader, note, time_ns);
        return true;
    case SLOT_UNMAPPED:
        remove_mapping(tracee, &note->slot, time_ns);
        return true;
    case SLOT_STALL:
        if (note->slot.object >= note->slot.time)
            return false;
        trace_writer_add_stalls(recording->writer,
                                &(TraceStall){reader->thread->id,
                                              clock_to_ns(&recording->clock, note->slot.object),
                                              time_ns},
                                1);
        return true;
    case SLOT_CPU_SPAN:
        return add_cpu_span(recording, reader->thread, note);
    case SLOT_ROUTINE:
        add_routine(recording, reader->thread, note->slot.stack);
        return true;
    case SLOT_ADDRESS:
        add_address(drain, note);
        return true;
    case SLOT_LAUNCH:
        return add_launch(drain, reader->thread, note);
    case SLOT_LAUNCH_FAILED:
        launches_remove(drain->tasks->launches, note->slot.object);
        return true;
    case SLOT_STDIO:
        recording_note(recording, NOTE_REMARK,
                       "%s uses a socket through stdio, whose reads and writes are not recorded",
                       tracee->program);
        return true;
    case SLOT_IO_URING:
        io_uring_note(tracee);
        return true;
    case SLOT_PROBES_MISSED:
        if (recording->probe_questions & ASK_BEFORE_STATIC_LAUNCH)
            recording_note(recording, NOTE_WARNING,
                           "%s loaded code while it could not reach Heddle, so that has no probes",
                           tracee->program);
        return true;
    case SLOT_RETIRED:
        if (!is_printable(note->text, note->slot.value))
            return false;
        recording_note(recording, NOTE_UNTRACED, "%s (pid %d) was traced no further, because %s",
                       tracee->program, tracee->pid, note->text);
        return true;
    default:
        return false;
    }
}
