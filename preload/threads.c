/* Calls that begin, end and await threads and processes. */
#include "preload/kernel.h"
#include "preload/pool.h"
#include "preload/program_memory.h"
#include "preload/record.h"
#include "preload/rules.h"
#include "preload/text.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

typedef struct {
    long (*routine)(long);
    long argument;
    uint64_t birth;
} ThreadStart;

static TokenPool start_pool;
static ThreadStart starts[POOL_SIZE];

/* A routine that makes no recorded call, or ends by a jump, is on no stack. Only the first thread
 * to run it waits for the collector. */
static void note_routine(uint64_t address)
{
    HOLD_SIGNALS;
    const uint64_t since = ring_now();
    CachedRule entry;
    if (!thread_join() || !rules_find(address, true, &entry))
        return;
    ring_note((Slot){.kind = SLOT_ROUTINE, .stack = entry.site}, NULL);
    ring_note_stall(since);
}

/* Serves pthread_create and thrd_create, whose routines differ only in the width of their result.
 */
static long start_thread(long index)
{
    const ThreadStart start = starts[index];
    pool_give_back(&start_pool, (uint32_t)index);
    self.birth = start.birth;
    if (watching(WATCH_THREAD) && thread_join_for_call()) {
        thread_publish(ID_pthread_start_thread, SLOT_ENTER, 0, STACK_EMPTY, cpu_thread_pointer(),
                       0);
        note_routine((uint64_t)start.routine);
    }
    self.birth = 0;
    const long result = start.routine(start.argument);
    thread_report(true);
    return result;
}

/* The new thread's handle is not read back: a detached thread may already have freed its place. */
long record_create(Call *call)
{
    if (!call_begin(call))
        return call_real(call);
    long *routine = &call->arguments[call->detail], *argument = routine + 1;
    const uint32_t index = pool_take(&start_pool);
    starts[index] = (ThreadStart){(long (*)(long))routine[0], *argument, new_token()};
    *routine = (long)start_thread;
    *argument = index;
    call_enter(call, 0, starts[index].birth);
    const long returned = call_finish(call);
    if ((int)returned != 0)
        pool_give_back(&start_pool, index);
    return returned;
}

bool threads_are_starting(void)
{
    return pool_is_in_use(&start_pool);
}

long record_exit(Call *call)
{
    if (call_begin(call)) {
        call_enter(call, cpu_thread_pointer(), 0);
        thread_report(true);
    }
    return call_real(call);
}

long record_set_name(Call *call)
{
    const bool recorded = call_begin(call);
    const long returned = call_real(call);
    if (recorded)
        call_whole(call, call_result(call, returned));
    if (recorded && (int)returned == 0) {
        ThreadStateNote note = {.handle = (uint64_t)call->arguments[0]};
        const char *name = call_pointer(call, 1);
        for (size_t i = 0; i < sizeof note.name - 1 && name[i]; i++)
            note.name[i] = name[i];
        thread_note((Slot){.kind = SLOT_THREAD_STATE, .value = sizeof note}, &note);
    }
    return returned;
}

/* The child still joins at once, so as to give up its parent's key. */
static long fork_unrecorded(const Call *call)
{
    const long returned = call_real(call);
    if ((int)returned == 0 && watching(WATCH_BYTES))
        thread_join();
    return returned;
}

/* The child joins in call_finish, or earlier if a fork handler locks. */
long record_fork(Call *call)
{
    if (!call_begin(call))
        return fork_unrecorded(call);
    self.birth = new_token();
    call_enter(call, 0, self.birth);
    const long returned = call_finish(call);
    self.birth = 0;
    return returned;
}

__attribute__((used)) static int before_vfork(const WrapperFrame *frame)
{
    Call call = {.id = ID_vfork, .groups = WATCH_THREAD, .frame = frame};
    if (call_begin(&call)) {
        self.birth = new_token();
        call_enter(&call, 0, self.birth);
    }
    thread_begin_vfork();
    return call.entered != NULL;
}

__attribute__((used)) static long after_vfork(long result, int entered)
{
    thread_end_vfork();
    self.birth = 0;
    if (entered)
        thread_publish(ID_vfork, SLOT_EXIT, 0, 0, 0, (uint64_t)result);
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

CPU_VFORK_STUB(before_vfork, after_vfork);

/* A clone that shares memory runs on its parent's thread-local data unless it is given its own. */
long record_clone(Call *call)
{
    const long flags = call->arguments[2];
    if ((flags & CLONE_VM) && !(flags & CLONE_VFORK))
        program_memory_note_clone();
    if (!(flags & CLONE_VM) || (flags & CLONE_SETTLS))
        return call_real_with_seven(call);
    thread_begin_vfork();
    if (!(flags & CLONE_VFORK))
        self.shared = true;
    const long returned = call_real_with_seven(call);
    thread_end_vfork();
    return returned;
}

long record_wait_child(Call *call)
{
    call_begin_and_enter(call);
    const long returned = call_real(call);
    const int *status = call_pointer(call, call->detail);
    call_exit(call, (int)returned > 0 && status ? (uint32_t)*status : 0,
              call_result(call, returned));
    return returned;
}

long record_wait_id(Call *call)
{
    call_begin_and_enter(call);
    const long returned = call_real(call);
    const siginfo_t *child = call_pointer(call, 2);
    call_exit(call, 0, (int)returned == 0 && child ? child->si_pid : call_result(call, returned));
    return returned;
}
