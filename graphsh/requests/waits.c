/* What locks, signals and waits say about the request that a thread works for. A thread that waits
 * is either idle, and takes up the request of whoever wakes it, or in the middle of its own. */
#include "graphsh/requests/workers.h"

/* A poll that returns within this had no need to wait. */
enum { QUICK_POLL_NS = 50000 };

static bool may_take_from(const Attribution *state, const Step *step, ObjectId mutex)
{
    return request_in_hand(state, step) == NO_ID || step->worker->is_free ||
           current_stint(state, step)->queue == mutex;
}

/* The thread looks for work, under `mutex` or with NO_ID in some other way. */
static void finish_stint(Attribution *state, const Step *step, ObjectId mutex)
{
    const Worker *worker = step->worker;
    Stint *stint = current_stint(state, step);
    if (stint->request == NO_ID)
        return;
    stint->is_errand = mutex != NO_ID && stint->queue == mutex && !worker->taken.is_guess &&
                       worker->has_worked && !worker->has_polled;
    const Request *request = &g_array_index(state->exchanges->requests, Request, stint->request);
    if (stints_holding(state->stints, request->last_write) == stint)
        seams_learn_closing(&state->seams, request->last_write, step->id);
}

/* `wake` is the link from the thread that woke this one, or NO_LINK. */
static void begin_with_entry(Attribution *state, const Step *step, InvocationId first,
                             ObjectId mutex, const QueueEntry *entry, Link wake)
{
    bool waker_added =
        stints_holding(state->stints, wake.cause) == stints_holding(state->stints, entry->release);
    Link origin = waker_added ? wake : (Link){step->id, entry->release, LINK_INFERRED};
    begin_stint(state, step, first, if_unanswered(state, entry->request), origin)->queue = mutex;
    step->worker->taken = *entry;
    step->worker->has_worked = step->worker->has_polled = false;
}

static void begin_without_entry(Attribution *state, const Step *step, ObjectId mutex, Link wake)
{
    begin_stint(state, step, step->id, request_behind(state, wake.cause), wake)->queue = mutex;
    step->worker->taken = (QueueEntry){NO_ID, NO_ID, true};
}

/* The thread's next lock from `id` on, or NO_ID if it first waits or reads. */
static InvocationId next_lock(const Attribution *state, InvocationId id)
{
    for (; id != NO_ID; id = state->stints->next_call[id]) {
        Role role = tree_role_of(state->tree, id);
        if (role == ROLE_LOCK && objects_of(state->objects, id) != NO_ID)
            return id;
        if (role_is_wait(role) || role == ROLE_RECEIVE)
            break;
    }
    return NO_ID;
}

/* A thread that was made for no request, and begins by coming back to one mutex, polls a queue. The
 * first request may be put there before the thread has had time to show it. */
void foresee_pollers(Attribution *state)
{
    const Stints *stints = state->stints;
    const GArray *requests = state->exchanges->requests;
    for (TreeThreadId thread = 0; requests->len && thread < tree_summary(state->tree)->threads;
         thread++) {
        InvocationId first = next_lock(state, stints->first_call[thread]);
        InvocationId second = first == NO_ID ? NO_ID : next_lock(state, stints->next_call[first]);
        if (second == NO_ID || stints_place_of(stints, first) != stints_place_of(stints, second) ||
            objects_of(state->objects, first) != objects_of(state->objects, second))
            continue;
        InvocationId birth = causes_find(state->causes, tree_root_of(state->tree, first)).cause;
        if (birth != NO_ID &&
            tree_call(state->tree, birth).start_ns < g_array_index(requests, Request, 0).start_ns)
            queues_foresee_taker(state->queues, objects_of(state->objects, first),
                                 stints_place_of(stints, first));
    }
}

void note_lock(Attribution *state, const Step *step)
{
    Worker *worker = step->worker;
    ObjectId mutex = objects_of(state->objects, step->id);
    queues_note_lock(state->queues, mutex, step->id, step->place);
    bool was_posted = worker->semaphore != NO_ID;
    if (was_posted || (!worker->has_served && worker->lock_place == step->place))
        queues_note_taker(state->queues, mutex, worker->semaphore);
    worker->lock_place = step->place;
    if (!queues_are_taken_at(state->queues, step->place) ||
        !(was_posted || may_take_from(state, step, mutex)))
        return;
    if (!was_posted)
        finish_stint(state, step, mutex);

    const Stint *stint = current_stint(state, step);
    bool is_newborn =
        stint->first == state->stints->first_call[tree_thread_of(state->tree, step->id)];
    QueueEntry entry;
    if (queues_take(state->queues, mutex, NO_ID, &entry))
        begin_with_entry(state, step, was_posted ? stint->first : step->id, mutex, &entry,
                         was_posted ? stint->origin : NO_LINK);
    else if (!was_posted && !(is_newborn && stint->origin.cause != NO_ID && stint->anchor == NO_ID))
        begin_without_entry(state, step, mutex, NO_LINK);
}

void note_release(Attribution *state, const Step *step, ObjectId mutex)
{
    if (queues_note_release(state->queues, mutex, step->id, current_stint(state, step)))
        step->worker->is_free = true;
}

void note_signal(Attribution *state, const Step *step)
{
    ObjectId signalled = objects_of(state->objects, step->id);
    if (queues_note_signal(state->queues, signalled, step->id, current_stint(state, step)))
        step->worker->is_free = true;
}

static bool is_idle(const Attribution *state, const Step *step)
{
    if (request_in_hand(state, step) == NO_ID || step->place == step->worker->idle_place)
        return true;
    return step->call.role == ROLE_COND_WAIT &&
           queues_use_condition(state->queues, objects_of(state->objects, step->id)) &&
           may_take_from(state, step, objects_mutex_of(state->objects, step->id));
}

void note_condition_wait(Attribution *state, const Step *step)
{
    ObjectId mutex = objects_mutex_of(state->objects, step->id);
    if (is_idle(state, step)) {
        queues_note_empty(state->queues, mutex, objects_of(state->objects, step->id));
        finish_stint(state, step, mutex);
    }
    note_release(state, step, mutex);
}

static void end_idle_wait(Attribution *state, const Step *step, ObjectId mutex, Link wake)
{
    Worker *worker = step->worker;
    if (mutex == NO_ID)
        finish_stint(state, step, NO_ID);
    worker->idle_place = step->place;
    worker->is_polling = step->call.role == ROLE_POLL && step->call.result > 0;
    QueueEntry entry;
    if (mutex != NO_ID &&
        queues_take(state->queues, mutex, request_behind(state, wake.cause), &entry))
        begin_with_entry(state, step, step->id, mutex, &entry, wake);
    else
        begin_without_entry(state, step, mutex, wake);
    if (step->call.role == ROLE_SEM_WAIT && step->call.result == 0)
        worker->semaphore = objects_of(state->objects, step->id);
}

/* Another thread has done a part of the request, and now gives it back. */
static void resume_after_help(Attribution *state, const Step *step, Link wake)
{
    StintId before = step->worker->stint;
    Stint former = *current_stint(state, step);
    Stint *stint = begin_stint(state, step, step->id, former.request, wake);
    stint->continues = before;
    stint->queue = former.queue;
}

/* A thread that has been told of a ready descriptor may look for itself before it reads. */
static bool only_checks(const Attribution *state, const Step *step)
{
    const Stint *stint = current_stint(state, step);
    return step->call.role == ROLE_POLL && step->call.result > 0 &&
           step->call.end_ns - step->call.start_ns < QUICK_POLL_NS &&
           step->place != step->worker->idle_place && stint->request == NO_ID &&
           stint->anchor == NO_ID && (stint->origin.cause != NO_ID || stint->is_polling);
}

void note_wait_end(Attribution *state, const Step *step)
{
    if (only_checks(state, step))
        return;
    ObjectId mutex = objects_mutex_of(state->objects, step->id);
    if (mutex != NO_ID)
        queues_note_lock(state->queues, mutex, step->id, step->place);
    Link wake = link_from_cause(state, step->id);
    step->worker->has_polled |= step->call.role == ROLE_POLL;
    if (is_idle(state, step))
        end_idle_wait(state, step, mutex, wake);
    else if (request_behind(state, wake.cause) == request_in_hand(state, step))
        resume_after_help(state, step, wake);
    step->worker->last_wait = step->id;
}
