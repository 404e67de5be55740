/* One stack of the input, and what it shows. */
#pragma once

#include "graphsh/model/stacks.h"

typedef enum {
    EVIDENCE_ENTRY,   /* the innermost frame was just called, and no return is known */
    EVIDENCE_CALL,    /* it was called at start_ns and returned at end_ns */
    EVIDENCE_WATCHED, /* it was entered at start_ns, and `flags` say what end_ns is */
    EVIDENCE_SAMPLE,  /* the thread was in it, perhaps since an earlier stack */
    EVIDENCE_PATH,    /* a sample in no time order: equal paths of a thread are one invocation */
} EvidenceKind;

typedef struct {
    EvidenceKind kind;
    TreeThreadId thread;
    StackFrameId frame;        /* the innermost */
    uint32_t input_frames;     /* how many frames the input had for it */
    CallId call;               /* in the thread's trace, or NO_ID */
    Role role;                 /* of that call */
    uint32_t flags;            /* its CallFlags */
    uint64_t start_ns, end_ns; /* 0 in input without times */
    uint64_t weight;           /* of a sample */
    SampleUnit unit;           /* of a weight above 0 */
} Evidence;
