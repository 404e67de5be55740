#include "graphsh/requests/job_locks.h"

#include "common/order.h"

/* A process has such jobs if one of its requests in so many is paired with one. */
enum { REQUESTS_PER_JOB = 4 };
/* A writer is known to take the locks in the order of its replies once it has been seen to take so
 * many after another, of which at most one in so many then began out of their requests' order. */
enum { LEAST_NEIGHBOURS = 16, NEIGHBOURS_PER_OVERTAKING = 4 };

/* The counts are of the locks that were first taken from a stack. */
typedef struct {
    uint32_t locks, destroyed, paired; /* `destroyed` by the thread that first took them */
    bool overlaps;                     /* a thread had two at once */
    bool awaits_reply; /* it is that of a wait in which a job's thread was as the reply left */
} StackTally;

typedef struct {
    uint32_t paired, neighbours, overtakings;
    bool has_misfit; /* the order would have given a job to a request that was still unread */
} ProcessTally;

/* A write that ends replies. */
typedef struct {
    InvocationId id;
    CallIndex at;
} ReplyWrite;

typedef struct {
    const Evidence *evidence;
    const ThreadCalls *calls;
    GArray *jobs;
    StackTally *stacks;
    ProcessTally *processes;
    uint32_t *job_of;       /* by lock: its job until a writer has taken it; else NO_ID */
    GArray *replies, *told; /* of the write in hand: RequestId, and indexes of `jobs` */
} JobFinder;

static LockedJob *job_at(const GArray *jobs, uint32_t index)
{
    return &g_array_index(jobs, LockedJob, index);
}

static InvocationId first_call(const ThreadCalls *calls, const LockedJob *job)
{
    return calls->all[job->begin].id;
}

static StackTally *stack_of(const JobFinder *finder, const LockedJob *job)
{
    return &finder->stacks[finder->calls->all[job->begin].stack];
}

static uint32_t count_requests(const Evidence *evidence, ProcessNumber process)
{
    return evidence->first_span[process + 1] - evidence->first_span[process];
}

/* The call beyond the one by which a lock's first user destroyed it, or NO_ID. */
static CallIndex find_destruction(const Evidence *evidence, ObjectId lock)
{
    const ThreadCalls *calls = evidence->calls;
    const uint64_t end_ns = objects_end_ns(evidence->objects, lock);
    if (end_ns == UINT64_MAX)
        return NO_ID;
    const TreeThreadId thread =
        tree_thread_of(calls->tree, objects_get(evidence->objects, lock)->first);
    const CallIndex beyond = calls->first[thread + 1];
    for (CallIndex at =
             BISECT(i, calls->first[thread], beyond, thread_calls_get(calls, i).end_ns < end_ns);
         at < beyond && thread_calls_get(calls, at).start_ns <= end_ns; at++)
        if (tree_role_of(calls->tree, calls->all[at].id) == ROLE_LOCK_DESTROY &&
            objects_of(evidence->objects, calls->all[at].id) == lock)
            return at + 1;
    return NO_ID;
}

static int compare_jobs(const void *left, const void *right)
{
    return COMPARE(((const LockedJob *)left)->begin, ((const LockedJob *)right)->begin);
}

/* Lists the locks that one thread both began and destroyed. */
static void list_locks(JobFinder *finder)
{
    const Evidence *evidence = finder->evidence;
    for (ObjectId id = 0; id < objects_count(evidence->objects); id++) {
        const Object *object = objects_get(evidence->objects, id);
        if (object->kind != OBJECT_LOCK || tree_call_of(evidence->tree, object->first) == NO_ID)
            continue;
        const CallIndex end = find_destruction(evidence, id);
        const LockedJob job = {
            thread_calls_find(finder->calls, object->first), end, end, id, NO_ID, false};
        stack_of(finder, &job)->locks++;
        stack_of(finder, &job)->destroyed += job.end != NO_ID;
        if (job.end != NO_ID)
            g_array_append_val(finder->jobs, job);
    }
    g_array_sort(finder->jobs, compare_jobs);
}

/* Keeps the outermost, of those from stacks whose locks mostly end so. */
static void choose_locks(JobFinder *finder)
{
    guint kept = 0;
    FOR_EACH(LockedJob, job, finder->jobs) {
        StackTally *stack = stack_of(finder, job);
        const LockedJob *outer = kept ? job_at(finder->jobs, kept - 1) : NULL;
        if (outer && job->begin < outer->end) {
            stack->overlaps |= stack == stack_of(finder, outer);
        } else if (2 * stack->destroyed > stack->locks) {
            finder->job_of[job->lock] = kept;
            *job_at(finder->jobs, kept++) = *job;
        }
    }
    g_array_set_size(finder->jobs, kept);
}

/* The requests whose replies a write ends, in the order of its bytes. */
static void list_replies(JobFinder *finder, InvocationId write)
{
    const Evidence *evidence = finder->evidence;
    uint32_t count;
    const ExchangeShare *shares = exchanges_shares(evidence->exchanges, write, &count);
    g_array_set_size(finder->replies, 0);
    for (uint32_t i = 0; i < count; i++) {
        const RequestId id = evidence->request_of[shares[i].exchange];
        if (id != NO_ID && shares[i].is_reply && evidence->requests[id].last_write == write &&
            (i == 0 || shares[i - 1].exchange != shares[i].exchange))
            g_array_append_val(finder->replies, id);
    }
}

/* The jobs whose locks the writer takes before it turns to anything else. */
static void list_told(JobFinder *finder, const ReplyWrite *write)
{
    const ThreadCalls *calls = finder->calls;
    const CallIndex beyond = calls->first[tree_thread_of(calls->tree, write->id) + 1];
    g_array_set_size(finder->told, 0);
    for (CallIndex at = write->at + 1; at < beyond; at++) {
        const CallAction action = calls->actions[at];
        if (action == ACTION_WAIT || action == ACTION_READ || action == ACTION_WRITE)
            break;
        uint32_t *job =
            action == ACTION_LOCK
                ? &finder->job_of[objects_of_non_wait(finder->evidence->objects, calls->all[at].id)]
                : NULL;
        if (job && *job != NO_ID && first_call(calls, job_at(finder->jobs, *job)) < write->id) {
            g_array_append_val(finder->told, *job);
            *job = NO_ID;
        }
    }
}

/* A thread that answers other requests meanwhile has more than one job in hand. */
static bool answers_others(const ThreadCalls *calls, const Evidence *evidence, const LockedJob *job,
                           InvocationId write)
{
    for (CallIndex at = job->begin; at < job->end && calls->all[at].id < write; at++) {
        uint32_t count = 0;
        const ExchangeShare *shares =
            calls->actions[at] == ACTION_WRITE
                ? exchanges_shares(evidence->exchanges, calls->all[at].id, &count)
                : NULL;
        for (uint32_t i = 0; i < count; i++)
            if (shares[i].is_reply && evidence->request_of[shares[i].exchange] != job->request)
                return true;
    }
    return false;
}

static void end_at_write(JobFinder *finder, LockedJob *job, InvocationId write)
{
    const ThreadCalls *calls = finder->calls;
    job->end = BISECT(at, job->begin, job->end, calls->all[at].id <= write);
    if (calls->actions[job->end - 1] == ACTION_WAIT &&
        thread_calls_get(calls, job->end - 1).end_ns > tree_start_ns(calls->tree, write))
        finder->stacks[calls->all[job->end - 1].stack].awaits_reply = true;
}

static void pair(JobFinder *finder, InvocationId write)
{
    const Evidence *evidence = finder->evidence;
    const RequestId *replies = (const RequestId *)finder->replies->data;
    const uint32_t *told = (const uint32_t *)finder->told->data, count = finder->told->len;
    ProcessTally *process = &finder->processes[evidence_process_of(evidence, write)];
    if (count != finder->replies->len)
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (first_call(finder->calls, job_at(finder->jobs, told[i])) <
            evidence->requests[replies[i]].first_read) {
            process->has_misfit |= count > 1;
            return;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        LockedJob *job = job_at(finder->jobs, told[i]);
        job->request = replies[i];
        job->is_sure = count == 1;
        if (answers_others(finder->calls, evidence, job, write)) {
            job->request = NO_ID;
            continue;
        }
        end_at_write(finder, job, write);
        stack_of(finder, job)->paired++;
        process->paired++;
        if (i == 0)
            continue;
        const InvocationId other = first_call(finder->calls, job_at(finder->jobs, told[i - 1]));
        process->neighbours++;
        process->overtakings +=
            (other < first_call(finder->calls, job)) != (replies[i - 1] < replies[i]);
    }
}

static int compare_writes(const void *left, const void *right)
{
    return COMPARE(((const ReplyWrite *)left)->id, ((const ReplyWrite *)right)->id);
}

static void pair_all(JobFinder *finder)
{
    const Evidence *evidence = finder->evidence;
    g_autoptr(GArray) writes = ARRAY_OF(ReplyWrite);
    for (RequestId id = 0; id < evidence->request_count; id++) {
        const InvocationId write = evidence->requests[id].last_write;
        if (!evidence->requests[id].one_way && evidence->requests[id].root == NO_ID)
            g_array_append_vals(writes,
                                &(ReplyWrite){write, thread_calls_find(finder->calls, write)}, 1);
    }
    g_array_sort(writes, compare_writes);
    InvocationId last = NO_ID;
    FOR_EACH(ReplyWrite, write, writes) {
        if (write->id == last)
            continue;
        last = write->id;
        list_replies(finder, write->id);
        list_told(finder, write);
        pair(finder, write->id);
    }
}

static bool keeps_order(const ProcessTally *process)
{
    return !process->has_misfit && process->neighbours >= LEAST_NEIGHBOURS &&
           process->overtakings <= process->neighbours / NEIGHBOURS_PER_OVERTAKING;
}

/* A thread may be woken in vain as it waits for its reply to leave. Its job ended at the first. */
static CallIndex find_wait_for_reply(const JobFinder *finder, const LockedJob *job)
{
    CallIndex at = job->begin + 1;
    while (at < job->end && !finder->stacks[finder->calls->all[at].stack].awaits_reply)
        at++;
    return at;
}

/* Keeps the jobs that the whole trace bears out. */
static void settle(JobFinder *finder, uint32_t *of_request)
{
    const Evidence *evidence = finder->evidence;
    guint kept = 0;
    FOR_EACH(LockedJob, job, finder->jobs) {
        const StackTally *stack = stack_of(finder, job);
        const ProcessNumber number = evidence_process_of(evidence, first_call(finder->calls, job));
        const ProcessTally *process = &finder->processes[number];
        if (stack->overlaps || 2 * stack->paired <= stack->locks ||
            process->paired < count_requests(evidence, number) / REQUESTS_PER_JOB)
            continue;
        LockedJob settled = *job;
        if (job->request != NO_ID) {
            settled.end = find_wait_for_reply(finder, job);
            settled.is_sure |= keeps_order(process);
            of_request[job->request] = kept;
        }
        *job_at(finder->jobs, kept++) = settled;
    }
    g_array_set_size(finder->jobs, kept);
}

LockedJobs locked_jobs_find(const Evidence *evidence)
{
    LockedJobs jobs = {ARRAY_OF(LockedJob), NULL};
    g_autofree StackTally *stacks = g_new0(StackTally, evidence->calls->stacks);
    g_autofree ProcessTally *processes = g_new0(ProcessTally, evidence->processes);
    g_autofree uint32_t *job_of = no_ids_new(objects_count(evidence->objects));
    g_autoptr(GArray) replies = ARRAY_OF(RequestId);
    g_autoptr(GArray) told = ARRAY_OF(uint32_t);
    JobFinder finder = {evidence,  evidence->calls, jobs.all, stacks,
                        processes, job_of,          replies,  told};
    list_locks(&finder);
    choose_locks(&finder);
    uint32_t fewest = UINT32_MAX;
    for (ProcessNumber process = 0; process < evidence->processes; process++)
        fewest = MIN(fewest, count_requests(evidence, process) ?: UINT32_MAX);
    if (jobs.all->len == 0 || jobs.all->len < fewest / REQUESTS_PER_JOB) {
        g_array_set_size(jobs.all, 0);
        return jobs;
    }
    pair_all(&finder);
    jobs.of_request = no_ids_new(evidence->request_count);
    settle(&finder, jobs.of_request);
    return jobs;
}

void locked_jobs_clear(LockedJobs *jobs)
{
    g_array_unref(jobs->all);
    g_free(jobs->of_request);
}

const LockedJob *locked_jobs_around(const LockedJobs *jobs, CallIndex at)
{
    const uint32_t next = BISECT(i, 0, jobs->all->len, job_at(jobs->all, i)->cleared <= at);
    return next < jobs->all->len && job_at(jobs->all, next)->begin <= at ? job_at(jobs->all, next)
                                                                         : NULL;
}

const LockedJob *locked_jobs_holding(const LockedJobs *jobs, CallIndex at)
{
    const LockedJob *job = locked_jobs_around(jobs, at);
    return job && at < job->end ? job : NULL;
}

static uint64_t place_of(const Evidence *evidence, InvocationId id)
{
    return (uint64_t)evidence_process_of(evidence, id) << 32 | id;
}

void locked_jobs_raise_doubts(const LockedJobs *jobs, const Evidence *evidence,
                              RequestDoubts *doubts)
{
    g_autoptr(GArray) unpaired = ARRAY_OF(uint64_t);
    FOR_EACH(LockedJob, job, jobs->all) {
        const uint64_t place = place_of(evidence, first_call(evidence->calls, job));
        if (job->request == NO_ID)
            g_array_append_val(unpaired, place);
    }
    g_array_sort(unpaired, compare_uint64);
    const uint64_t *places = (const uint64_t *)unpaired->data;
    for (RequestId id = 0; unpaired->len > 0 && id < evidence->request_count; id++) {
        const Request *request = &evidence->requests[id];
        const uint64_t read = place_of(evidence, request->first_read);
        const uint32_t next = BISECT(i, 0, unpaired->len, places[i] < read);
        if (!locked_jobs_of_request(jobs, id) && next < unpaired->len &&
            places[next] < place_of(evidence, request->last_write))
            doubts[id] |= request_doubt_bit(REQUEST_DOUBT_JOB);
    }
}
