/* heddle's view of the processes and threads that the keeper traces. Each enters the trace when it
 * is first needed, as the one that the shim has announced or will. Call all of this with the
 * recording's lock held, and the rings drained. */
#pragma once

#include "collector/breakpoints/covered_bytes.h"
#include "collector/breakpoints/keeper/protocol.h"
#include "collector/capture/boundaries.h"
#include "collector/capture/task_table.h"
#include "preload/decode.h"

typedef struct {
    Recording *recording;
    TaskTable *tasks;
    pid_t pid;
    int memory;
    bool shimless;    /* so its boundaries are breakpoints too */
    bool on_musl;     /* else on glibc */
    bool replaced;    /* by an exec */
    Tracee *tracee;   /* NULL until needed */
    Tracee *ancestor; /* the nearest that it was forked from and that is in the trace, or NULL */
    uint64_t loader_list, errno_location; /* addresses, or 0 */
    GHashTable *places;                   /* what stack.c knows of return addresses */
    GHashTable *descriptors;              /* what descriptors.c knows */
    GArray *private_locks;                /* Extent: the loader's and the like; may be NULL */
    CoveredBytes *covered;
    uint32_t thread_count;
} WatchedProcess;

/* A boundary call that has yet to return. */
typedef struct {
    const BoundaryRow *row;
    uint64_t return_pc, return_sp;
    uint64_t arguments[ARGUMENT_REGISTERS];
    CallEntry decoded;
    TraceEvent entry;
    uint32_t peer_room; /* the bytes that a receive has for its peer's address */
} OpenCall;

enum { STALLS_PER_RECORD = 64 };

typedef struct {
    WatchedProcess *process;
    pid_t tid;
    uint64_t birth;
    uint64_t handle;      /* as it was born, or 0 */
    TracedThread *traced; /* NULL until needed */
    GArray *open;         /* OpenCall, outermost first */
    uint64_t event_count;
    TraceStall stalls[STALLS_PER_RECORD]; /* not yet written */
    uint32_t stall_count;
} WatchedThread;

/* These two take over `memory`, which is -1 if the keeper sent none. `parent` may be NULL. */
WatchedThread *watched_born(TaskTable *tasks, const Report *report, const WatchedThread *parent,
                            bool parent_is_held, int memory);
/* After an exec, or for a process that was already running. `former` is left to the caller. NULL
 * for an image that the shim will enter, and give probes to. */
WatchedThread *watched_image(WatchedThread *former, const Report *report, int memory);

/* Its process goes with its last thread. */
void watched_end(WatchedThread *thread, bool died);

Tracee *watched_tracee(WatchedProcess *process);
ThreadId watched_thread_id(WatchedThread *thread, uint64_t handle);
void watched_add_event(WatchedThread *thread, uint64_t handle, TraceEvent event);
/* Times are by CLOCK_MONOTONIC. What precedes the trace, or the thread's entry in it, is left out.
 */
void watched_add_stall(WatchedThread *thread, uint64_t start_ns, uint64_t end_ns);

bool watched_read(const WatchedProcess *process, uint64_t address, void *bytes, size_t size);
