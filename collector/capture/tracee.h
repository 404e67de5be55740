/* One process image. The task table makes and frees it. */
#pragma once

#include "collector/capture/address_space.h"
#include "collector/capture/writable_memory.h"

#include <errno.h>
#include <signal.h>

typedef struct {
    Recording *recording;
    struct TaskTable *tasks;
    ProcessId id;
    pid_t pid;       /* in our namespace; 0 if it is in another and could not be found */
    bool namespaced; /* it knows itself and its threads by other numbers */
    bool replaced;   /* an exec or its death has freed the pid */
    bool ended;
    bool awaits_shim;       /* a breakpoint met it first, and the shim has yet to announce it */
    bool needs_breakpoints; /* for functions that have no probes */
    uint32_t extra_holders; /* each further source that shares it */
    uint32_t thread_count;
    char *program;    /* as it was started, perhaps a link */
    char *executable; /* the file itself */
    AddressSpace *space;
    WritableMemory writable;
    struct {
        uint64_t sought_ns, pause_ns;
    } io_uring;
    GArray *ever_shared; /* Extent, ascending: where it or its forks have had shared memory */
    GHashTable *threads; /* the living TracedThread, by handle; not owned */
    GHashTable *by_tid;  /* the same */
    GPtrArray *ringless; /* the TracedThread that were found from outside, and have no ring yet */
} Tracee;

static inline bool tracee_is_alive(const Tracee *tracee)
{
    return !tracee->replaced && tracee->pid > 0 && (kill(tracee->pid, 0) == 0 || errno != ESRCH);
}
