/* Applies the notes that the shim writes between events: stacks, threads, questions and the like.
 */
#pragma once

#include "collector/shim/readers.h"
#include "preload/cpython.h"

/* A private copy, which the program cannot change while it is read. Unsent bytes are zero. */
typedef struct {
    Slot slot;
    union {
        char text[MAX_NOTE_BYTES + 1];
        uint32_t sites[MAX_FRAMES];
        ThreadNote thread;
        ThreadStateNote state;
        Rule rule;
        RuleQuestion question;
        RuleSlot rules[MAX_RULE_SLOTS];
        MappingChange mapping;
        DescriptorNote descriptor;
        VerifyQuestion verify;
        TlsNote tls;
        CpuSpanNote cpu;
        CPythonPlace python;
    };
} RingNote;

/* Returns false if the note is malformed. */
bool ring_note_apply(Drain *drain, RingReader *reader, const RingNote *note);

/* Answers the question that the thread waits on. */
void ring_note_answer(RingReader *reader, const RingNote *note, Answer given);
/* Ends a reader's thread, if it has one. */
void reader_end_thread(RingReader *reader, bool died);
