#include "graphsh/requests/work_queues.h"

typedef struct {
    const Evidence *evidence;
    Loops *loops;
    /* By object. A mutex has the condition that idle threads last waited on, and a condition or
     * semaphore has the mutex of its queue. */
    ObjectId *partner;
    CallIndex *locked_at; /* by mutex: its latest lock before `noted_until`, or NO_ID */
    CallIndex noted_until;
    bool has_queues;
} QueueLearner;

/* Of a lock, unlock or signal. */
static inline ObjectId object_at(const QueueLearner *learner, CallIndex at)
{
    return objects_of_non_wait(learner->evidence->objects, learner->evidence->calls->all[at].id);
}

static void note_taker(QueueLearner *learner, ObjectId mutex, CallIndex lock)
{
    if (bitset_has(learner->loops->guards, mutex))
        return;
    learner->loops->queues[mutex] = QUEUE_POLLED;
    learner->loops->traits[learner->evidence->calls->all[lock].stack] |= STACK_TAKES;
    learner->has_queues = true;
}

static bool began_before_window(const CallTree *tree, InvocationId call)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, call));
    return trace_thread(thread->trace, thread->trace_thread)->start_ns <
           trace_summary(thread->trace)->start_ns;
}

/* Whether a lock repeats the one before it with nothing to do but sleep: as the first thing that
 * its thread does, or while there is no request. */
static bool polls(const QueueLearner *learner, CallIndex lock, uint32_t locks_before)
{
    const Evidence *evidence = learner->evidence;
    const ThreadCalls *calls = evidence->calls;
    if (locks_before == 0)
        return false;
    CallIndex unlock = lock - 1;
    while (tree_role_of(calls->tree, calls->all[unlock].id) == ROLE_SLEEP)
        unlock--;
    if (unlock == 0 || calls->all[unlock - 1].stack != calls->all[lock].stack ||
        calls->actions[unlock] != ACTION_UNLOCK || calls->actions[unlock - 1] != ACTION_LOCK ||
        object_at(learner, unlock - 1) != object_at(learner, lock))
        return false;
    if ((locks_before == 1 && !began_before_window(calls->tree, calls->all[lock].id)) ||
        loops_has(learner->loops, calls, lock, STACK_TAKES))
        return true;
    const uint64_t time_ns = thread_calls_get(calls, lock).start_ns;
    const ProcessNumber process = evidence_process_of(evidence, calls->all[lock].id);
    return evidence_open_requests(evidence, process, time_ns, time_ns).count == 0 &&
           !evidence_meets_cut(evidence, process, time_ns, time_ns);
}

/* The call by which a thread last locked a mutex before a wait, or else the wait. That is seldom
 * far back, and only if it is are all the locks since the last such search looked at. */
static CallIndex find_lock(QueueLearner *learner, CallIndex first, CallIndex wait, ObjectId mutex)
{
    enum { NEAR_CALLS = 16 };
    const ThreadCalls *calls = learner->evidence->calls;
    for (CallIndex at = wait; at-- > first && wait - at <= NEAR_CALLS;)
        if (calls->actions[at] == ACTION_LOCK && object_at(learner, at) == mutex)
            return at;
    for (CallIndex at = MAX(learner->noted_until, first); at < wait; at++)
        if (calls->actions[at] == ACTION_LOCK)
            learner->locked_at[object_at(learner, at)] = at;
    learner->noted_until = wait;
    const CallIndex lock = learner->locked_at[mutex];
    return lock != NO_ID && lock >= first ? lock : wait;
}

static void note_idle_wait(QueueLearner *learner, TreeThreadId thread, CallIndex at)
{
    const ThreadCalls *calls = learner->evidence->calls;
    const ObjectId awaited = objects_of(learner->evidence->objects, calls->all[at].id),
                   mutex = objects_mutex_of(learner->evidence->objects, calls->all[at].id);
    if (awaited == NO_ID)
        return;
    if (mutex != NO_ID) {
        note_taker(learner, mutex, find_lock(learner, calls->first[thread], at, mutex));
        if (learner->partner[mutex] != NO_ID && learner->partner[mutex] != awaited)
            bitset_add(learner->loops->directed, mutex);
        learner->partner[mutex] = awaited;
        learner->partner[awaited] = mutex;
    } else if (tree_role_of(calls->tree, calls->all[at].id) == ROLE_SEM_WAIT &&
               at + 1 < calls->first[thread + 1] && calls->actions[at + 1] == ACTION_LOCK) {
        note_taker(learner, object_at(learner, at + 1), at + 1);
        learner->partner[awaited] = object_at(learner, at + 1);
    }
}

/* A thread that reads its own requests is taken not to poll for them. */
static void find_takers(QueueLearner *learner, TreeThreadId thread)
{
    const ThreadCalls *calls = learner->evidence->calls;
    uint32_t locks = 0;
    bool has_read = false;
    const CallIndex end = calls->first[thread + 1];
    for (CallIndex at = calls->first[thread]; at < end;
         at = has_read ? thread_calls_skip_locks(calls, at + 1, end) : at + 1) {
        const CallAction action = calls->actions[at];
        if (action == ACTION_LOCK) {
            if (polls(learner, at, locks++))
                note_taker(learner, object_at(learner, at), at);
        } else if (action == ACTION_WAIT && loops_has(learner->loops, calls, at, STACK_IDLE)) {
            note_idle_wait(learner, thread, at);
        }
        has_read |= action == ACTION_READ;
    }
}

/* Passes over the calls that can tell nothing while no queue's mutex has been locked. */
static CallIndex skip_other_locks(const QueueLearner *learner, CallIndex at, CallIndex end)
{
    const uint8_t *actions = learner->evidence->calls->actions, *queues = learner->loops->queues;
    while (at < end && actions[at] != ACTION_WAIT &&
           (actions[at] != ACTION_LOCK || queues[object_at(learner, at)] == QUEUE_NONE))
        at++;
    return at;
}

/* An adder signals under the queue's mutex, or before it locks anything else. A taker that signals
 * only passes the turn on. */
static void find_adders(QueueLearner *learner, TreeThreadId thread)
{
    const ThreadCalls *calls = learner->evidence->calls;
    Loops *loops = learner->loops;
    ObjectId held = NO_ID;
    CallIndex lock = NO_ID;
    bool is_released = false;
    const CallIndex end = calls->first[thread + 1];
    for (CallIndex at = calls->first[thread]; at < end;
         at = held == NO_ID ? skip_other_locks(learner, at + 1, end) : at + 1) {
        const CallAction action = calls->actions[at];
        if (action == ACTION_LOCK || action == ACTION_WAIT) {
            const ObjectId mutex =
                action == ACTION_LOCK
                    ? object_at(learner, at)
                    : objects_lock_of(learner->evidence->objects, calls->all[at].id);
            if (mutex != NO_ID && loops->queues[mutex] != QUEUE_NONE) {
                held = loops_has(loops, calls, at, STACK_TAKES | STACK_IDLE) ? NO_ID : mutex;
                lock = at;
                is_released = false;
                if (held != NO_ID && action == ACTION_LOCK)
                    loops->traits[calls->all[at].stack] |= STACK_MAY_ADD;
            } else if (is_released) {
                held = NO_ID;
            }
        } else if (action == ACTION_UNLOCK) {
            is_released |= held != NO_ID && object_at(learner, at) == held;
        } else if (action == ACTION_SIGNAL && held != NO_ID &&
                   learner->partner[object_at(learner, at)] == held) {
            loops->traits[calls->all[lock].stack] |= STACK_ADDS;
            loops->queues[held] = QUEUE_SIGNALLED;
        }
    }
}

void work_queues_learn(Loops *loops, const Evidence *evidence)
{
    g_autofree ObjectId *partner = no_ids_new(objects_count(evidence->objects));
    g_autofree CallIndex *locked_at = no_ids_new(objects_count(evidence->objects));
    QueueLearner learner = {evidence, loops, partner, locked_at, 0, false};
    for (TreeThreadId thread = 0; thread < evidence->calls->threads; thread++)
        find_takers(&learner, thread);
    for (TreeThreadId thread = 0; learner.has_queues && thread < evidence->calls->threads; thread++)
        find_adders(&learner, thread);
}
