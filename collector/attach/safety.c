#include "collector/attach/safety.h"

#include "common/fail.h"
#include "instructions.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 5, FIRST_PAUSE_US = 100, LONGEST_PAUSE_US = 5000 };

/* One try in this many lets all threads run: one that is in the way may wait for another. */
enum { TRIES_PER_FULL_RUN = 4 };

static const char *const allocator_functions[] = {
    "malloc", "calloc", "realloc", "free", "memalign", "posix_memalign", "aligned_alloc"};

/* libc holds no lock in these. */
static const char *const waiting_functions[] = {
    "select",     "pselect",      "poll",  "ppoll",  "epoll_wait", "epoll_pwait",    "pause",
    "sigsuspend", "epoll_pwait2", "sleep", "usleep", "nanosleep",  "clock_nanosleep"};

/* A malloc other than libc's, which dlopen will call. */
typedef struct {
    const RemoteModule *module;
    bool is_executable;
    uint64_t functions[G_N_ELEMENTS(allocator_functions)];
    uint64_t mutex_lock, waits[G_N_ELEMENTS(waiting_functions)]; /* libc's */
} Allocator;

static Allocator find_allocator(const Remote *remote)
{
    Allocator allocator = {0};
    for (guint i = 0; i < remote->modules->len && !allocator.module; i++) {
        const RemoteModule *module = &g_array_index(remote->modules, RemoteModule, i);
        if (g_str_equal(module->soname, LIBC_SONAME))
            break;
        if (remote_symbol(remote, module, "malloc"))
            allocator = (Allocator){.module = module, .is_executable = i == 0};
    }
    for (size_t i = 0; allocator.module && i < G_N_ELEMENTS(allocator_functions); i++)
        allocator.functions[i] = remote_symbol(remote, allocator.module, allocator_functions[i]);
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    allocator.mutex_lock = libc ? remote_symbol(remote, libc, "pthread_mutex_lock") : 0;
    for (size_t i = 0; libc && i < G_N_ELEMENTS(waiting_functions); i++)
        allocator.waits[i] = remote_symbol(remote, libc, waiting_functions[i]);
    return allocator;
}

static bool is_allocating(const Allocator *allocator, const RemoteFrame *frame)
{
    if (!allocator->module || frame->kind != CODE_PROGRAM || frame->bias != allocator->module->bias)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(allocator->functions); i++)
        if (frame->function == allocator->functions[i])
            return true;
    return !allocator->is_executable;
}

/* libc sleeps on its own locks with a plain FUTEX_WAIT, and malloc_stats writes to stderr under
 * one. A mutex that the program waits for is none of those. */
static bool is_idle(const SeizedThread *thread, bool in_programs_mutex)
{
    const Registers *registers = &thread->registers;
    const bool on_lock =
        machine_syscall(registers) == SYS_futex &&
        ((int)machine_syscall_argument(registers, 1) & FUTEX_CMD_MASK) == FUTEX_WAIT;
    return thread_was_asleep(thread) && (!on_lock || in_programs_mutex) &&
           !(machine_syscall(registers) == SYS_write &&
             (int)machine_syscall_argument(registers, 0) == STDERR_FILENO);
}

/* The frames within what libc and the loader run around main or a start routine. */
static uint32_t count_above_root(const ThreadStack *stack)
{
    uint32_t count = stack->count;
    if (stack->cut)
        return count;
    if (stack->frames[count - 1].kind == CODE_PROGRAM)
        count--;
    while (count > 0 && stack->frames[count - 1].kind == CODE_LIBC)
        count--;
    return count;
}

/* A process that was forked in a signal handler has the handler on its stack for life. If `frame`
 * is that of a signal which interrupted a wait, this returns the wait's frame; else NULL. The wait
 * is the function that the program called, whatever libc calls within it. */
static const RemoteFrame *interrupted_wait(const Allocator *allocator, const RemoteFrame *frame,
                                           const RemoteFrame *end)
{
    if (frame->kind != CODE_SIGNAL)
        return NULL;
    while (frame + 1 < end && frame[1].kind == CODE_LIBC)
        frame++;
    for (size_t i = 0; frame->kind == CODE_LIBC && i < G_N_ELEMENTS(allocator->waits); i++)
        if (frame->function == allocator->waits[i])
            return frame;
    return NULL;
}

/* How sure it is that the thread holds no lock that dlopen takes; 0 if it may. */
static int fitness_to_load(const SeizedThread *thread, const ThreadStack *stack,
                           const Allocator *allocator)
{
    enum { SEEN_IN_PART = 1, RUNNING, IDLE };
    const uint32_t count = count_above_root(stack);
    uint32_t first = 0;
    while (first < count && stack->frames[first].kind == CODE_LIBC)
        first++;
    const bool idle =
        is_idle(thread, first > 0 && !allocator->is_executable &&
                            stack->frames[first - 1].function == allocator->mutex_lock);
    /* An executable's allocator cannot be told from the rest of it once it has made a tail call. */
    if (!idle && (first > 0 || count == 0 || stack->cut || allocator->is_executable))
        return 0;
    /* An outer frame in libc means a callback, perhaps from fork or dl_iterate_phdr. */
    for (const RemoteFrame *frame = stack->frames + first; frame < stack->frames + count; frame++) {
        const RemoteFrame *wait = interrupted_wait(allocator, frame, stack->frames + count);
        if (wait)
            frame = wait;
        else if ((frame->kind != CODE_PROGRAM && frame->kind != CODE_GENERATED &&
                  (frame->kind != CODE_UNREADABLE || !first || allocator->module)) ||
                 is_allocating(allocator, frame))
            return 0;
    }
    return stack->cut ? SEEN_IN_PART : idle ? IDLE : RUNNING;
}

static bool has_frame(const ThreadStack *stack, CodeKind kind)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->frames[i].kind == kind)
            return true;
    return false;
}

/* Whether the shim may be using its cached state. It does not during the wrapped call. A thread is
 * known to be in that call if it sleeps, or has re-entered the program. */
static bool is_in_shim(const SeizedThread *thread, const ThreadStack *stack)
{
    bool in_real_call = false;
    for (const RemoteFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (frame->interrupted)
            in_real_call =
                frame == stack->frames && frame->kind != CODE_SHIM && thread_was_asleep(thread);
        if (frame->kind == CODE_SHIM && !in_real_call)
            return true;
        in_real_call |= frame->kind == CODE_PROGRAM;
    }
    return false;
}

static bool is_blocker(const SeizedThread *thread, const ThreadStack *stack, Safety safety,
                       const Allocator *allocator)
{
    /* A thread stopped by job control will not release a lock that dlopen waits for. */
    if (safety == SAFE_TO_LOAD)
        return thread->in_group_stop ? !fitness_to_load(thread, stack, allocator)
                                     : has_frame(stack, CODE_LOADER);
    const bool is_binding = stack->frames[0].kind == CODE_LOADER && !thread->in_group_stop &&
                            !thread_was_asleep(thread);
    return is_binding || (safety == SAFE_TO_ENTER && is_in_shim(thread, stack));
}

static bool can_borrow(const Remote *remote, const SeizedThread *thread, Safety safety)
{
    return safety == SAFE_TO_REBIND ||
           !machine_abort_handler(thread->tid, remote->memory, &thread->registers);
}

/* If some threads are in the way, they are added to `blockers` and none is chosen. */
static SeizedThread *choose(Seized *seized, Walker *walker, Safety safety, GPtrArray *blockers)
{
    const Allocator allocator = find_allocator(seized->remote);
    SeizedThread *best = NULL;
    int best_fitness = 0;
    walker_expire(walker);
    for (guint i = 0; i < seized->threads->len; i++) {
        SeizedThread *thread = seized->threads->pdata[i];
        const ThreadStack *stack = walker_take(walker, thread);
        if (is_blocker(thread, stack, safety, &allocator))
            g_ptr_array_add(blockers, thread);
        /* The shim takes no lock, but needs a thread that libc has set up and not torn down. */
        const int fitness = safety == SAFE_TO_LOAD
                                ? fitness_to_load(thread, stack, &allocator)
                                : 1 + (count_above_root(stack) > 0) + thread_was_asleep(thread);
        if (fitness > best_fitness && can_borrow(seized->remote, thread, safety)) {
            best = thread;
            best_fitness = fitness;
        }
    }
    return blockers->len ? NULL : best;
}

static bool is_stopped_by_job_control(const Seized *seized)
{
    for (guint i = 0; i < seized->threads->len; i++)
        if (!((SeizedThread *)seized->threads->pdata[i])->in_group_stop)
            return false;
    return true;
}

SeizedThread *safety_reach(Seized *seized, Walker *walker, Safety safety, GError **error)
{
    const int64_t deadline_us = g_get_monotonic_time() + TIME_LIMIT_S * G_TIME_SPAN_SECOND;
    for (int tries = 1; seized_stop(seized, error); tries++) {
        g_autoptr(GPtrArray) blockers = g_ptr_array_new();
        SeizedThread *chosen = remote_list_modules(seized->remote) == LISTING_DONE
                                   ? choose(seized, walker, safety, blockers)
                                   : NULL;
        if (chosen)
            return chosen;
        if (is_stopped_by_job_control(seized)) {
            fail(error, "it is stopped at a point that is not safe; continue it, and try again");
            break;
        }
        if (g_get_monotonic_time() > deadline_us) {
            fail(error,
                 "within %d s it reached no safe point, outside malloc, the loader and "
                 "signal handlers; try again, or start it with heddle record",
                 TIME_LIMIT_S);
            break;
        }
        for (guint i = 0; i < blockers->len; i++)
            seized_resume(seized, blockers->pdata[i]);
        if (!blockers->len || safety == SAFE_TO_LOAD || tries % TRIES_PER_FULL_RUN == 0)
            seized_resume_others(seized, NULL);
        seized_await(seized, NULL,
                     g_get_monotonic_time() + MIN(tries * FIRST_PAUSE_US, LONGEST_PAUSE_US));
    }
    return NULL;
}
