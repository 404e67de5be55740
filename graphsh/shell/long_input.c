#include "graphsh/shell/long_input.h"

#include "common/fail.h"
#include "graphsh/format/label.h"

#include <inttypes.h>
#include <unistd.h>

/* For each call: the least that loading takes, and the most that finding requests does. */
enum { LOADED_BYTES = 24, SEARCHED_BYTES = 400 };

static uint64_t calls_in(const TraceSet *traces, TraceWindow window)
{
    return trace_set_calls_by(traces, MIN(window.to_ns, trace_set_end_ns(traces))) -
           (window.from_ns ? trace_set_calls_by(traces, window.from_ns) : 0);
}

bool long_input_judge(LongInput *input, TraceSet *traces, TraceWindow window, uint64_t search_bytes,
                      bool only_searches, GError **error)
{
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *input = (LongInput){.window = window, .most_calls = search_bytes / SEARCHED_BYTES};
    const uint64_t limit =
        only_searches ? input->most_calls : MIN(memory / LOADED_BYTES, INT32_MAX);
    /* How many calls a few threads made is known only by loading them. */
    if (window.tids[0] || trace_set_most_calls(traces) <= limit)
        return true;
    if (!trace_set_outline(traces, error))
        return false;
    input->traces = calls_in(traces, window) > limit ? traces : NULL;
    return true;
}

bool long_input_refuse(const LongInput *input, GError **error)
{
    g_autofree char *end = label_duration(trace_set_end_ns(input->traces));
    return fail(error,
                "%" PRIu64 " calls, up to %s, are too many to load here; choose a window with "
                "graphsh --from and --to, or find one with `requests --slowest` or `explain FILE "
                "slowest`",
                calls_in(input->traces, input->window), end);
}
