#include "steer/turns.h"

#include <sched.h>
#include <stdatomic.h>

enum { SPINS = 2000, YIELDS = 4, SHORTEST_NAP_NS = 20000, MOST_DOUBLINGS = 10 };

/* A pass wakes only the threads whose turn it may be. */
static uint32_t bit_of(uint32_t turn)
{
    return 1U << turn % 32;
}

/* False if another has taken it for the thread, which has been dropped. */
static bool take_step(SteeredThread *thread, const Step *step)
{
    uint32_t index = (uint32_t)(step - plan_step(plan, 0));
    if (!atomic_compare_exchange_strong(&thread->next_step, &index, index + 1))
        return false;
    if (step_has_turn(step)) {
        SteeredObject *object = plan_object(plan, step->object);
        const uint32_t taken = ++object->taken;
        if (object->sleepers > 0)
            session_wake(&object->taken, bit_of(taken));
    }
    return true;
}

void turn_pass_for_dropped(void)
{
    for (bool has_moved = plan->dropped_count > 0; has_moved;) {
        has_moved = false;
        for (uint32_t i = 0; i < MAX_DROPPED && plan->dropped[i]; i++) {
            SteeredThread *thread = plan_thread(plan, plan->dropped[i] - 1);
            const Step *step = turn_next_step(thread);
            if (step && (!step_has_turn(step) || turn_has_come(step)))
                has_moved |= take_step(thread, step);
        }
    }
}

static bool spin_for(const Step *step)
{
    const SteeredObject *object = plan_object(plan, step->object);
    for (uint32_t i = 0; i < SPINS && object->taken + 1 == step->turn; i++)
        continue;
    return turn_has_come(step);
}

bool turn_await(SteeredThread *self, const Step *step)
{
    if (turn_has_come(step) || spin_for(step))
        return true;
    SteeredObject *object = plan_object(plan, step->object);
    while (!turn_has_come(step) && is_steering()) {
        self->is_held = true;
        object->sleepers++;
        const uint32_t taken = object->taken;
        if (taken < step->turn)
            session_sleep_on(&object->taken, taken, bit_of(step->turn));
        object->sleepers--;
        turn_pass_for_dropped();
    }
    self->is_held = false;
    return is_steering();
}

void turn_pass(SteeredThread *self, const Step *step)
{
    take_step(self, step);
    turn_pass_for_dropped();
}

void turn_back_off(SteeredThread *self, uint32_t *rounds)
{
    self->is_held = true;
    if (*rounds < YIELDS)
        sched_yield();
    else
        session_nap((uint64_t)SHORTEST_NAP_NS << (*rounds - YIELDS));
    turn_pass_for_dropped();
    *rounds += *rounds < YIELDS + MOST_DOUBLINGS;
}

void turn_await_end(SteeredThread *self, bool may_be_cancelled)
{
    while (is_steering()) {
        if (may_be_cancelled)
            pthread_testcancel();
        self->is_held = true;
        session_nap(NAP_NS);
        turn_pass_for_dropped();
        self->is_held = false;
    }
}
