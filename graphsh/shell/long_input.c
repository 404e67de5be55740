#include "graphsh/shell/long_input.h"

#include "common/fail.h"
#include "graphsh/format/label.h"

#include <inttypes.h>
#include <unistd.h>

/* The least that loading takes for a call, and the most that finding requests does for a unit of
 * weight. */
enum { LOADED_BYTES = 24, SEARCHED_BYTES = 130 };

static bool fits_machine(const TraceSet *traces, TraceWindow window)
{
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return trace_set_least_calls(traces, window) <= MIN(memory / LOADED_BYTES, INT32_MAX);
}

bool long_input_judge(LongInput *input, TraceSet *traces, TraceWindow window, uint64_t search_bytes,
                      bool only_searches, GError **error)
{
    *input = (LongInput){.window = window, .most_weight = search_bytes / SEARCHED_BYTES};
    /* How much a few threads did is known only by loading it. */
    if (window.tids[0] || (only_searches ? trace_set_most_weight(traces) <= input->most_weight
                                         : fits_machine(traces, window)))
        return true;
    if (!trace_set_outline(traces, error))
        return false;
    const uint64_t weight =
        trace_set_weight_by(traces, MIN(window.to_ns, trace_set_end_ns(traces))) -
        (window.from_ns ? trace_set_weight_by(traces, window.from_ns) : 0);
    input->traces = !only_searches || weight > input->most_weight ? traces : NULL;
    return true;
}

bool long_input_refuse(const LongInput *input, GError **error)
{
    g_autofree char *end = label_duration(trace_set_end_ns(input->traces));
    return fail(error,
                "over %" PRIu64 " calls, up to %s, are too many to load here; choose a window with "
                "graphsh --from and --to, or find one with `requests --slowest` or `explain FILE "
                "slowest`",
                trace_set_least_calls(input->traces, input->window), end);
}
