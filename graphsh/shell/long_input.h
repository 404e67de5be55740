/* Traces that are too long to load at once. The session's tree is then empty, and a command can
 * only search them window by window. */
#pragma once

#include "graphsh/import/trace_set.h"

typedef struct {
    const TraceSet *traces; /* outlined */
    TraceWindow window;     /* all that the user asked for */
    uint64_t most_weight;   /* that may be loaded at one time, over all threads */
} LongInput;

#define DEFAULT_SEARCH_BYTES (UINT64_C(2) << 30)

/* Sets `input->traces` if the window is better searched than loaded, and else leaves it NULL. That
 * is so if it would take more than `search_bytes` and the commands only search, or else if it would
 * not fit in this machine's memory. */
bool long_input_judge(LongInput *input, TraceSet *traces, TraceWindow window, uint64_t search_bytes,
                      bool only_searches, GError **error);

/* Says how much it is, and what can be done with it. */
bool long_input_refuse(const LongInput *input, GError **error);
