/* The processes and threads that are watched from outside. Everything here needs the recording's
 * lock, and goes by what records said: the process itself has run on since. */
#pragma once

#include "collector/syscalls/go_watch.h"

typedef struct {
    TaskTable *tasks;
    KernelWatch *watch;
    char *const *patterns; /* of --at, or NULL */
    GHashTable *processes; /* ObservedProcess by pid */
    GHashTable *threads;   /* ObservedThread by tid */
    uint64_t last_birth;
    uint64_t stackless; /* calls whose stacks the ring had no room for */
} Observed;

typedef struct {
    Observed *all;
    pid_t pid;
    Tracee *tracee; /* NULL until Heddle's own child has executed the program */
    ImageIdentity identity;
    uint64_t since_ns;   /* when watching it began */
    uint64_t mapped_ns;  /* when its mappings were last read */
    uint32_t flags;      /* PROCESS_ bits */
    bool knows_mappings; /* it was still there to be read */
    const struct CallSite *recent_sites[512];
    GHashTable *sites;       /* by pc: see call_stacks.c */
    GHashTable *descriptors; /* by number: see known_descriptors.c */
    GHashTable *wrappers;    /* by KnownModule: see call_stacks.c */
    GHashTable *threads;     /* the set of its ObservedThread */
    GoWatch *go;             /* NULL unless it has Go code */
} ObservedProcess;

typedef struct {
    ObservedProcess *process;
    pid_t tid;
    ObservedTask own;
    bool is_for_goroutine; /* its last entry was */
    StackId go_callers;    /* of the C code that is making a call for that goroutine */
    uint64_t sampled_ns;
    bool has_called; /* or has lost a call */
} ObservedThread;

Observed *observed_new(TaskTable *tasks, KernelWatch *watch, char *const *patterns);
void observed_free(Observed *all);

/* With `is_running` false, it is a child that has yet to execute the program. */
ObservedProcess *observed_add_process(Observed *all, pid_t pid, bool is_running);

/* Has the kernel report the calls of one that is running. */
void observed_watch(ObservedProcess *process);

/* Adds it if it is new. NULL if its process is not known. */
ObservedThread *observed_thread(Observed *all, pid_t pid, pid_t tid);

/* The thread itself, which is added to the trace when it is first needed. */
ObservedTask *observed_own_task(ObservedThread *thread, uint64_t thread_pointer);

/* The goroutine that it is running, or NULL. */
Goroutine *observed_goroutine(const ObservedThread *thread);

/* The task that makes this call: the thread or, if `may_be_goroutine`, the one that it runs. */
ObservedTask *observed_task(ObservedThread *thread, const EntryRecord *entry, bool may_be_goroutine,
                            uint64_t time_ns);
/* The same for its last entry. */
ObservedTask *observed_calling(ObservedThread *thread);

/* Records were lost, and nothing tells whose. */
void observed_lose_track(Observed *all, uint64_t time_ns);
/* Call it before the kernel stops reporting system calls, which it does at once. */
void observed_silence_hooks(Observed *all);

void observed_birth(ObservedThread *parent, const BirthRecord *birth, uint64_t time_ns);
/* These two free the thread. */
void observed_exec(ObservedThread *thread, const ExecRecord *exec, uint64_t time_ns);
void observed_end(ObservedThread *thread, const EndRecord *end, uint64_t time_ns);
void observed_mapping(ObservedThread *thread, const MappingRecord *mapping, uint64_t time_ns);
