#include "collector/syscalls/system_calls.h"

#include "collector/capture/endpoints.h"
#include "collector/capture/io_uring.h"
#include "collector/syscalls/call_stacks.h"
#include "collector/syscalls/call_table.h"
#include "collector/syscalls/known_descriptors.h"
#include "preload/datagrams.h"
#include "preload/decode.h"
#include "registers.h"

#include <sys/syscall.h>

#define SAMPLE_EVERY_NS (500 * NS_PER_MS)

static Recording *recording_of(const ObservedThread *thread)
{
    return thread->process->all->tasks->recording;
}

void system_call_hear(ObservedThread *thread, const ThreadNews *news, uint64_t lost_since_ns,
                      uint64_t time_ns)
{
    Goroutine *goroutine = observed_goroutine(thread);
    observed_task_hear(&thread->own, news);
    if (goroutine)
        observed_task_hear(goroutine_task(goroutine), news);
    if (!news->lost)
        return;
    thread->has_called = true;
    ObservedTask *task = observed_own_task(thread, 0);
    thread->is_for_goroutine = false;
    traced_thread_add_gap(task->traced, MIN(lost_since_ns, time_ns), time_ns, news->lost);
    task->call.count = 0;
    task->last_ns = 0;
}

static void leave_call(ObservedTask *task, TraceEvent exit)
{
    for (ObservedCall *call = &task->call; call->count > 0;) {
        exit.boundary = (uint16_t)call->rows[--call->count]->id;
        exit.phase = PHASE_EXIT;
        traced_thread_add_events(task->traced, &exit, 1);
    }
}

/* After a signal the kernel enters the call again, or else the program is told EINTR. */
static bool resumes_call(ObservedTask *task, const KernelRegisters *registers)
{
    ObservedCall *call = &task->call;
    if (!call->count || !call->interrupted_ns)
        return false;
    if (call->pc != registers->pc || call->sp != registers->sp ||
        (call->number != registers->number && registers->number != SYS_restart_syscall)) {
        leave_call(task, (TraceEvent){call->interrupted_ns, .value = (uint64_t)-EINTR});
        return false;
    }
    call->interrupted_ns = 0;
    return true;
}

static bool has_context(Role role)
{
    return role == ROLE_SEND || role == ROLE_RECEIVE || role == ROLE_CONNECT ||
           role == ROLE_FUTEX_WAKE;
}

/* Fills in the boundary, the object and the argument, as trace/vocabulary.h has them. */
static void describe_entry(ObservedThread *thread, ObservedCall *call, const BoundaryRow *row,
                           const EntryRecord *record)
{
    uint64_t words[1 + KERNEL_ARGUMENTS] = {record->registers.number};
    kernel_registers_arguments(&record->registers, words + 1);
    const CallEntry decoded = decode_entry(row->id, row->form, row->detail,
                                           row->form == FORM_syscall ? words : words + 1);
    TraceEvent *entry = &call->entry;
    entry->boundary = (uint16_t)row->id;
    entry->object = row->form == FORM_exit ? record->thread_pointer : decoded.object;
    entry->value = row_starts_task(row) ? ++thread->process->all->last_birth : decoded.argument;
    call->fd = decoded.fd;
    if (form_has_descriptor(row->form))
        entry->object = known_descriptors_handle(thread, decoded.fd, entry->time_ns);
    if (row->role == ROLE_CLOSE)
        known_descriptors_forget(thread->process, decoded.fd);
}

/* A call that was found under way has its bytes framed like any other, since they are all seen. */
static void write_entry(TracedThread *traced, TraceEvent entry, bool was_found)
{
    traced_thread_follow_events(traced, trace_writer_next_call(traced->tracee->recording->writer),
                                &entry, 1);
    entry.flags = was_found ? EVENT_FOUND : 0;
    traced_thread_write_events(traced, &entry, 1);
}

static void open_call(ObservedThread *thread, const BoundaryRow *row, const EntryRecord *record,
                      const SavedPointers *pointers)
{
    ObservedTask *task = observed_calling(thread);
    ObservedCall *call = &task->call;
    describe_entry(thread, call, row, record);
    call->rows[call->count++] = row;
    if (pointers)
        tracee_add_context(task->traced->tracee, 0, pointers->addresses, pointers->count);
    /* A pair's first end is its object, and is not known yet. */
    if (row->role != ROLE_OPEN_PAIR)
        write_entry(task->traced, call->entry, record->flags & ENTRY_WAS_UNSEEN);
}

void system_call_enter(ObservedThread *thread, const EntryRecord *record, StackMemory stack,
                       uint64_t time_ns)
{
    const KernelRegisters *registers = &record->registers;
    ObservedProcess *process = thread->process;
    const bool is_aside = record->flags & ENTRY_IS_ASIDE;
    /* What the runtime does on a thread's own stack is for the scheduler. What C does is not. */
    ObservedTask *task = observed_task(
        thread, record, !is_aside || !call_stack_is_in_go(process, registers->pc), time_ns);
    if (resumes_call(task, registers))
        return;
    const BoundaryRow *row = call_table_row(record);
    task->call.count = 0;
    task->call.number = registers->number;
    if (!row)
        return;
    thread->has_called = true;
    if (record->flags & ENTRY_WAS_UNSEEN && !row_starts_task(row))
        time_ns = MIN(time_ns, process->since_ns);
    observed_task_end_span(task, time_ns);
    /* Go preserves no register, so what those hold is left over from other work. */
    SavedPointers saved, *pointers = has_context(row->role) && !process->go ? &saved : NULL;
    task->call = (ObservedCall){.entry = {time_ns, STACK_CUT, .phase = PHASE_ENTER},
                                .number = registers->number,
                                .pc = registers->pc,
                                .sp = registers->sp};
    if (record->flags & ENTRY_LACKS_STACK) {
        process->all->stackless++;
        pointers = NULL;
    } else {
        task->call.entry.stack =
            call_stack(process, row, registers, stack, pointers,
                       is_aside && thread->is_for_goroutine ? thread->go_callers : STACK_CUT);
    }
    if (!(record->flags & ENTRY_SKIPS_DESCRIPTOR))
        open_call(thread, row, record, pointers);
    if (!(record->flags & ENTRY_SKIPS_SOURCE))
        open_call(thread, boundaries_row(row->detail >> RECEIVER_SHIFT), record, pointers);
}

static void add_bytes(ObservedThread *thread, const ExitRecord *record, uint64_t time_ns)
{
    const ObservedTask *task = observed_calling(thread);
    SocketQueue *queue = recording_of(thread)->sockets;
    const SocketCall *open =
        socket_calls_innermost(&task->traced->socket_calls, task->call.entry.boundary);
    if (!open || !open->transfer)
        return;
    if (socket_queue_is_unwanted(queue, open->transfer))
        known_descriptors_give_up(thread->process, task->call.fd);
    for (uint32_t at = 0; at < record->copied_bytes; at += MAX_PIECE_BYTES)
        socket_queue_add_piece(queue, open->transfer, time_ns,
                               (Piece){at, .size = MIN(record->copied_bytes - at, MAX_PIECE_BYTES)},
                               record->bytes + at);
}

static void add_arrival(ObservedThread *thread, const ExitRecord *record, uint64_t time_ns)
{
    const ObservedTask *task = observed_calling(thread);
    const SocketCall *open =
        socket_calls_innermost(&task->traced->socket_calls, task->call.entry.boundary);
    const int64_t waited_ns = (int64_t)(record->header.time_ns - record->arrived_ns);
    const int64_t arrived_ns = (int64_t)time_ns - waited_ns;
    if (open && waited_ns > 0)
        trace_writer_add_arrival(recording_of(thread)->writer,
                                 &(TraceArrival){open->call, arrived_ns, arrived_ns});
}

static uint64_t add_peer(TraceWriter *writer, const ExitRecord *record)
{
    SocketAddress peer = {.size = MIN(record->peer_bytes, sizeof peer.largest)};
    memcpy(&peer.any, record->bytes, peer.size);
    const uint64_t key = datagrams_address_key(&peer.any, peer.size);
    g_autofree char *text = endpoints_format(&peer);
    trace_writer_add_address(writer, key, text);
    return key;
}

/* Fills in the output of a call that succeeded. */
static void describe_exit(ObservedThread *thread, const ExitRecord *record, TraceEvent *exit)
{
    ObservedCall *call = &observed_calling(thread)->call;
    const Role role = call->rows[0]->role;
    if (role == ROLE_OPEN || role == ROLE_ACCEPT || role == ROLE_DUP) {
        exit->object = known_descriptors_handle(thread, (int)record->result, exit->time_ns);
    } else if (role == ROLE_OPEN_PAIR) {
        call->entry.object = known_descriptors_handle(thread, record->outputs[0], exit->time_ns);
        exit->object = known_descriptors_handle(thread, record->outputs[1], exit->time_ns);
    } else if (role == ROLE_THREAD_CREATE) {
        exit->value = 0;
    } else if (call->rows[0]->id == ID_waitid) {
        exit->value = (uint32_t)record->outputs[0];
    } else if (role == ROLE_WAIT_CHILD) {
        exit->object = (uint32_t)record->outputs[0];
    } else if (record->copied_bytes) {
        add_bytes(thread, record, exit->time_ns);
    } else if (record->peer_bytes) {
        exit->object = add_peer(recording_of(thread)->writer, record);
    }
    if (record->arrived_ns)
        add_arrival(thread, record, exit->time_ns);
    exit->stack = record->messages > 1 ? record->messages : 0;
}

void system_call_exit(ObservedThread *thread, const ExitRecord *record, uint64_t time_ns)
{
    ObservedTask *task = observed_calling(thread);
    ObservedCall *call = &task->call;
    if (call->number == SYS_io_uring_setup && record->result >= 0 && thread->process->tracee)
        io_uring_note(thread->process->tracee);
    if (!call->count)
        return;
    if (record->result <= -ERESTARTSYS && record->result >= -ERESTART_RESTARTBLOCK) {
        call->interrupted_ns = time_ns;
        return;
    }
    observed_task_end_span(task, time_ns);
    TraceEvent exit = {time_ns, .value = (uint64_t)record->result};
    if (record->result >= 0)
        describe_exit(thread, record, &exit);
    if (call->rows[0]->role == ROLE_OPEN_PAIR)
        write_entry(task->traced, call->entry, false);
    leave_call(task, exit);
    /* For its name, and for its CPU time if Heddle should be killed. */
    if (time_ns > thread->sampled_ns + SAMPLE_EVERY_NS && thread->own.traced) {
        traced_thread_sample(thread->own.traced);
        thread->sampled_ns = time_ns;
    }
}
