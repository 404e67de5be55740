/* Holding a thread until its step is due. Every wait ends once the program is let go, and heddle
 * lets it go if a thread is held while no step is taken. */
#pragma once

#include "steer/session.h"

/* NULL if the thread has taken them all. */
static inline const Step *turn_next_step(const SteeredThread *self)
{
    const uint32_t next = self->next_step;
    return next < self->end_step ? plan_step(plan, next) : NULL;
}

static inline bool turn_has_come(const Step *step)
{
    return plan_object(plan, step->object)->taken >= step->turn;
}

/* False if the program was let go first. */
bool turn_await(SteeredThread *self, const Step *step);

/* Marks the thread's next step as taken, which may make others due. Keeps errno. */
void turn_pass(SteeredThread *self, const Step *step);

/* Takes the steps of dropped threads that are due. */
void turn_pass_for_dropped(void);

/* One round of a wait for something that gives no wake-up; `rounds` counts them, from 0. The caller
 * clears `is_held` afterwards. */
void turn_back_off(SteeredThread *self, uint32_t *rounds);

/* Holds the thread until the program is let go. */
void turn_await_end(SteeredThread *self, bool may_be_cancelled);
