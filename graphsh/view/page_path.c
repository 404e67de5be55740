#include "graphsh/view/page_path.h"

#include "graphsh/requests/time_words.h"

enum { BRIEF_PERCENT = 2 };

static bool is_brief(const TimeShares *shares, const CriticalStep *step)
{
    return time_shares_percent(shares, step->end_ns - step->start_ns) < BRIEF_PERCENT;
}

/* Running time may pass on the way to several calls. The share that has most of it tells where. */
static TimeShare share_of(const TimeShares *shares, const CriticalStep *step)
{
    const bool is_running = step->kind == CRITICAL_RUNNING;
    FOR_EACH(TimeShare, share, shares->long_shares)
        if (is_running && share->has_run_function && share->step.start_ns >= step->start_ns &&
            share->step.end_ns <= step->end_ns &&
            2 * (share->step.end_ns - share->step.start_ns) > step->end_ns - step->start_ns)
            return *share;
    return (TimeShare){.step = *step,
                       .first_call = step->call,
                       .is_before_call = is_running || step->is_outside_calls};
}

static json_t *describe_step(const TimeShares *shares, const CriticalStep *step)
{
    const CallTree *tree = shares->context->tree;
    const TimeShare share = share_of(shares, step);
    g_autoptr(GString) place = g_string_new(share.has_run_function ? "mostly " : "");
    time_words_append_place(shares, &share, place);
    return json_pack("{s:s, s:s, s:I, s:s, s:I}", "state",
                     step->is_unmeasured ? "running or blocked" : critical_state_name(step->kind),
                     "program", critical_program(shares->context, step), "thread",
                     (json_int_t)tree_thread(tree, tree_thread_of(tree, step->call))->number,
                     "detail", place->str, "invocation", (json_int_t)step->call);
}

json_t *page_path_list(Context *context, RequestId id)
{
    g_autoptr(TimeShares) shares = time_shares_find(context, id);
    const CriticalStep *steps = (const CriticalStep *)shares->path->data;
    json_t *list = json_array();
    for (guint first = 0, end; first < shares->path->len; first = end) {
        uint64_t stalled_ns = steps[first].stalled_ns;
        for (end = first + 1; end < shares->path->len && is_brief(shares, &steps[first]) &&
                              is_brief(shares, &steps[end]);
             end++)
            stalled_ns += steps[end].stalled_ns;
        json_t *row = json_pack("{s:I, s:I, s:I}", "steps", (json_int_t)(end - first), "duration",
                                (json_int_t)(steps[end - 1].end_ns - steps[first].start_ns),
                                "recorder", (json_int_t)stalled_ns);
        if (end == first + 1)
            json_object_update_new(row, describe_step(shares, &steps[first]));
        json_array_append_new(list, row);
    }
    return list;
}
