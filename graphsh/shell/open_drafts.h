/* The temporary files that must be removed if a signal ends graphsh. */
#pragma once

#include "common/draft.h"

typedef struct OpenDraft {
    Draft draft;
    struct OpenDraft *next;
} OpenDraft;

void open_drafts_add(OpenDraft *open);
void open_drafts_remove(const OpenDraft *open); /* does nothing if it was never added */
/* For a process that is about to end without unwinding. Safe in a signal handler. */
void open_drafts_discard(void);
