/* The frames, calls and samples that the reader makes of a file's events. */
#pragma once

#include "trace/message.h"

typedef struct Trace Trace;
typedef uint32_t FrameId;

/* Frames form a tree, and a parent's id is below its children's. Two stacks agree in function and
 * call site all the way down to a frame exactly when they have the same FrameId there. */
typedef struct {
    FrameId parent; /* NO_ID at the outermost */
    FunctionId function;
    uint32_t depth : 26;   /* 0 at the outermost */
    uint32_t flags : 6;    /* FrameFlags. A cut stack hangs from a FRAME_CUT root, "::[cut]" */
    uint32_t call_line;    /* where its caller made the call, or 0 */
    const char *call_file; /* or "" */
    uint64_t call_address; /* of that place, in the caller's module; 0 if inlined or unknown */
} TraceFrame;

typedef enum {
    CALL_RETURNED = 1 << 0, /* end_ns, result and output are known */
    CALL_TIMED = 1 << 1,    /* entry and exit were recorded apart, so other calls may lie inside */
    CALL_WAITED = 1 << 2,   /* the lock or semaphore was not free */
    CALL_FOUND = 1 << 3,    /* blocked already when an attach came, which is its start_ns */
    CALL_LEFT = 1 << 4,     /* found, and over, though nobody saw when or how. A found call with
                             * neither this nor CALL_RETURNED was blocked to the end */
    CALL_PROBED = 1 << 5,   /* seen by a probe. With neither CALL_RETURNED nor CALL_BOUNDED, nothing
                             * showed it to be over */
    CALL_TAIL_CALLED = 1 << 6, /* the thread's latest open probed call jumped to it, so it has that
                                * one's stack and ends with it */
    CALL_BOUNDED = 1 << 7,     /* probed, and over by end_ns, though it may have ended earlier */
} CallFlags;

typedef struct {
    ThreadId thread;
    FrameId frame; /* the innermost: the boundary itself, or for a sample where the thread was */
    BoundaryId boundary;
    uint32_t flags; /* CallFlags */
    uint64_t start_ns;
    uint64_t end_ns;                   /* start_ns unless CALL_TIMED, and returned or bounded */
    uint64_t object, argument, output; /* see Role */
    int64_t result;
    uint32_t messages; /* moved by sendmmsg or recvmmsg, if more than one; else 0 */
} TraceCall;

/* Where a thread was running. It is no call, and stands for TraceSampling.period_ns. */
typedef struct {
    uint64_t time_ns;
    ThreadId thread;
    FrameId frame; /* the innermost */
} TraceSample;

typedef struct {
    bool complete;      /* the recorder finished it */
    const char *damage; /* if not, what is wrong with its end; else NULL */
    uint32_t version;
    uint64_t bytes;
    bool is_window;            /* only part of the recording was loaded, or kept */
    uint64_t start_ns, end_ns; /* only pending calls began before the start, which is else 0 */
    uint64_t lost;             /* calls dropped */
    uint32_t calls, cut_calls;
    uint32_t samples, cut_samples;
    uint32_t last_context_pointer; /* the highest id, or 0 */
    uint32_t processes, threads, modules, mappings, functions, boundaries, frames, descriptors,
        gaps, stalls, notes, unmappings, variables, pointers, memories, messages, arrivals,
        unrecorded_sends, cpu_spans;
} TraceSummary;
