/* Applies the notes that the shim writes between events: stacks, threads, questions and the like. */
#pragma once

#include "collector/shim/readers.h"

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

/* Returns false if the note is malformed. */
bool note_apply(Drain *drain, Lane *lane, const Note *note);

/* Answers the question that the thread waits on. */
void note_answer(Lane *lane, const Note *note, Answer given);
/* Ends a lane's thread, if it has one. */
void lane_end_thread(Lane *lane, bool died);
