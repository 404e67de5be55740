/* The visits that the helper pays to a process. Each seizes it, and lets go again. */
#pragma once

#include "collector/attach/arrival.h"

typedef struct {
    pid_t pid, collector_pid;
    uint32_t groups; /* WATCH_ bits */
    uint64_t inode;  /* of the Region's memfd */
    EntryRequest request;
} EntryOrder;

/* Told of each thread, and then once with NULL, while all are stopped. False ends the attempt. */
typedef bool ArrivalFunction(const Arrival *arrival, void *context);

/* Loads the shim, gives it `shared_fd`, and leads the calls to it. */
bool entry_make(const EntryOrder *order, int shared_fd, ArrivalFunction *arrived, void *context,
                GError **error);

/* For a program that no shim can enter: only tells where its threads are. */
bool entry_look(const EntryOrder *order, ArrivalFunction *arrived, void *context, GError **error);

/* Restores the bindings of every process that has that memfd, and says where it cannot. */
void entry_undo(const EntryOrder *order);
