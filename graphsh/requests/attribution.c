#include "graphsh/requests/attribution.h"

#include "common/order.h"
#include "graphsh/requests/workers.h"

static Step step_at(const Attribution *state, InvocationId id)
{
    Step step = {.id = id,
                 .call = tree_call(state->tree, id),
                 .worker = &state->workers[tree_thread_of(state->tree, id)]};
    step.place = stints_place(state->stints, id, &step.call);
    return step;
}

/* A thread begins with the request of the thread that made it. */
static void begin_thread(Attribution *state, const Step *step)
{
    Link birth = link_from_cause(state, tree_root_of(state->tree, step->id));
    begin_stint(state, step, step->id, request_behind(state, birth.cause), birth);
    step->worker->is_free = true;
}

/* Whether a call is more than the upkeep of the queue that its thread took from. */
static bool is_work(const Attribution *state, const Step *step)
{
    Role role = step->call.role;
    if (role == ROLE_LOCK || role == ROLE_UNLOCK)
        return objects_of(state->objects, step->id) != current_stint(state, step)->queue;
    return role != ROLE_COND_SIGNAL && role != ROLE_COND_BROADCAST && role != ROLE_SEM_POST &&
           !role_is_wait(role);
}

static void note_call(Attribution *state, const Step *step)
{
    Role role = step->call.role;
    step->worker->unfinished = NO_ID;
    bool has_object = objects_of(state->objects, step->id) != NO_ID;
    EndId end = channels_end_of(state->channels, step->id);
    if (role_is_wait(role)) {
        step->worker->semaphore = NO_ID;
        note_wait_end(state, step);
        return;
    }
    if (role == ROLE_LOCK && has_object && step->call.result == 0)
        note_lock(state, step);
    else if (role == ROLE_UNLOCK && has_object)
        note_release(state, step, objects_of(state->objects, step->id));
    else if ((role == ROLE_COND_SIGNAL || role == ROLE_COND_BROADCAST || role == ROLE_SEM_POST) &&
             has_object)
        note_signal(state, step);
    else if ((role == ROLE_ACCEPT || role == ROLE_CONNECT || role == ROLE_SEND ||
              role == ROLE_RECEIVE) &&
             end != NO_ID)
        note_channel_use(state, step, end);
    step->worker->semaphore = NO_ID;
    step->worker->has_worked |= is_work(state, step);
}

static void finish_call(Attribution *state, InvocationId id)
{
    if (state->workers[tree_thread_of(state->tree, id)].unfinished == id) {
        Step step = step_at(state, id);
        note_call(state, &step);
    }
}

/* What a call takes, it has when it returns; what it gives may be taken as soon as it begins. */
static bool counts_on_return(const TreeCall *call)
{
    return call->end_ns > call->start_ns &&
           (role_is_wait(call->role) || call->role == ROLE_LOCK || call->role == ROLE_RECEIVE ||
            call->role == ROLE_ACCEPT);
}

static void start_call(Attribution *state, const Step *step)
{
    Worker *worker = step->worker;
    /* This is a signal handler's call, inside that one. */
    if (worker->unfinished != NO_ID)
        finish_call(state, worker->unfinished);
    if (worker->stint == NO_ID)
        begin_thread(state, step);
    else
        stints_extend(state->stints, worker->stint, step->id);
    if (!current_stint(state, step)->is_certain &&
        rounds_note_call(state->rounds, worker->stint, step->id))
        bitset_add(state->stints->repeats, step->id);
    if (objects_mutex_of(state->objects, step->id) != NO_ID)
        note_condition_wait(state, step);
    if (counts_on_return(&step->call))
        worker->unfinished = step->id;
    else if (step->call.flags & CALL_RETURNED || step->call.role == ROLE_FUNCTION)
        note_call(state, step);
}

typedef struct {
    uint64_t time_ns;
    InvocationId id;
} Return;

static int compare_returns(const void *left, const void *right)
{
    const Return *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

static GArray *list_returns(const CallTree *tree)
{
    GArray *returns = g_array_new(false, false, sizeof(Return));
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        TreeCall call = tree_call(tree, id);
        if (counts_on_return(&call))
            g_array_append_vals(returns, &(Return){call.end_ns, id}, 1);
    }
    g_array_sort(returns, compare_returns);
    return returns;
}

static void visit_in_time_order(Attribution *state)
{
    g_autoptr(GArray) returns = list_returns(state->tree);
    guint next = 0;
    for (InvocationId id = 0; id < tree_summary(state->tree)->invocations; id++) {
        if (tree_call_of(state->tree, id) == NO_ID)
            continue;
        Step step = step_at(state, id);
        while (next < returns->len &&
               g_array_index(returns, Return, next).time_ns <= step.call.start_ns)
            finish_call(state, g_array_index(returns, Return, next++).id);
        start_call(state, &step);
    }
    while (next < returns->len)
        finish_call(state, g_array_index(returns, Return, next++).id);
}

void attribute_calls(Stints *stints, const Turns *exchanges, const Channels *channels,
                     const Causes *causes, const Objects *objects)
{
    uint32_t threads = tree_summary(stints->tree)->threads, requests = exchanges->requests->len;
    g_autofree Worker *workers = g_new(Worker, threads);
    for (TreeThreadId thread = 0; thread < threads; thread++)
        workers[thread] = (Worker){.stint = NO_ID,
                                   .unfinished = NO_ID,
                                   .last_wait = NO_ID,
                                   .idle_place = NO_ID,
                                   .pickup_place = NO_ID,
                                   .lock_place = NO_ID,
                                   .semaphore = NO_ID,
                                   .taken = {NO_ID, NO_ID, true}};
    g_autofree Tie *ties = g_new(Tie, channels_count(channels));
    for (EndId end = 0; end < channels_count(channels); end++)
        ties[end] = (Tie){NO_ID, NO_ID, TIE_ANSWERED};
    g_autofree StintId *latest = g_new(StintId, requests);
    for (RequestId request = 0; request < requests; request++)
        latest[request] = NO_ID;
    g_autoptr(Bitset) answered = bitset_new(requests);
    g_autoptr(Queues) queues = queues_new(stints, objects, answered);
    g_autoptr(Contacts) contacts = contacts_new(stints, channels, objects);
    g_autoptr(Rounds) rounds = rounds_new(stints->tree);
    Attribution state = {.tree = stints->tree,
                         .exchanges = exchanges,
                         .channels = channels,
                         .causes = causes,
                         .objects = objects,
                         .stints = stints,
                         .queues = queues,
                         .contacts = contacts,
                         .rounds = rounds,
                         .workers = workers,
                         .ties = ties,
                         .latest = latest,
                         .answered = answered};
    seams_init(&state.seams, stints);
    foresee_pollers(&state);
    visit_in_time_order(&state);
    seams_clear(&state.seams);
}
