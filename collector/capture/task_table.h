/* The living processes and threads, and their ids in the trace. Whichever source meets a task first
 * adds it, and the others are given the same entry. Each source frees what it was given. */
#pragma once

#include "collector/capture/launches.h"
#include "collector/capture/object_namer.h"
#include "collector/capture/socket_calls.h"

typedef struct TaskTable {
    Recording *recording;
    Code *code;
    ObjectNamer *objects;
    Launches *launches;
    GHashTable *by_pid;   /* the latest Tracee of each living process */
    GHashTable *programs; /* by executable: what it was last started as */
    GHashTable *threads;  /* every TracedThread */
    bool has_breakpoints;
    struct {
        pid_t pid;       /* of the process that Heddle started, or 0 */
        ThreadId thread; /* the main one of its latest image, or NO_ID */
    } child;
} TaskTable;

typedef struct {
    Tracee *tracee;
    ThreadId id;
    pid_t tid; /* in our namespace, or 0 */
    uint64_t handle;
    uint64_t cpu_ns;
    bool gone;        /* it had exited before it was announced */
    bool finished;    /* its start routine has returned */
    bool awaits_shim; /* these two as in a Tracee */
    /* These two are kept only while there are breakpoints. */
    bool has_start;    /* its start event is in the trace */
    uint64_t creating; /* the birth token of the create or fork that it is in, or 0 */
    uint32_t extra_holders;
    char name[16];
    SocketCalls socket_calls;
} TracedThread;

TaskTable *task_table_new(Recording *recording, Code *code, ObjectNamer *objects);
void task_table_free(TaskTable *tasks);
/* These two return NULL for a task that no source has met. */
Tracee *task_table_find(const TaskTable *tasks, pid_t pid);
TracedThread *task_table_find_thread(const TaskTable *tasks, pid_t pid, pid_t tid);
/* Reads each process's shared mappings, after a time in which its calls were not watched. */
void task_table_read_mappings(TaskTable *tasks, uint64_t time_ns);
/* Call a few times a second. Each call looks at a few processes. */
void task_table_look_for_io_uring(TaskTable *tasks, uint64_t now_ns);
/* Frames what is left of the sockets' bytes, for a trace that is about to end. */
void task_table_end_framing(TaskTable *tasks);
/* Marks the image that had this pid as gone. */
void task_table_retire(TaskTable *tasks, pid_t pid);
/* Takes the last CPU time of the main thread of Heddle's own child, which must be a zombie. */
void task_table_read_dead_child(TaskTable *tasks);

/* A new image, which waits for the collector. `launcher` made the exec or spawn, or is NO_ID. */
Tracee *tracee_new(TaskTable *tasks, pid_t pid, ProcessOrigin origin, ProcessId launcher);
/* The same for an image that has been running since the start that it is given. It has a `program`
 * only if it is gone already, so that /proc can say nothing of it. */
Tracee *tracee_new_as(TaskTable *tasks, TraceProcess process);
/* `from` is its parent or, if that is not known, an earlier ancestor. `pid` as in a Tracee. */
Tracee *tracee_fork(const Tracee *from, bool is_parent, pid_t pid, const ThreadNote *first,
                    uint64_t time_ns);
/* For a process seen from outside: the one that the shim has announced, or else will. `ancestor`
 * may be NULL. */
Tracee *tracee_meet(TaskTable *tasks, pid_t pid, const Tracee *ancestor);
/* The same for an image that has just replaced another. */
Tracee *tracee_meet_exec(TaskTable *tasks, pid_t pid, const Tracee *ancestor, uint64_t birth);
Tracee *tracee_hold(Tracee *tracee);
/* For a trace that begins while they run. A process comes before its threads. */
void tracee_restate(Tracee *tracee);
void traced_thread_restate(TracedThread *thread);
/* The context pointers of the very next call that reaches the writer, as in a RawContext. */
void tracee_add_context(Tracee *tracee, uint64_t coroutine, const uint64_t *addresses,
                        uint32_t count);
/* Records that it has exited, or executed another program. */
void tracee_end(Tracee *tracee);
void tracee_end_at(Tracee *tracee, uint64_t time_ns);
/* Free its threads first. */
void tracee_free(Tracee *tracee);

TracedThread *traced_thread_new(Tracee *tracee, const ThreadNote *note, uint64_t time_ns);

/* A thread that was found from outside. The table owns it until its shim announces it. */
TracedThread *traced_thread_found(Tracee *tracee, pid_t tid, uint64_t handle);

/* It has no tid, and no other source can find it. `address` is that of its runtime.g. */
TracedThread *traced_thread_new_goroutine(Tracee *tracee, uint64_t address, uint64_t birth,
                                          uint64_t time_ns);

/* Ends those found threads that have died unannounced. */
void tracee_reap_found_threads(Tracee *tracee);

/* For a thread that is held at a breakpoint: the one that the shim has announced, or else will. */
TracedThread *traced_thread_hold(Tracee *tracee, pid_t tid, uint64_t handle, uint64_t birth,
                                 uint64_t time_ns);

void traced_thread_add_events(TracedThread *thread, const TraceEvent *events, size_t count);

/* The steps of that, for a caller that must know of the thread's open calls before it has a whole
 * batch. A first event that repeats the thread's start is left out. `next_call` is the number that
 * the first call among the events will have in the trace. */
bool traced_thread_repeats_start(const TracedThread *thread, const TraceEvent *event);
void traced_thread_follow_events(TracedThread *thread, CallId next_call, const TraceEvent *events,
                                 size_t count);
void traced_thread_write_events(TracedThread *thread, const TraceEvent *events, size_t count);

/* Records that some of its events were dropped. */
void traced_thread_add_gap(TracedThread *thread, uint64_t start_ns, uint64_t end_ns, uint64_t lost);

bool traced_thread_is_alive(const TracedThread *thread);

/* From the shim; it may describe any thread of its process. */
void traced_thread_update(Tracee *tracee, const ThreadStateNote *note, uint64_t time_ns);

/* For one whose end the kernel has reported. `has_exited` is as `exited` in a TraceThreadState. */
void traced_thread_finish(TracedThread *thread, const char *name, uint64_t cpu_ns, bool has_exited,
                          uint64_t time_ns);

/* Reads its name and CPU time from /proc, for a thread that may never report them. */
void traced_thread_sample(TracedThread *thread);

/* `end_ns` is 0 if it outlives the recording. */
void traced_thread_free(TracedThread *thread, uint64_t end_ns);
