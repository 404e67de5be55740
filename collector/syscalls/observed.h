/* The processes and threads that are watched from outside. Everything here needs the recording's
 * lock, and goes by what records said: the process itself has run on since. */
#pragma once

#include "collector/capture/boundaries.h"
#include "collector/capture/task_table.h"
#include "collector/syscalls/kernel_watch.h"

typedef struct {
    TaskTable *tasks;
    KernelWatch *watch;
    GHashTable *processes; /* ObservedProcess by pid */
    GHashTable *threads;   /* ObservedThread by tid */
    uint64_t last_birth;
    uint64_t stackless; /* calls whose stacks the ring had no room for */
} Observed;

typedef struct {
    Observed *all;
    pid_t pid;
    Tracee *tracee;      /* NULL until Heddle's own child has executed the program */
    uint64_t inode;      /* of the executable */
    uint64_t since_ns;   /* when watching it began */
    uint64_t mapped_ns;  /* when its mappings were last read */
    uint32_t flags;      /* PROCESS_ bits */
    bool knows_mappings; /* it was still there to be read */
    const struct CallSite *recent_sites[512];
    GHashTable *sites;       /* by pc: see call_stacks.c */
    GHashTable *descriptors; /* by number: see known_descriptors.c */
    GHashTable *wrappers;    /* by KnownModule: see call_stacks.c */
    GHashTable *threads;     /* the set of its ObservedThread */
} ObservedProcess;

/* A call that moves bytes between two descriptors is two calls in the trace. */
typedef struct {
    const BoundaryRow *rows[2];
    uint32_t count; /* 0 between calls */
    TraceEvent entry;
    uint64_t number, pc, sp;
    int fd;
    uint64_t interrupted_ns; /* when a signal did that, if the kernel may yet go on with it */
} ObservedCall;

/* What the trace shows as one thread. */
typedef struct {
    TracedThread *traced;
    ObservedCall call;
    uint64_t last_ns; /* of its last event, or 0 */
} ObservedTask;

typedef struct {
    ObservedProcess *process;
    pid_t tid;
    ObservedTask own;
    ObservedTask *calling; /* the task of its last entry */
    ThreadNews pending;    /* since its last event */
    uint64_t sampled_ns;
    bool has_called; /* or has lost a call */
} ObservedThread;

Observed *observed_new(TaskTable *tasks, KernelWatch *watch);
void observed_free(Observed *all);

/* With `is_running` false, it is a child that has yet to execute the program. */
ObservedProcess *observed_add_process(Observed *all, pid_t pid, bool is_running);

/* Has the kernel report the calls of one that is running. */
void observed_watch(ObservedProcess *process);

/* Adds it if it is new. NULL if its process is not known. */
ObservedThread *observed_thread(Observed *all, pid_t pid, pid_t tid);

/* The thread itself, which is added to the trace when it is first needed. */
ObservedTask *observed_own_task(ObservedThread *thread, uint64_t thread_pointer);

/* The task that makes this call. */
ObservedTask *observed_task(ObservedThread *thread, const EntryRecord *entry);

void observed_birth(ObservedThread *parent, const BirthRecord *birth, uint64_t time_ns);
/* These two free the thread. */
void observed_exec(ObservedThread *thread, const ExecRecord *exec, uint64_t time_ns);
void observed_end(ObservedThread *thread, const EndRecord *end, uint64_t time_ns);
void observed_mapping(ObservedThread *thread, const MappingRecord *mapping, uint64_t time_ns);
