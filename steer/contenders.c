#include "steer/contenders.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    /* A loop may pass an edge with many locks before it has the right ones, so after the first long
     * holds most are short. */
    SHORT_HOLDS_IN_LONG = 64,
    POLL_NS = 200000,
    MOST_TRIES = 10000,
};

/* It gives up, since the guard's holder may have been killed. */
static bool take_guard(void)
{
    for (uint32_t tries = 0; tries < MOST_TRIES; tries++, sched_yield())
        if (!atomic_exchange(&plan->attempt.is_guarded, true))
            return true;
    return false;
}

void contenders_await_start(EdgeSet edges)
{
    Attempt *attempt = &plan->attempt;
    const EdgeSet all = ~(EdgeSet)0 >> (MAX_EDGES - plan->edges.count);
    EdgeSet arrived = attempt->arrived, missing;
    do {
        if (!(missing = edges & ~arrived))
            return;
    } while (
        !atomic_compare_exchange_weak(&attempt->arrived, &arrived, arrived | (missing & -missing)));
    const uint64_t end_ns = session_now_ns() + plan->hold_ns;
    while (attempt->arrived != all && is_steering() && session_now_ns() < end_ns)
        session_nap(POLL_NS);
    attempt->arrived = all;
}

/* Processes may map shared memory at different addresses. heddle checks what comes of a match. */
static bool waits_for(const Contender *waiter, const Contender *holder)
{
    const uint64_t wanted = waiter->wanted.address, held = holder->held.address;
    return waiter != holder && !(waiter->wanted.is_shared && holder->held.is_shared) &&
           (waiter->pid == holder->pid ? wanted == held : place_of(wanted) == place_of(held));
}

/* The contenders on a path of waits from `from` to `to`, as bits; or 0. */
static uint64_t find_path(uint32_t from, uint32_t to, uint64_t *seen)
{
    const Contender *all = plan->attempt.contenders;
    *seen |= UINT64_C(1) << from;
    for (uint32_t next = 0; next < MAX_CONTENDERS; next++) {
        if (all[next].state == CONTENDER_NONE || !waits_for(&all[from], &all[next]))
            continue;
        const uint64_t rest = next == to          ? UINT64_C(1) << to
                              : *seen >> next & 1 ? 0
                                                  : find_path(next, to, seen);
        if (rest)
            return rest | UINT64_C(1) << from;
    }
    return 0;
}

/* If another is held at its edge, it should go on to locks that might fit. But in a cycle of more
 * than three, two members need have no lock in common. */
static bool is_worth_holding(const Contender *own)
{
    const Contender *all = plan->attempt.contenders;
    bool has_rival = false;
    for (const Contender *other = all; other < all + MAX_CONTENDERS; other++) {
        if (other == own || other->state != CONTENDER_HELD)
            continue;
        if (waits_for(own, other) || waits_for(other, own))
            return true;
        has_rival |= (other->edges & own->edges) != 0;
    }
    return !has_rival || plan->edges.count > 3;
}

static bool is_in_closed_cycle(const Contender *contender)
{
    return plan->attempt.closed >> (contender - plan->attempt.contenders) & 1;
}

static void hold(const Contender *own)
{
    Attempt *attempt = &plan->attempt;
    const uint32_t count = attempt->holds++;
    const bool is_long = count < plan->edges.count || count % SHORT_HOLDS_IN_LONG == 0;
    const uint64_t start_ns = session_now_ns();
    const uint64_t end_ns = start_ns + plan->hold_ns / (is_long ? 1 : SHORT_HOLDS_IN_LONG);
    while (!is_in_closed_cycle(own) && is_steering() && session_now_ns() < end_ns)
        session_nap(POLL_NS);
    attempt->held_ns += session_now_ns() - start_ns;
}

Contender *contenders_enter(EdgeSet edges, LockUse held, LockUse wanted, bool may_hold)
{
    Attempt *attempt = &plan->attempt;
    if (!take_guard())
        return NULL;
    uint32_t index = 0;
    while (index < MAX_CONTENDERS && attempt->contenders[index].state != CONTENDER_NONE)
        index++;
    Contender *own = index < MAX_CONTENDERS ? &attempt->contenders[index] : NULL;
    bool is_held = false;
    if (own) {
        *own = (Contender){CONTENDER_HELD, getpid(), edges, held, wanted};
        attempt->closed |= find_path(index, index, &(uint64_t){0});
        is_held = may_hold && attempt->held_ns < plan_hold_budget_ns(plan) && is_worth_holding(own);
    }
    attempt->is_guarded = false;
    if (is_held)
        hold(own);
    if (own)
        own->state = CONTENDER_LOCKING;
    return own;
}

void contenders_leave(Contender *contender)
{
    if (!contender)
        return;
    const bool is_guarded = take_guard();
    if (is_in_closed_cycle(contender))
        plan->attempt.closed = 0;
    contender->state = CONTENDER_NONE;
    if (is_guarded)
        plan->attempt.is_guarded = false;
}
