/* What passes between python_frames.bpf.c and the collector. */
#pragma once

#include "preload/cpython.h"

enum { MAX_SAMPLED_INTERPRETERS = 4096, MAX_SAMPLED_STEPS = 512 };

/* What the collector says of a process. */
typedef struct {
    CPythonLayout layout;
    CPythonThreads threads;
    uint64_t code_type;
} SampledInterpreter;

/* An anchor, or else a frame. */
typedef struct {
    uint64_t anchor;
    CPythonFrame frame;
    uint64_t function; /* its cpython_digest_function() */
} SampledStep;

/* What is written before a sample of such a process. It ends after `count` steps, and has none if
 * the thread has no frames or they could not all be read. */
typedef struct {
    uint64_t code_type; /* as the collector gave it, which an exec may have made wrong */
    uint64_t count;
    SampledStep steps[MAX_SAMPLED_STEPS];
} SampledFrames;
