/* Stops a process with ptrace, to load the shim or to unhook it, and detaches again. */
#pragma once

#include "collector/attach/snapshot.h"

typedef struct {
    enum { ORDER_INJECT, ORDER_REPORT_THREADS, ORDER_JUDGE_FILTERS } kind;
    pid_t pid;
    uint32_t groups; /* WATCH_ bits */
    uint64_t inode;  /* of the Region's memfd */
    bool wants_probes;
    EntryRequest request;
} AttachOrder;

/* Is called for each thread, then with NULL, while all are stopped. False ends the attempt. */
typedef bool SnapshotFunc(const ThreadSnapshot *snapshot, void *context);

/* Loads the shim, gives it `shared_fd`, and binds the calls to it. */
bool inject_shim(const AttachOrder *order, int shared_fd, SnapshotFunc *report, void *context,
                 GError **error);

/* Only reports the threads, for a program that cannot load the shim. */
bool report_threads(const AttachOrder *order, SnapshotFunc *report, void *context, GError **error);

/* Carries out one order for a process that has the shim. */
ProbeResult inject_probes(pid_t pid, const ProbeOrder *order, int file);

typedef struct {
    pid_t pid;
    uint64_t inode; /* as in its order */
} Hooked;

/* Restores the bindings and the code of every process that has one of those memfds, and says where
 * it cannot. Parents must come before their children. */
void inject_undo(const Hooked *hooked, size_t count, pid_t collector_pid);
