#include "steer/replay.h"

#include "steer/bindings.h"
#include "steer/departure.h"
#include "steer/identity.h"
#include "steer/matching.h"
#include "steer/stacks.h"
#include "steer/turns.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>

static long check_outcome(const Call *call, const Step *step, long returned)
{
    if (step->outcome != OUTCOME_NEVER_RETURNS && call_outcome(call, returned) != step->outcome)
        depart(DEPARTURE_OTHER_RESULT, call, step);
    return returned;
}

/* The program may look at the clock to see whether it has timed out, as libstdc++ does. */
static bool await_deadline(const Call *call)
{
    for (uint64_t left; is_steering() && (left = call_time_left_ns(call)) > 0;)
        session_nap(left);
    return is_steering();
}

/* Its turn has come, but the holder before it may not have let go yet. A blocking call in its place
 * could hang a program that has departed from the recording. */
static long try_until_taken(SteeredThread *self, const Call *call)
{
    const int saved = errno;
    for (uint32_t rounds = 0; is_steering(); turn_back_off(self, &rounds)) {
        const long returned = call_real_on(call->function->partner, call->arguments[0]);
        if (call_outcome(call, returned) != OUTCOME_GIVES_UP) {
            self->is_held = false;
            return returned;
        }
        errno = saved;
    }
    return call_real(call);
}

static long take_in_turn(SteeredThread *self, const Call *call, const Step *step)
{
    if (step->outcome == OUTCOME_NEVER_RETURNS) {
        if (step_has_turn(step) && !turn_await(self, step))
            return call_real(call);
        turn_pass(self, step);
        if (!step_has_turn(step))
            turn_await_end(self, true);
        return call_real(call);
    }
    if ((step->outcome == OUTCOME_GIVES_UP && !await_deadline(call)) || !turn_await(self, step))
        return call_real(call);
    const bool may_give_up = call->function->patience != BLOCKS;
    const long returned = step->outcome == OUTCOME_GIVES_UP ? call_give_up(call)
                          : step->outcome == OUTCOME_SUCCEEDS && may_give_up
                              ? try_until_taken(self, call)
                              : call_real(call);
    check_outcome(call, step, returned);
    turn_pass(self, step);
    return returned;
}

static long lock_mutex_of(const Call *wait)
{
    return call_real_on(wait->function->partner, wait->arguments[1]);
}

static void lock_when_cancelled(void *wait)
{
    lock_mutex_of(wait);
}

static long wait_to_the_end(SteeredThread *self, const Call *call, const Step *step)
{
    turn_pass(self, step);
    pthread_cleanup_push(lock_when_cancelled, (void *)call);
    turn_await_end(self, true);
    pthread_cleanup_pop(false);
    return lock_mutex_of(call);
}

/* glibc would choose the waiter to wake, and take the mutex again out of turn, so the condition
 * itself is not used. If the program is let go meanwhile, it sees a spurious wake-up. */
static long wait_on_condition(SteeredThread *self, const Call *call, const Step *step)
{
    if (step->outcome == OUTCOME_FAILS)
        return take_in_turn(self, call, step);
    const Step *retake = step->outcome == OUTCOME_NEVER_RETURNS ? NULL : step + 1;
    if (retake && !bindings_bind(retake->object, (uintptr_t)call->arguments[1])) {
        depart(DEPARTURE_OTHER_OBJECT, call, step);
        return call_real(call);
    }
    /* glibc's mtx_t is a pthread_mutex_t. */
    if ((int)call_real_on(ID_pthread_mutex_unlock, call->arguments[1]) != 0)
        return check_outcome(call, step, call_real(call));
    if (!retake)
        return wait_to_the_end(self, call, step);
    const bool times_out = step->outcome == OUTCOME_GIVES_UP && await_deadline(call);
    if (!turn_await(self, step))
        return lock_mutex_of(call);
    turn_pass(self, step);
    turn_await(self, retake);
    const long returned = lock_mutex_of(call);
    turn_pass(self, retake);
    return (int)returned == 0 && times_out ? call_give_up(call) : returned;
}

static bool has_connection(const Call *call)
{
    struct pollfd listener = {(int)call->arguments[0], POLLIN, 0};
    return real_syscall(SYS_ppoll, &listener, 1L, &(struct timespec){0}, NULL, 0L) > 0;
}

/* How often an event loop finds no connection is a matter of timing, so only its successes are
 * steps. It is never told that there is none while there is: it might get no second edge. */
static long accept_without_blocking(SteeredThread *self, const Call *call)
{
    const Step *step = turn_next_step(self);
    const bool is_next = step && step->action == ACTION_ACCEPT && step_has_turn(step);
    for (uint32_t rounds = 0; is_steering() && !(is_next && turn_has_come(step));
         turn_back_off(self, &rounds)) {
        if (!has_connection(call)) {
            self->is_held = false;
            errno = EAGAIN;
            return -1;
        }
    }
    self->is_held = false;
    const long returned = call_real(call);
    if (is_next && call_outcome(call, returned) != OUTCOME_GIVES_UP) {
        check_outcome(call, step, returned);
        turn_pass(self, step);
    }
    return returned;
}

/* The step by which this thread last made another. */
static __thread const Step *last_begun;

/* A dropped thread's children are still steered. */
static const Step *find_next_child(const SteeredThread *self, const Call *call)
{
    const Step *first = plan_step(plan, self->first_step), *end = plan_step(plan, self->end_step);
    for (const Step *step = last_begun >= first && last_begun < end ? last_begun + 1 : first;
         step < end; step++)
        if (step->action == call->function->action &&
            stacks_match(call, plan_stack(plan, step->stack)))
            return step;
    return NULL;
}

static long begin_thread(SteeredThread *self, const Call *call, const Step *step)
{
    if (step)
        turn_pass(self, step);
    const Step *recorded = !step && self && self->is_dropped ? find_next_child(self, call) : step;
    last_begun = recorded ?: last_begun;
    const uint32_t child = recorded ? recorded->object : NO_ID;
    const long returned = call->function->action == ACTION_FORK ? identity_fork(call, child)
                                                                : identity_create(call, child);
    return step ? check_outcome(call, step, returned) : returned;
}

long replay_call(const Call *call)
{
    const Action action = call->function->action;
    SteeredThread *self = identity_thread();
    const bool is_dropped = self && self->is_dropped;
    if (action == ACTION_UNLOCK ||
        (action == ACTION_ACCEPT && (is_dropped || !self || !self->shares_listener)))
        return call_real(call);
    if (action == ACTION_ACCEPT && fcntl((int)call->arguments[0], F_GETFL) & O_NONBLOCK)
        return accept_without_blocking(self, call);
    const Step *step = is_dropped ? NULL : matching_find_step(self, call);
    if (action == ACTION_CREATE || action == ACTION_FORK)
        return begin_thread(self, call, step);
    return !step || !self               ? call_real(call)
           : action == ACTION_COND_WAIT ? wait_on_condition(self, call, step)
                                        : take_in_turn(self, call, step);
}

/* The exit would end threads that got further in the recording. */
static void await_other_threads(int status, void *unused)
{
    (void)status, (void)unused;
    SteeredThread *self = identity_thread();
    if (!self || turn_next_step(self))
        return;
    for (uint32_t i = 0; i < plan->threads.count; i++) {
        const SteeredThread *other = plan_thread(plan, i);
        for (uint32_t rounds = 0;
             is_steering() && other->image == self->image && turn_next_step(other);)
            turn_back_off(self, &rounds);
    }
    self->is_held = false;
}

bool replay_start(void)
{
    /* A handler that is registered this early runs after every destructor. */
    return bindings_start() && identity_claim_image() && on_exit(await_other_threads, NULL) == 0;
}
