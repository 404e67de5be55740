/* The processes and threads being traced. */
#pragma once

#include "collector/shim/verifier.h"

/* One process image. */
typedef struct {
    Recording *recording;
    ProcessId id;
    pid_t pid;       /* ours for it; 0 if it is in another namespace and could not be found */
    bool namespaced; /* it knows itself and its threads by other numbers */
    bool replaced;   /* by an exec */
    bool ended;
    bool awaits_shim;       /* a breakpoint met it first, and the shim has yet to announce it */
    uint32_t extra_holders; /* the shim's side and the breakpoints' share it */
    uint32_t thread_count;
    char *program;    /* as it was started, perhaps a link */
    char *executable; /* the file itself */
    AddressSpace *space;
    GArray *ever_shared; /* Extent, ascending: where it or its forks have had shared memory */
    Verifier *verifier;  /* NULL until needed */
    GHashTable *threads; /* the living TracedThread, by handle; not owned */
    GHashTable *by_tid;  /* the same */
    GPtrArray *ringless; /* the TracedThread that were found from outside, and have no ring yet */
} Tracee;

typedef struct {
    Tracee *tracee;
    ThreadId id;
    pid_t tid; /* ours for it, or 0 */
    uint64_t handle;
    uint64_t cpu_ns;
    bool gone;        /* before it was heard of */
    bool finished;    /* its start routine has */
    bool awaits_shim; /* these two as in a Tracee */
    /* These two are kept only where there are breakpoints, which may meet a thread before the shim.
     */
    bool has_start;    /* event */
    uint64_t creating; /* the birth token of the create or fork that it is in, or 0 */
    uint32_t extra_holders;
    char name[16];
} TracedThread;

/* A new image, which waits for the collector. `launcher` made the exec or spawn, or is NO_ID. */
Tracee *tracee_new(Recording *recording, pid_t pid, ProcessOrigin origin, ProcessId launcher);

/* `kin` is its parent or, if that is not known, an earlier ancestor. `pid` as in a Tracee. */
Tracee *tracee_fork(const Tracee *kin, bool is_parent, pid_t pid, const ThreadNote *first,
                    uint64_t time_ns);

/* For a trace that begins while it runs. Its threads follow. */
void tracee_restate(Tracee *tracee);
void traced_thread_restate(TracedThread *thread);

/* Each hold takes a tracee_free() of its own. */
Tracee *tracee_hold(Tracee *tracee);

/* Whatever image had this pid is known to be gone. */
void tracee_retire(Recording *recording, pid_t pid);

bool tracee_is_alive(const Tracee *tracee);

/* Records that it has exited, or executed another program. */
void tracee_end(Tracee *tracee);

/* Its threads go first. */
void tracee_free(Tracee *tracee);

TracedThread *traced_thread_new(Tracee *tracee, const ThreadNote *note, uint64_t time_ns);

/* A thread that was found from outside. It is the same one if its shim speaks, before or after. */
TracedThread *traced_thread_found(Tracee *tracee, pid_t tid, uint64_t handle);

/* Ends those of them that have died without a word. */
void tracee_reap_found_threads(Tracee *tracee);

/* For a thread that is held at a breakpoint: the one that the shim has announced, or else will.
 * It takes a traced_thread_free() of its own. */
TracedThread *traced_thread_hold(Tracee *tracee, pid_t tid, uint64_t handle, uint64_t birth,
                                 uint64_t time_ns);

void traced_thread_add_events(TracedThread *thread, const TraceEvent *events, size_t count);

bool traced_thread_is_alive(const TracedThread *thread);

/* From the shim; it may speak of any thread of its process. */
void traced_thread_update(Tracee *tracee, const ThreadStateNote *note, uint64_t time_ns);

/* Reads its name and CPU time from /proc, for a thread that may never report them. */
void traced_thread_sample(TracedThread *thread);

/* Takes the last reading of the main thread of Heddle's own child, which must be a zombie. */
void traced_thread_sample_dead_child(Recording *recording);

/* `end_ns` is 0 if it outlives the recording. */
void traced_thread_free(TracedThread *thread, uint64_t end_ns);
