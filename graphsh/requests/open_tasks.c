#include "graphsh/requests/open_tasks.h"

#include "common/id_table.h"
#include "graphsh/model/context_pointers.h"

/* A thread that serves its own requests may leave the end of a long reply to another. */
enum { OWN_REQUESTS_PER_FOREIGN = 16 };

typedef struct {
    uint32_t own, foreign; /* requests that it both read and answered, and only one of those */
    uint32_t open;
    RequestId combined; /* the exclusive or of the open ones */
} ThreadRequests;

struct OpenTasks {
    const Evidence *evidence;
    const LockedJobs *jobs;
    ThreadRequests *threads;
    GHashTable *coroutines; /* by process and stack: the request that it read last */
};

/* The read from which on a task has the request. A goroutine of net/http's may be given the first
 * byte by another, which was only watching for the connection to close. */
static InvocationId opening_read(const Evidence *evidence, const Request *request)
{
    const CallTree *tree = evidence->tree;
    const TreeThreadId reader = tree_thread_of(tree, request->first_read);
    return request->exchange != NO_ID && thread_is_goroutine(tree_thread(tree, reader)) &&
                   reader != tree_thread_of(tree, request->last_write)
               ? exchanges_get(evidence->exchanges, request->exchange)->call.last
               : request->first_read;
}

OpenTasks *open_tasks_new(const Evidence *evidence, const LockedJobs *jobs)
{
    OpenTasks *tasks = g_new(OpenTasks, 1);
    *tasks = (OpenTasks){evidence, jobs, g_new0(ThreadRequests, evidence->calls->threads),
                         id_table_new()};
    for (RequestId id = 0; id < evidence->request_count; id++) {
        const Request *request = &evidence->requests[id];
        const TreeThreadId reader = tree_thread_of(evidence->tree, opening_read(evidence, request)),
                           writer = tree_thread_of(evidence->tree, request->last_write);
        const bool is_own = reader == writer && !request->one_way;
        tasks->threads[reader].own += is_own;
        tasks->threads[reader].foreign += !is_own;
        tasks->threads[writer].foreign += reader != writer;
    }
    return tasks;
}

void open_tasks_free(OpenTasks *tasks)
{
    g_free(tasks->threads);
    g_hash_table_unref(tasks->coroutines);
    g_free(tasks);
}

static void note_coroutine(OpenTasks *tasks, RequestId id, bool is_alone)
{
    const Evidence *evidence = tasks->evidence;
    const Request *request = &evidence->requests[id];
    const ContextPointerId coroutine = tree_coroutine_of(evidence->tree, request->first_read);
    if (coroutine == 0)
        return;
    const ProcessNumber process = evidence_process_of(evidence, request->first_read);
    const RequestId before = id_table_get(tasks->coroutines, process, coroutine);
    const bool is_sole = is_alone &&
                         coroutine == tree_coroutine_of(evidence->tree, request->last_write) &&
                         (before == NO_ID || evidence->requests[before].end_ns <= request->read_ns);
    id_table_set(tasks->coroutines, process, coroutine, is_sole ? id : NO_ID);
}

void open_tasks_note(OpenTasks *tasks, InvocationId transfer, ExchangeId exchange, bool is_alone)
{
    const Evidence *evidence = tasks->evidence;
    const RequestId id = evidence->request_of[exchange];
    const Request *request = id == NO_ID ? NULL : &evidence->requests[id];
    if (!request || request->one_way || request->exchange != exchange)
        return;
    const InvocationId opening = opening_read(evidence, request);
    if (transfer != opening && transfer != request->last_write)
        return;
    if (transfer == opening)
        note_coroutine(tasks, id, is_alone);
    const TreeThreadId reader = tree_thread_of(evidence->tree, opening);
    if (reader == tree_thread_of(evidence->tree, request->last_write)) {
        tasks->threads[reader].open += transfer == opening ? 1 : UINT32_MAX;
        tasks->threads[reader].combined ^= id;
    }
}

RequestId open_tasks_sole(const OpenTasks *tasks, CallIndex at)
{
    const Evidence *evidence = tasks->evidence;
    const RequestId around = evidence_request_around(evidence, at);
    if (around != NO_ID)
        return around;
    const LockedJob *job = locked_jobs_holding(tasks->jobs, at);
    if (job)
        return job->request;
    const InvocationId id = evidence->calls->all[at].id;
    const ContextPointerId coroutine = tree_coroutine_of(evidence->tree, id);
    const RequestId read =
        coroutine ? id_table_get(tasks->coroutines, evidence_process_of(evidence, id), coroutine)
                  : NO_ID;
    if (read != NO_ID && request_is_open_at(&evidence->requests[read], id))
        return read;
    const ThreadRequests *thread = &tasks->threads[tree_thread_of(evidence->tree, id)];
    return thread->open == 1 && thread->combined < evidence->request_count &&
                   thread->foreign <= thread->own / OWN_REQUESTS_PER_FOREIGN
               ? thread->combined
               : NO_ID;
}
