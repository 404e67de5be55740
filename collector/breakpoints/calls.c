#include "collector/breakpoints/calls.h"

#include "collector/breakpoints/descriptors.h"
#include "collector/breakpoints/transfers.h"
#include "collector/capture/shared_mappings.h"
#include "preload/mappings.h"

#include <pthread.h>
#include <sys/syscall.h>

static bool is_transfer(const BoundaryRow *row)
{
    return row->role == ROLE_SEND || row->role == ROLE_RECEIVE;
}

/* The row that records what a send also receives, or NULL. */
static const BoundaryRow *receiver_of(const BoundaryRow *row)
{
    const RowId id = row->detail >> RECEIVER_SHIFT;
    return id ? boundaries_row(id) : NULL;
}

/* syscall(SYS_mmap, ...) is read as a call of mmap, and likewise for the other mapping calls. */
static OpenCall read_call(const BoundaryRow *row, const Registers *registers)
{
    const RowId mapping = row->id == ID_syscall
                              ? mapping_row_of_system_call((long)machine_argument(registers, 0))
                              : ROW_COUNT;
    const unsigned first = mapping != ROW_COUNT;
    OpenCall call = {.row = first ? boundaries_row(mapping) : row};
    for (unsigned i = first; i < ARGUMENT_REGISTERS; i++)
        call.arguments[i - first] = machine_argument(registers, i);
    call.decoded = decode_entry(call.row->id, call.row->form, call.row->detail, call.arguments);
    return call;
}

static bool is_watched(const WatchedThread *thread, const BoundaryRow *row,
                       const Registers *registers)
{
    const uint32_t watched = row->groups & thread->process->recording->groups;
    if (row->id == ID_syscall && machine_argument(registers, 0) != SYS_futex)
        return false;
    if (watched == WATCH_LOCK)
        return !thread->process->recording->start.awaited &&
               !extents_contain(thread->process->private_locks, machine_argument(registers, 0));
    if (!watched || watched == row->groups || row->groups != WATCH_IO)
        return watched;
    return descriptors_group(thread, read_call(row, registers).decoded.fd) & watched;
}

bool calls_are_watched(const WatchedThread *thread, const BoundaryRow *row,
                       const Registers *registers)
{
    return is_watched(thread, row, registers) ||
           (receiver_of(row) && is_watched(thread, receiver_of(row), registers));
}

bool calls_change_mappings(const WatchedThread *thread, const BoundaryRow *row,
                           const Registers *registers)
{
    const OpenCall call = read_call(row, registers);
    return thread->process->shimless && thread->process->recording->groups & WATCH_LOCK &&
           call.row->form == FORM_mapping && mapping_call_matters(call.row->detail, call.arguments);
}

static void change_mappings(WatchedThread *thread, const MappingChange *changes, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        shared_mappings_change(watched_tracee(thread->process), thread->tid, &changes[i],
                               clock_now_ns(&thread->process->recording->clock));
}

/* These birth tokens lie below the range that the shim uses. */
static uint64_t new_birth(void)
{
    static uint64_t last;
    return ++last;
}

static bool is_mutex_taken(const WatchedThread *thread, const BoundaryRow *row, uint64_t address)
{
    union {
        pthread_mutex_t glibc;
        struct {
            int32_t type, lock; /* the lock has the owner's id, unless the type is the normal one */
        } musl;
    } mutex;
    if ((row->id != ID_pthread_mutex_lock && row->id != ID_mtx_lock &&
         !(row->form == FORM_wait && row->detail == BUSY_MUTEX)) ||
        !watched_read(thread->process, address, &mutex, sizeof mutex))
        return false;
    if (!thread->process->on_musl)
        return (mutex.glibc.__data.__lock & FUTEX_TID_MASK) &&
               mutex.glibc.__data.__owner != thread->tid;
    const int32_t holder = mutex.musl.lock & FUTEX_TID_MASK;
    return holder && (!mutex.musl.type || holder != thread->tid);
}

/* Fills in the object and the argument, as trace/vocabulary.h has them. */
static void describe_entry(WatchedThread *thread, OpenCall *call, uint64_t handle)
{
    const BoundaryRow *row = call->row;
    TraceEvent *entry = &call->entry;
    entry->object = row->form == FORM_exit ? handle : call->decoded.object;
    entry->value = row_starts_task(row) ? new_birth() : call->decoded.argument;
    entry->flags = is_mutex_taken(thread, row, entry->object) ? EVENT_WAITED : 0;
    if (form_has_descriptor(row->form))
        entry->object = descriptors_handle(thread, call->decoded.fd, DESCRIPTOR_USED, -1);
    if (is_transfer(row))
        transfers_enter(thread, call);
}

static OpenCall *innermost(const WatchedThread *thread)
{
    const guint count = thread->open->len;
    return count ? &g_array_index(thread->open, OpenCall, count - 1) : NULL;
}

/* As when mtx_lock calls pthread_mutex_lock: the program made one call, and the shim would see one.
 * Fork handlers, signal handlers and destructors are the program's own. */
static bool is_part_of_open_call(const WatchedThread *thread, const BoundaryRow *row,
                                 const Callers *callers)
{
    const OpenCall *outer = callers->still_open ? innermost(thread) : NULL;
    return outer && !callers->signalled &&
           (outer->row->role != ROLE_FORK || row->role == ROLE_FORK) &&
           ((outer->row != row && outer->row != receiver_of(row)) ||
            outer->return_sp != callers->return_sp);
}

static void open_call(WatchedThread *thread, const BoundaryRow *row, const Registers *registers,
                      const Callers *callers)
{
    OpenCall call = read_call(row, registers);
    call.return_pc = callers->return_pc;
    call.return_sp = callers->return_sp;
    if (call.row->form == FORM_mapping) {
        MappingChange change;
        change_mappings(thread, &change,
                        mapping_change_before(call.row->detail, call.arguments, &change));
        if (call.return_pc)
            g_array_append_val(thread->open, call);
        return;
    }
    if (row->id == ID_syscall)
        call.row = boundaries_row(decode_futex_row(call.decoded.argument));
    Recording *recording = thread->process->recording;
    if (recording->start.awaited)
        recording_reach(recording, call.row->name, "libc");
    const bool has_no_result = row->form == FORM_release_void;
    call.entry = (TraceEvent){.stack = callers_stack(callers, thread, 0),
                              .boundary = (uint16_t)call.row->id,
                              .phase = has_no_result ? PHASE_WHOLE : PHASE_ENTER};
    const uint64_t handle = machine_thread_pointer(registers);
    describe_entry(thread, &call, handle);
    /* A pair's first end is its object, and is not known yet. */
    if (row->role != ROLE_OPEN_PAIR)
        watched_add_event(thread, handle, call.entry);
    if (!has_no_result && row->role != ROLE_THREAD_EXIT && call.return_pc)
        g_array_append_val(thread->open, call);
}

void calls_enter(WatchedThread *thread, const BoundaryRow *row, const Registers *registers,
                 const Callers *callers)
{
    /* A thread that is cancelled in a call never returns from it, and its cleanup is its own. */
    if (row->role == ROLE_THREAD_EXIT)
        g_array_set_size(thread->open, 0);
    else if (callers->still_open || !callers->cut)
        g_array_set_size(thread->open, callers->still_open);
    if (is_part_of_open_call(thread, row, callers))
        return;
    while (innermost(thread) && innermost(thread)->return_sp == callers->return_sp)
        g_array_set_size(thread->open, thread->open->len - 1);

    if (row->form == FORM_relay) {
        if (is_watched(thread, row, registers))
            open_call(thread, row, registers, callers);
        if (is_watched(thread, receiver_of(row), registers))
            open_call(thread, receiver_of(row), registers, callers);
        return;
    }
    const bool receives = row->form == FORM_vmsplice &&
                          descriptors_is_read_only(thread, (int)machine_argument(registers, 0));
    open_call(thread, receives ? receiver_of(row) : row, registers, callers);
}

static int64_t failure_of(const WatchedThread *thread, const Registers *registers)
{
    const WatchedProcess *process = thread->process;
    int64_t offset = 0;
    int number = 0;
    if (machine_errno_offset(process->memory, process->errno_location, &offset) &&
        watched_read(process, machine_thread_pointer(registers) + (uint64_t)offset, &number,
                     sizeof number))
        return -number;
    recording_note(process->recording, NOTE_WARNING,
                   "errno cannot be found in %s, so each of its failed calls shows -1",
                   process->tracee->program);
    return -1;
}

static int64_t result_of(const WatchedThread *thread, const BoundaryRow *row,
                         const Registers *registers)
{
    const int64_t returned = machine_result(registers);
    if (row->id == ID_popen || (row->role == ROLE_ALLOCATE && row->id != ID_posix_memalign))
        return returned ? 0 : failure_of(thread, registers);
    return decode_sets_errno(row->traits, returned) ? failure_of(thread, registers)
                                                    : decode_result(row->traits, returned);
}

static uint32_t read_int(const WatchedThread *thread, uint64_t address)
{
    uint32_t value = 0;
    watched_read(thread->process, address, &value, sizeof value);
    return value;
}

/* Fills in the output of a call that succeeded. */
static void describe_exit(WatchedThread *thread, OpenCall *call, TraceEvent *exit, int64_t returned)
{
    const BoundaryRow *row = call->row;
    const uint64_t *arguments = call->arguments;
    if (row->role == ROLE_OPEN || row->role == ROLE_ACCEPT || row->role == ROLE_DUP) {
        exit->object = descriptors_handle(thread, (int)returned, DESCRIPTOR_OPENED, -1);
    } else if (row->role == ROLE_OPEN_PAIR) {
        const int first = (int)read_int(thread, arguments[row->detail]);
        const int second = (int)read_int(thread, arguments[row->detail] + sizeof(int));
        const bool peers = row->id == ID_socketpair;
        call->entry.object =
            descriptors_handle(thread, first, DESCRIPTOR_OPENED, peers ? second : -1);
        exit->object = descriptors_handle(thread, second, DESCRIPTOR_OPENED, peers ? first : -1);
    } else if (row->form == FORM_spawn && !(row->detail & LAUNCH_GIVES_PIDFD)) {
        exit->object = read_int(thread, arguments[0]);
    } else if (row->form == FORM_wait_child && exit->value) {
        exit->object = read_int(thread, arguments[row->detail]);
    } else if (row->id == ID_waitid) {
        exit->value = read_int(thread, arguments[2] + offsetof(siginfo_t, si_pid));
    } else if (row->id == ID_posix_memalign) {
        watched_read(thread->process, arguments[0], &exit->object, sizeof exit->object);
    } else if (row->role == ROLE_ALLOCATE) {
        exit->object = (uint64_t)returned;
    } else if (row->role == ROLE_THREAD_NAME) {
        TracedThread *named = g_hash_table_lookup(thread->process->tracee->threads, &arguments[0]);
        if (named)
            traced_thread_sample(named);
    }
}

static void close_call(WatchedThread *thread, OpenCall *call, const Registers *registers)
{
    if (call->row->form == FORM_mapping) {
        MappingChange changes[MAX_MAPPING_CHANGES];
        change_mappings(thread, changes,
                        mapping_changes_after(call->row->detail, call->arguments,
                                              (uint64_t)machine_result(registers), changes));
        g_array_set_size(thread->open, thread->open->len - 1);
        return;
    }
    const Role role = call->row->role;
    const int64_t result = result_of(thread, call->row, registers);
    TraceEvent exit = {
        .boundary = call->entry.boundary, .phase = PHASE_EXIT, .value = (uint64_t)result};
    if (result >= 0)
        describe_exit(thread, call, &exit, machine_result(registers));
    if (is_transfer(call->row))
        transfers_return(thread, call, &exit);
    if (role == ROLE_BIND || role == ROLE_LISTEN || role == ROLE_CONNECT)
        descriptors_handle(thread, call->decoded.fd, DESCRIPTOR_CHANGED, -1);
    if (role == ROLE_OPEN_PAIR)
        watched_add_event(thread, machine_thread_pointer(registers), call->entry);
    watched_add_event(thread, machine_thread_pointer(registers), exit);
    g_array_set_size(thread->open, thread->open->len - 1);
}

/* A call that both sends and receives is open twice. */
void calls_return(WatchedThread *thread, const Registers *registers)
{
    for (OpenCall *call; (call = innermost(thread)) && call->return_pc == machine_pc(registers) &&
                         call->return_sp == machine_sp(registers);)
        close_call(thread, call, registers);
}

uint64_t calls_awaited(const WatchedThread *thread)
{
    return innermost(thread) ? innermost(thread)->return_pc : 0;
}
