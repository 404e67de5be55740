#include "graphsh/requests/loops.h"

#include "graphsh/requests/idle_waits.h"
#include "graphsh/requests/work_queues.h"

/* Threads answer their own work from a stack if they had read so many of its requests themselves,
 * and one in so many. */
enum { LEAST_OWN = 8, REPLIES_PER_OWN = 8 };

/* One thread, at the call reached. */
typedef struct {
    const Evidence *evidence;
    Loops *loops;
    CallIndex since; /* the first call after its last transfer or wait for work */
    /* The stack and exchange of its last output, if it has had no input since; else NO_ID. */
    StackNumber output;
    ExchangeId output_for;
    uint32_t unserved; /* the messages read since its last output or wait for work */
    bool was_idle;     /* it has made no transfer since it waited for work */
    bool has_input;    /* it has read or taken something since then, and has not answered it */
    bool is_mid_work;  /* it may be at work whose read came before the recording began */
} LoopLearner;

static void mark_since(LoopLearner *learner, CallIndex at, StackTraits trait)
{
    uint8_t *traits = learner->loops->traits;
    const ThreadCall *calls = learner->evidence->calls->all;
    for (CallIndex other = learner->since; other < at; other++)
        traits[calls[other].stack] |= (uint8_t)trait;
}

static void note_idle(LoopLearner *learner, CallIndex at, bool has_input)
{
    if (!learner->was_idle)
        mark_since(learner, at, STACK_TRAILING);
    learner->since = at + 1;
    learner->is_mid_work = thread_calls_get(learner->evidence->calls, at).flags & CALL_FOUND;
    learner->was_idle = true;
    learner->has_input = has_input;
    learner->unserved = 0;
    learner->output = NO_ID;
}

static void note_transfer(LoopLearner *learner, CallIndex at)
{
    if (learner->was_idle && !learner->is_mid_work)
        mark_since(learner, at, STACK_LEADING);
    learner->since = at + 1;
    learner->was_idle = false;
}

/* `exchange` is NO_ID for a hand-off. More of the last output's exchange needs no new input. */
static void note_output(LoopLearner *learner, CallIndex at, ExchangeId exchange)
{
    const StackNumber stack = learner->evidence->calls->all[at].stack;
    const bool goes_on =
        exchange != NO_ID && learner->output != NO_ID && exchange == learner->output_for;
    if (!goes_on && (!learner->has_input || learner->unserved > 1 || learner->output == stack)) {
        learner->loops->traits[stack] |= STACK_DEFERRED;
        learner->has_input = false;
    }
    learner->unserved = 0;
    learner->output = stack;
    learner->output_for = exchange;
}

static void note_read(LoopLearner *learner, CallIndex at)
{
    const Evidence *evidence = learner->evidence;
    const InvocationId id = evidence->calls->all[at].id;
    uint32_t count;
    const Exchange *exchange = exchanges_get(
        evidence->exchanges, exchanges_shares(evidence->exchanges, id, &count)[0].exchange);
    note_transfer(learner, at);
    learner->has_input = true;
    learner->output = NO_ID;
    learner->unserved += exchange->call.last == id || exchange->reply.last == id;
}

static void note_write(LoopLearner *learner, CallIndex at)
{
    const Evidence *evidence = learner->evidence;
    const InvocationId id = evidence->calls->all[at].id;
    uint32_t count;
    const ExchangeId exchange = exchanges_shares(evidence->exchanges, id, &count)[0].exchange;
    note_transfer(learner, at);
    note_output(learner, at, exchange);
    if (exchanges_get(evidence->exchanges, exchange)->reply.last == id)
        learner->has_input = false;
}

/* Whoever ends a wait may be giving work, but a poll only says where to look for some. Of a wait
 * that an attach found, the trace shows neither who ended it nor its mutex. */
static bool gives_work(const Evidence *evidence, CallIndex wait)
{
    const TreeCall call = thread_calls_get(evidence->calls, wait);
    return (call.flags & CALL_FOUND && call.role != ROLE_POLL) ||
           causes_find(evidence->causes, evidence->calls->all[wait].id).cause != NO_ID;
}

static void note_call(LoopLearner *learner, CallIndex at)
{
    const ThreadCalls *calls = learner->evidence->calls;
    const StackTraits traits = learner->loops->traits[calls->all[at].stack];
    switch (calls->actions[at]) {
    case ACTION_WAIT:
        if (traits & STACK_IDLE)
            note_idle(learner, at,
                      gives_work(learner->evidence, at) ||
                          objects_mutex_of(learner->evidence->objects, calls->all[at].id) != NO_ID);
        break;
    case ACTION_LOCK:
        if (traits & STACK_TAKES)
            note_idle(learner, at, true);
        else if (traits & STACK_ADDS)
            note_output(learner, at, NO_ID);
        break;
    case ACTION_HAND_OFF_READ:
        if (learner->was_idle)
            learner->loops->traits[calls->all[at].stack] |= STACK_IDLE;
        if (learner->was_idle || traits & STACK_IDLE)
            note_idle(learner, at, true);
        break;
    case ACTION_READ:
        note_read(learner, at);
        break;
    case ACTION_SIGNAL:
    case ACTION_EVENTFD_WRITE:
        learner->unserved = 0;
        break;
    case ACTION_WRITE:
        note_write(learner, at);
        break;
    case ACTION_PIPE_WRITE:
    case ACTION_START:
    case ACTION_CONNECT:
        note_output(learner, at, NO_ID);
        break;
    case ACTION_WATCHED:
        if (!learner->has_input)
            learner->loops->traits[calls->all[at].stack] |= STACK_DEFERRED;
        learner->has_input = true;
        break;
    default:
        break;
    }
}

/* Passes over the lock calls that neither take from a queue nor add to one. */
static CallIndex skip_plain_locks(const Loops *loops, const ThreadCalls *calls, CallIndex at,
                                  CallIndex end)
{
    while (at < end && thread_calls_is_lock_call(calls, at) &&
           !loops_has(loops, calls, at, STACK_TAKES | STACK_ADDS))
        at++;
    return at;
}

/* A stack's replies. */
typedef struct {
    uint32_t count, own; /* all, and those whose requests the same thread had read */
    bool has_batch;
} ReplyCounts;

static void learn_answers(Loops *loops, const Evidence *evidence)
{
    const ThreadCalls *calls = evidence->calls;
    g_autofree ReplyCounts *replies = g_new0(ReplyCounts, calls->stacks);
    g_autofree CallIndex *recent = g_new0(CallIndex, calls->threads);
    g_autoptr(GArray) moved = ARRAY_OF(ExchangeId);
    for (RequestId id = 0; id < evidence->request_count; id++) {
        const Request *request = &evidence->requests[id];
        if (request->one_way)
            continue;
        const TreeThreadId writer = tree_thread_of(calls->tree, request->last_write);
        const CallIndex write = thread_calls_find_near(calls, request->last_write, &recent[writer]);
        ReplyCounts *counts = &replies[calls->all[write].stack];
        evidence_list_moved(evidence, request->last_write, moved);
        counts->count++;
        counts->own += tree_thread_of(calls->tree, request->first_read) == writer;
        counts->has_batch |= moved->len > 1;
    }
    for (StackNumber stack = 0; stack < calls->stacks; stack++) {
        const ReplyCounts counts = replies[stack];
        if (!counts.has_batch && counts.own >= MAX(LEAST_OWN, counts.count / REPLIES_PER_OWN))
            loops->traits[stack] |= STACK_ANSWERS;
    }
}

static bool was_attached_to(const CallTree *tree, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(tree, id);
    return thread->trace &&
           trace_process(thread->trace, trace_thread(thread->trace, thread->trace_thread)->process)
                   ->origin == ORIGIN_ATTACH;
}

Loops loops_learn(const Evidence *evidence)
{
    const ThreadCalls *calls = evidence->calls;
    Loops loops = {.traits = g_new0(uint8_t, calls->stacks),
                   .queues = g_new0(uint8_t, objects_count(evidence->objects)),
                   .directed = bitset_new(objects_count(evidence->objects)),
                   .guards = bitset_new(objects_count(evidence->objects)),
                   .unjudged = bitset_new(calls->stacks)};
    idle_waits_learn(&loops, evidence);
    work_queues_learn(&loops, evidence);
    learn_answers(&loops, evidence);
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        LoopLearner learner = {.evidence = evidence,
                               .loops = &loops,
                               .since = calls->first[thread],
                               .output = NO_ID,
                               .was_idle = true,
                               .has_input = true,
                               .is_mid_work = was_attached_to(calls->tree, thread)};
        const CallIndex end = calls->first[thread + 1];
        for (CallIndex at = calls->first[thread];
             (at = skip_plain_locks(&loops, calls, at, end)) < end; at++)
            note_call(&learner, at);
    }
    return loops;
}

void loops_clear(Loops *loops)
{
    g_free(loops->traits);
    g_free(loops->queues);
    g_free(loops->directed);
    g_free(loops->guards);
    g_free(loops->unjudged);
}
