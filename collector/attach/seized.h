/* Every thread of a process, held by ptrace. Signals are passed on, a group stop is respected, and
 * system calls that a stop cuts short go on. SIGCHLD must be blocked. */
#pragma once

#include "collector/attach/remote.h"
#include "collector/ptrace/restart.h"
#include "registers.h"

typedef struct {
    pid_t tid;
    bool stopped;       /* for us; its registers are then current */
    bool wanted;        /* to stop */
    bool in_group_stop; /* by job control, when it last stopped */
    bool borrowed;      /* it runs Heddle's calls, and stops at each system call */
    bool gone;
    int fault; /* a signal that a borrowed thread brought on itself */
    Restart restart;
    Registers registers;
} SeizedThread;

typedef struct {
    Remote *remote;
    GPtrArray *threads; /* SeizedThread; those that have gone stay until the next seized_stop() */
    GHashTable *by_tid;
} Seized;

Seized *seized_new(Remote *remote);

/* Detaches from every thread. */
void seized_free(Seized *seized);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Seized, seized_free)

/* Seizes any thread that is new, and stops all. */
bool seized_stop(Seized *seized, GError **error);

/* Lets threads run, unless job control has stopped them. */
void seized_resume(Seized *seized, SeizedThread *thread);
void seized_resume_others(Seized *seized, const SeizedThread *kept);

/* Serves the running threads until `thread` has stopped. False if it has gone, or at the deadline,
 * which is in GLib's monotonic time. With `thread` NULL it waits for the deadline. */
bool seized_await(Seized *seized, const SeizedThread *thread, int64_t deadline_us);

/* Whether the thread was asleep in a system call, which it will begin again or finish. */
bool thread_was_asleep(const SeizedThread *thread);
