/* The sizes and peers of what a process without the shim sends and receives. */
#pragma once

#include "collector/breakpoints/watched.h"

/* Completes the call's entry, whose descriptor has been described. */
void transfers_enter(const WatchedThread *thread, OpenCall *call);

/* Completes `exit`, which has the call's own result. */
void transfers_return(WatchedThread *thread, const OpenCall *call, TraceEvent *exit);
