/* Turns what the keeper reports into the trace, and into orders. */
#pragma once

#include "collector/breakpoints/plan.h"
#include "collector/shim/collector.h"

typedef struct {
    TaskTable *tasks;
    Collector *collector;
    Plan *plan;
    int socket;
    Board *board;
    GHashTable *threads; /* WatchedThread, by tid */
} KeeperLink;

/* Takes over `memory`, which may be -1. Call it without the recording's lock. */
void reports_apply(KeeperLink *link, const Report *report, int memory);

/* For when the keeper has gone without doing so. */
void reports_take_out_breakpoints(const KeeperLink *link);

/* For the threads that are left when the keeper has gone. Likewise without the lock. */
void reports_finish(KeeperLink *link);

bool reports_send(const KeeperLink *link, const Order *order);
