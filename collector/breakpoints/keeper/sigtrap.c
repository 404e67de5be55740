#include "collector/breakpoints/keeper/sigtrap.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stops.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(number) (UINT64_C(1) << ((number)-1))

/* As rt_sigaction takes it. */
typedef struct {
    uint64_t handler, flags, restorer, mask;
} KernelAction;

struct SigtrapAction {
    KernelAction set; /* by the program */
    bool unread;      /* it was set before the keeper came */
    bool reset;       /* the kernel has SIG_DFL instead */
    unsigned users;
};

static bool is_ignored(const SigtrapAction *action)
{
    return action->set.handler == (uint64_t)SIG_IGN;
}

static bool is_default(const SigtrapAction *action)
{
    return action->set.handler == (uint64_t)SIG_DFL;
}

static void use_action(Sigtrap *state, SigtrapAction *action)
{
    state->action = action;
    action->users++;
}

static uint64_t get_mask(pid_t tid)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    return mask;
}

static void set_mask(pid_t tid, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

static unsigned find_mask(const Sigtrap *state, uint64_t mask)
{
    unsigned i = 0;
    while (i < state->mask_count && (state->masks[i] ^ mask) & ~BIT(SIGTRAP))
        i++;
    return i;
}

static void keep_mask(Sigtrap *state, uint64_t mask)
{
    const unsigned replaced = MIN(find_mask(state, mask), MASKS_KEPT - 1);
    memmove(state->masks + 1, state->masks, replaced * sizeof mask);
    state->masks[0] = mask;
    state->mask_count = MAX(state->mask_count, replaced + 1);
}

/* An unseen change to the mask either restores an earlier one, as sigreturn and setcontext do, or
 * blocks more signals: a handler's own, or all of them inside libc. */
static bool was_blocked(const Sigtrap *state, uint64_t mask)
{
    const uint64_t faults = BIT(SIGILL) | BIT(SIGSEGV), latest = state->masks[0];
    const unsigned known = find_mask(state, mask);
    if (known < state->mask_count)
        return state->masks[known] & BIT(SIGTRAP);
    return (mask & faults) == faults || (latest & ~mask) == BIT(SIGTRAP);
}

void sigtrap_begin(Sigtrap *state, pid_t tid, const Sigtrap *sibling)
{
    use_action(state, sibling ? sibling->action : g_new0(SigtrapAction, 1));
    if (!sibling)
        state->action->unread =
            procfs_has_signal(tid, "SigCgt", SIGTRAP) || procfs_has_signal(tid, "SigIgn", SIGTRAP);
    keep_mask(state, get_mask(tid));
}

void sigtrap_inherit(Sigtrap *state, const Sigtrap *parent, uint64_t clone_flags)
{
    *state = (Sigtrap){.mask_count = parent->mask_count};
    memcpy(state->masks, parent->masks, sizeof state->masks);
    if (clone_flags & CLONE_SIGHAND) {
        use_action(state, parent->action);
        return;
    }
    /* Another thread's trap may have come just before the fork. */
    const SigtrapAction copy = {parent->action->set, parent->action->unread,
                                !is_default(parent->action), 0};
    use_action(state, g_memdup2(&copy, sizeof copy));
}

void sigtrap_begin_image(Sigtrap *state, pid_t tid, const Sigtrap *former)
{
    sigtrap_begin(state, tid, NULL);
    if (former && is_ignored(former->action) && former->action->reset)
        *state->action = (SigtrapAction){{.handler = (uint64_t)SIG_IGN}, .reset = true, .users = 1};
}

void sigtrap_clear(Sigtrap *state)
{
    if (--state->action->users == 0)
        g_free(state->action);
}

static bool is_alone(const Sigtrap *state)
{
    return state->action->users == 1;
}

void sigtrap_note_trap(Sigtrap *state, pid_t tid)
{
    SigtrapAction *action = state->action;
    state->unblocked |= was_blocked(state, get_mask(tid));
    action->reset |= is_ignored(action) || (state->unblocked && !is_default(action));
}

bool sigtrap_is_caught(const Sigtrap *state)
{
    return !is_default(state->action) && !is_ignored(state->action);
}

bool sigtrap_notice_reset(Sigtrap *state, pid_t tid)
{
    state->action->reset = !procfs_has_signal(tid, "SigCgt", SIGTRAP) && procfs_thread_lives(tid);
    return state->action->reset;
}

bool sigtrap_is_fatal(const Sigtrap *state, pid_t tid, int cause)
{
    return cause > 0 && was_blocked(state, get_mask(tid));
}

static void follow_sigaction(SigtrapAction *action, int memory, uint64_t next, uint64_t former)
{
    if (former && action->reset)
        (void)!pwrite(memory, &action->set.handler, sizeof action->set.handler, (off_t)former);
    if (next && pread(memory, &action->set, sizeof action->set, (off_t)next) > 0)
        action->reset = action->unread = false;
}

void sigtrap_follow(Sigtrap *state, pid_t tid, int memory)
{
    Registers registers;
    if (!machine_get(tid, &registers))
        return;
    keep_mask(state, get_mask(tid));
    state->in_handler &= (state->masks[0] & BIT(SIGTRAP)) != 0;
    if (machine_syscall(&registers) == SYS_rt_sigaction && machine_result(&registers) == 0 &&
        (int)machine_syscall_argument(&registers, 0) == SIGTRAP)
        follow_sigaction(state->action, memory, machine_syscall_argument(&registers, 1),
                         machine_syscall_argument(&registers, 2));
}

bool sigtrap_deliver(Sigtrap *state, pid_t tid, int cause)
{
    KernelAction *set = &state->action->set;
    /* A program cannot ignore a trap instruction. */
    if (is_ignored(state->action) || is_default(state->action))
        return cause > 0 || is_default(state->action);
    keep_mask(state, get_mask(tid));
    keep_mask(state, state->masks[0] | set->mask | (set->flags & SA_NODEFER ? 0 : BIT(SIGTRAP)));
    state->in_handler = true;
    if (set->flags & SA_RESETHAND)
        set->handler = (uint64_t)SIG_DFL;
    return true;
}

/* Setting SIG_IGN discards the SIGTRAP of any thread that has just met a trap, and that one would
 * run on from the middle of an instruction. Until there is no other, the keeper does the ignoring.
 */
static bool needs_call(const Sigtrap *state)
{
    const SigtrapAction *action = state->action;
    return action->unread || (action->reset && (!is_ignored(action) || is_alone(state)));
}

bool sigtrap_restore_mask(Sigtrap *state, pid_t tid)
{
    const bool has_tried = state->paused;
    if (state->unblocked)
        set_mask(tid, get_mask(tid) | BIT(SIGTRAP));
    state->unblocked = state->paused = false;
    return !has_tried && needs_call(state);
}

/* Leaves the thread at a stop from which an interrupted call of its own will be resumed. The
 * `pending` signal is blocked, so the kernel queues it again. */
static bool make_call(pid_t tid, const Registers *call, long pending, Stop *last)
{
    machine_set(tid, call);
    for (int stops = 0; stops < 2; stops++) {
        ptrace(PTRACE_SYSCALL, tid, 0, stops ? 0 : pending);
        *last = stops_await(tid);
        if (stop_signal(*last) != SIGNAL_OF_SYSCALL)
            return false;
    }
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    ptrace(PTRACE_CONT, tid, 0, 0);
    *last = stops_await(tid);
    return true;
}

bool sigtrap_restore_action(Sigtrap *state, pid_t tid, Traps *traps, int pending)
{
    SigtrapAction *action = state->action;
    Registers own;
    state->paused = true;
    if (!needs_call(state) || !machine_get(tid, &own))
        return false;
    machine_set_pc(&own, machine_abort_handler(tid, traps->memory, &own) ?: machine_pc(&own));
    const uint64_t place = machine_sp(&own) - RED_ZONE - sizeof action->set, mask = get_mask(tid);
    const uint64_t arguments[] = {SIGTRAP, action->unread ? 0 : place, action->unread ? place : 0,
                                  sizeof mask};
    Registers call = own;
    /* The stack may end here, so whatever lies there is put back. */
    KernelAction covered;
    const uint8_t *code = machine_syscall_code(&call, traps->slot, SYS_rt_sigaction, arguments);
    if (!machine_is_native(&own) || procfs_has_own_seccomp_filter(tid) ||
        pread(traps->memory, &covered, sizeof covered, (off_t)place) != sizeof covered ||
        pwrite(traps->memory, &action->set, sizeof action->set, (off_t)place) <= 0 ||
        !traps_fill_slot(traps, code)) {
        action->unread = action->reset = false;
        return false;
    }
    Stop last;
    set_mask(tid, UINT64_MAX);
    if (make_call(tid, &call, pending, &last)) {
        (void)!pread(traps->memory, &action->set, sizeof action->set, (off_t)place);
        action->unread = action->reset = false;
    }
    traps_clear_slot(traps);
    (void)!pwrite(traps->memory, &covered, sizeof covered, (off_t)place);
    /* After another thread's exec, the id is that one's. */
    if (stop_event(last) != PTRACE_EVENT_EXEC && machine_set(tid, &own))
        set_mask(tid, mask);
    state->paused = false;
    stops_put_back(last);
    return true;
}
