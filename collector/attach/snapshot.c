#include "collector/attach/snapshot.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/python_stack.h"
#include "collector/os/procfs.h"
#include "preload/decode.h"

#include <pthread.h>
#include <sys/syscall.h>

/* glibc sleeps on one of three words of a read-write lock, each with values of its own. */
static uint64_t rwlock_of(const Registers *registers)
{
    enum { READERS_WAIT = 4 };
    const uint64_t word = machine_syscall_argument(registers, 0);
    if (word % _Alignof(pthread_rwlock_t))
        return word - offsetof(pthread_rwlock_t, __data.__writers_futex);
    return machine_syscall_argument(registers, 2) & READERS_WAIT
               ? word
               : word - offsetof(pthread_rwlock_t, __data.__wrphase_futex);
}

/* A lock stores its holder's tid as seen in the process's pid namespace. The holder of one in
 * shared memory may be in another process. */
static uint64_t holder_at(const Remote *remote, uint64_t address)
{
    pid_t inner = 0;
    remote_read(remote, address, &inner, sizeof inner);
    g_autofree char *status = procfs_read("%d/status", remote->pid);
    if (inner <= 0 || procfs_field(status, "NSpid") == remote->pid)
        return (uint64_t)MAX(inner, 0);
    return (uint64_t)procfs_find_thread(remote->pid, inner);
}

static bool take_lock(ThreadSnapshot *snapshot, RowId id, const Remote *remote,
                      const Registers *registers)
{
    const bool is_rwlock = g_str_has_prefix(boundaries_row(id)->symbol, "pthread_rwlock");
    const size_t holder = is_rwlock ? offsetof(pthread_rwlock_t, __data.__cur_writer)
                                    : offsetof(pthread_mutex_t, __data.__owner);
    snapshot->object = is_rwlock ? rwlock_of(registers) : machine_syscall_argument(registers, 0);
    snapshot->argument = holder_at(remote, snapshot->object + holder);
    snapshot->waited = true;
    return machine_syscall(registers) == SYS_futex;
}

/* The function's own arguments are gone, but those of its system call tell most of them. */
static bool take_arguments(ThreadSnapshot *snapshot, RowId id, const Remote *remote,
                           const Registers *registers, GHashTable *handles)
{
    /* A fortified function, such as __recv_chk, makes the system call of the plain one. */
    const BoundaryRow *row =
        boundaries_find(boundaries_row(id)->name + strlen("::")) ?: boundaries_row(id);
    uint64_t words[1 + SYSCALL_ARGUMENTS] = {(uint64_t)machine_syscall(registers)};
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        words[1 + i] = machine_syscall_argument(registers, i);
    const CallEntry entry = decode_entry(row->id, row->form, row->detail,
                                         row->form == FORM_syscall ? words : words + 1);
    /* The futex that a condition variable sleeps on is not at its address. */
    if (row->role == ROLE_COND_WAIT || row->role == ROLE_WAIT_CHILD || row->form == FORM_plain)
        return true;
    if (role_takes_lock(row->role))
        return take_lock(snapshot, id, remote, registers);
    snapshot->object = entry.object;
    snapshot->argument = entry.argument;
    snapshot->waited = row->role == ROLE_SEM_WAIT;
    if (!form_has_descriptor(row->form))
        return snapshot->waited || (row->form == FORM_syscall && words[0] == SYS_futex);
    snapshot->object = GPOINTER_TO_SIZE(g_hash_table_lookup(handles, GINT_TO_POINTER(entry.fd)));
    /* vmsplice may be a send or a receive, and splice and tee may be waiting for either end. */
    return snapshot->object && row->role != ROLE_CLOSE && row->form != FORM_vmsplice &&
           (uint16_t)row->detail < DESCRIPTOR_AT(1);
}

static uint32_t skip_kind(const ThreadStack *stack, uint32_t from, CodeKind kind)
{
    while (from < stack->count && stack->frames[from].kind == kind)
        from++;
    return from;
}

void snapshot_take(ThreadSnapshot *snapshot, const Remote *remote, const SeizedThread *thread,
                   const ThreadStack *stack, const Attachment *attachment, uint32_t groups,
                   GHashTable *handles)
{
    const uint32_t in_libc = skip_kind(stack, 0, CODE_LIBC);
    /* A sleeper that an earlier stop woke may not have run for long enough to sleep again. */
    Registers registers = thread->registers;
    const bool is_in_call = thread_was_asleep(thread) || machine_undo_restart(&registers);
    const bool has_called = is_in_call && in_libc > 0 && in_libc < stack->count;
    RowId id = has_called ? 0 : (RowId)BOUNDARY_COUNT;
    while (id < (RowId)BOUNDARY_COUNT &&
           attachment->bindings[id].real != stack->frames[in_libc - 1].function)
        id++;
    *snapshot = (ThreadSnapshot){.tid = thread->tid,
                                 .handle = machine_thread_pointer(&registers),
                                 .sp = machine_sp(&registers),
                                 .pc = machine_pc(&registers)};
    const bool certain = id < (RowId)BOUNDARY_COUNT && boundaries_row(id)->groups & groups &&
                         take_arguments(snapshot, id, remote, &registers, handles);
    snapshot->boundary = certain ? id : NO_ID;
    /* It may be in a wrapper still, from an earlier recording. */
    const uint32_t first = certain ? skip_kind(stack, in_libc, CODE_SHIM) : 0;
    snapshot->stack.cut = stack->cut;
    snapshot->stack.count = stack->count - first;
    memcpy(snapshot->stack.frames, stack->frames + first,
           snapshot->stack.count * sizeof(RemoteFrame));
}

size_t snapshot_bytes(const ThreadSnapshot *snapshot)
{
    return offsetof(ThreadSnapshot, stack.frames) + snapshot->stack.count * sizeof(RemoteFrame);
}

static StackId define_stack(const ThreadSnapshot *snapshot, Tracee *tracee)
{
    /* The mappings may be stale. An unload count above any of the shim's forces a reread. */
    const uint32_t unloads = UINT32_MAX;
    uint32_t numbers[MAX_FRAMES];
    uint64_t stack_pointers[MAX_FRAMES];
    for (uint32_t i = 0; i < snapshot->stack.count; i++) {
        const RemoteFrame *frame = &snapshot->stack.frames[i];
        const RuleQuestion question = {frame->pc, frame->interrupted, unloads};
        numbers[i] = frame->kind == CODE_GENERATED
                         ? SITE_GENERATED
                         : address_space_unwind(tracee->space, snapshot->tid, &question).number;
        stack_pointers[i] = frame->sp;
    }
    NativeStack stack = {snapshot->tid,  snapshot->handle,      numbers,
                         stack_pointers, snapshot->stack.count, snapshot->stack.cut};
    python_stack_complete(tracee->tasks->code, tracee->space, &stack);
    return code_stack(tracee->tasks->code, numbers, stack.count, stack.cut);
}

void snapshot_record(const ThreadSnapshot *snapshot, TaskTable *tasks, pid_t pid, BoundaryId sample,
                     BlockedCalls *blocked)
{
    RECORDING_LOCKED(tasks->recording);
    Tracee *tracee = task_table_find(tasks, pid);
    if (!tracee)
        return;
    TracedThread *thread = traced_thread_found(tracee, snapshot->tid, snapshot->handle);
    TraceEvent event = {.time_ns = clock_now_ns(&tasks->recording->clock),
                        .stack = define_stack(snapshot, tracee),
                        .boundary = (uint16_t)sample,
                        .phase = PHASE_ENTER};
    if (snapshot->boundary != NO_ID) {
        event.boundary = (uint16_t)snapshot->boundary;
        event.flags = snapshot->waited ? EVENT_FOUND | EVENT_WAITED : EVENT_FOUND;
        event.object = snapshot->object;
        event.value = snapshot->argument;
        blocked_add(blocked, &(BlockedCall){pid, snapshot->tid, snapshot->sp, snapshot->pc,
                                            snapshot->handle, thread->id, .entry = event});
    }
    traced_thread_add_events(thread, &event, 1);
}
