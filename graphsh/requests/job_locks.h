/* A thread may make a lock for one job, and destroy it when the job is over. Whoever writes the
 * job's reply takes that lock next, to say that the reply has gone. So a job's lock tells its
 * request even if the job came through a queue without a lock, and left its reply to another. */
#pragma once

#include "graphsh/requests/evidence.h"

typedef struct {
    /* Its thread's first call on the lock, and the one beyond its last for the request. */
    CallIndex begin, end;
    CallIndex cleared; /* the call beyond the lock's destruction: until then its thread clears up */
    ObjectId lock;
    RequestId request; /* or NO_ID */
    bool is_sure;
} LockedJob;

typedef struct {
    GArray *all;          /* LockedJob, in the order of their calls. They do not overlap. */
    uint32_t *of_request; /* an index of `all`, or NO_ID; NULL if there is no job */
} LockedJobs;

LockedJobs locked_jobs_find(const Evidence *evidence);
void locked_jobs_clear(LockedJobs *jobs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LockedJobs, locked_jobs_clear)

/* The job that a call is part of, or NULL. Takes logarithmic time. */
const LockedJob *locked_jobs_holding(const LockedJobs *jobs, CallIndex at);

/* Likewise, but also for the calls by which its thread clears up after it. */
const LockedJob *locked_jobs_around(const LockedJobs *jobs, CallIndex at);

/* Or NULL. */
static inline const LockedJob *locked_jobs_of_request(const LockedJobs *jobs, RequestId id)
{
    return jobs->of_request && jobs->of_request[id] != NO_ID
               ? &g_array_index(jobs->all, LockedJob, jobs->of_request[id])
               : NULL;
}

/* Adds to the doubts, by request, of each that has no job while a job of no request may be its. */
void locked_jobs_raise_doubts(const LockedJobs *jobs, const Evidence *evidence,
                              RequestDoubts *doubts);
