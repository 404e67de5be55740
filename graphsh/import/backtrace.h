/* Makes a stack in Heddle's terms of the frames that another tool has printed. */
#pragma once

#include "graphsh/import/symbols.h"

typedef struct {
    TextSymbol *symbol;
    bool is_inlined; /* in its caller */
    /* Where it stands, as far as the input says: */
    bool has_address;
    uint64_t address;
    const char *file; /* from symbols_keep(), or NULL */
    uint32_t line;
} TextFrame;

typedef struct {
    const TextFrame *frames; /* innermost first */
    uint32_t count;
    bool ended_early; /* there may be more frames outside these */
    bool is_path;     /* call sites do not tell its frames apart, and its root may be a title */
} Backtrace;

/* Whether its outermost frames are those with which a thread or process begins. */
bool backtrace_reaches_start(const Backtrace *backtrace);

/* Returns the innermost frame. A backtrace with none is all cut. */
StackFrameId backtrace_push(const Backtrace *backtrace, Symbols *symbols, Stacks *stacks);
