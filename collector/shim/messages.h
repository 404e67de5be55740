/* What the shim says beside its events. */
#pragma once

#include "collector/shim/drain.h"

/* A private copy, which the program cannot change while it is read. Unsent bytes are zero. */
typedef struct {
    Slot slot;
    union {
        char text[MAX_NOTE_BYTES + 1];
        uint32_t sites[MAX_FRAMES];
        ThreadNote thread;
        ThreadStateNote state;
        RuleQuestion question;
        MappingChange mapping;
        DescriptorNote descriptor;
        VerifyQuestion verify;
    };
} Note;

/* False if it makes no sense. */
bool note_apply(Drain *drain, Lane *lane, const Note *note);

/* Ends a lane's thread, if it has one. */
void lane_end_thread(Lane *lane, bool died);
