#include "steer/cycle.h"

#include "steer/contenders.h"
#include "steer/stacks.h"

enum { MAX_HOLDS = 16 };

/* The thread's locks that it took from the stack of some edge's first lock. */
static __thread struct {
    LockUse lock;
    EdgeSet edges;
} holds[MAX_HOLDS];
static __thread uint32_t hold_count;

/* The latest hold of that lock, or NO_ID. */
static uint32_t find_hold(uint64_t address)
{
    for (uint32_t i = hold_count; i-- > 0;)
        if (holds[i].lock.address == address)
            return i;
    return NO_ID;
}

/* A recursive lock is noted each time, so that it stays until its last release. */
static void note_hold(LockUse lock, EdgeSet edges)
{
    if (hold_count == MAX_HOLDS || (!edges && find_hold(lock.address) == NO_ID))
        return;
    holds[hold_count].lock = lock;
    holds[hold_count++].edges = edges;
}

static void forget_hold(uint64_t address)
{
    uint32_t index = find_hold(address);
    if (index == NO_ID)
        return;
    for (hold_count--; index < hold_count; index++)
        holds[index] = holds[index + 1];
}

static EdgeSet edges_begun_by(const Call *call)
{
    EdgeSet edges = 0;
    for (uint32_t i = 0; i < plan->edges.count; i++)
        if (stacks_match(call, plan_stack(plan, plan_edge(plan, i)->held_stack)))
            edges |= (EdgeSet)1 << i;
    return edges;
}

/* If the call ends an edge that one of the thread's holds began: that edge, and the hold's lock. */
static EdgeSet edges_ended_by(const Call *call, LockUse wanted, LockUse *held)
{
    if (find_hold(wanted.address) != NO_ID)
        return 0;
    EdgeSet edges = 0;
    for (uint32_t hold = hold_count; !edges && hold-- > 0;) {
        for (uint32_t i = 0; i < plan->edges.count; i++)
            if (holds[hold].edges >> i & 1 &&
                stacks_match(call, plan_stack(plan, plan_edge(plan, i)->wanted_stack)))
                edges |= (EdgeSet)1 << i;
        *held = holds[hold].lock;
    }
    return edges;
}

static long take_lock(const Call *call)
{
    const LockUse lock = {(uint64_t)call->arguments[0],
                          call->function->action == ACTION_LOCK_SHARED};
    LockUse held;
    const EdgeSet begun = edges_begun_by(call), ended = edges_ended_by(call, lock, &held);
    if (begun && !ended)
        contenders_await_start(begun);
    Contender *contender = ended ? contenders_enter(ended, held, lock, true) : NULL;
    const long returned = call_real(call);
    contenders_leave(contender);
    if (call_outcome(call, returned) == OUTCOME_SUCCEEDS)
        note_hold(lock, begun);
    return returned;
}

/* glibc takes the mutex again where the thread cannot be held, though the cycle may close there. To
 * give it up and take it once more is the same to the program as if the wait had lasted longer. */
static long wait_on_condition(const Call *call)
{
    const LockUse mutex = {(uint64_t)call->arguments[1], false};
    forget_hold(mutex.address);
    LockUse held;
    const EdgeSet ended = edges_ended_by(call, mutex, &held);
    Contender *waiter = ended ? contenders_enter(ended, held, mutex, false) : NULL;
    const long returned = call_real(call);
    contenders_leave(waiter);
    if (ended && call_outcome(call, returned) != OUTCOME_FAILS && (int)returned != EOWNERDEAD) {
        call_real_on(ID_pthread_mutex_unlock, call->arguments[1]);
        Contender *contender = contenders_enter(ended, held, mutex, true);
        call_real_on(call->function->partner, call->arguments[1]);
        contenders_leave(contender);
    }
    note_hold(mutex, edges_begun_by(call));
    return returned;
}

long cycle_call(const Call *call)
{
    const Action action = call->function->action;
    if (action == ACTION_LOCK || action == ACTION_LOCK_SHARED)
        return take_lock(call);
    if (action == ACTION_COND_WAIT)
        return wait_on_condition(call);
    if (action == ACTION_UNLOCK)
        forget_hold((uint64_t)call->arguments[0]);
    return call_real(call);
}
