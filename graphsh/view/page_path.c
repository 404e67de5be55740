#include "graphsh/view/page_path.h"

#include "graphsh/format/label.h"
#include "graphsh/requests/time_words.h"

enum { BRIEF_PERCENT = 2, NEARLY_ALL_PERCENT = 95 };

static bool is_brief(const TimeShares *shares, const CriticalStep *step)
{
    return time_shares_percent(shares, step->end_ns - step->start_ns) < BRIEF_PERCENT;
}

/* A step may span many calls. Then its longest share tells more than its last call does.
 * Returns the call that it names. */
static InvocationId append_place(const TimeShares *shares, const CriticalStep *step, GString *text)
{
    FOR_EACH(TimeShare, share, shares->places) {
        const CriticalStep *part = &share->step;
        if (part->kind != step->kind || part->start_ns < step->start_ns ||
            part->end_ns > step->end_ns || is_brief(shares, part))
            continue;
        g_autofree char *duration = label_duration(part->end_ns - part->start_ns);
        if (100 * (part->end_ns - part->start_ns) <
            NEARLY_ALL_PERCENT * (step->end_ns - step->start_ns))
            g_string_append_printf(text, "%s of it ", duration);
        time_words_append_place(shares, share, text);
        return part->call;
    }
    const bool is_before_call =
        step->kind == CRITICAL_RUNNING || step->kind == CRITICAL_TRANSIT || step->is_outside_calls;
    time_words_append_place(
        shares,
        &(TimeShare){.step = *step, .first_call = step->call, .is_before_call = is_before_call},
        text);
    return step->call;
}

static json_t *describe_step(const TimeShares *shares, const CriticalStep *step)
{
    const CallTree *tree = shares->context->tree;
    g_autoptr(GString) place = g_string_new(NULL);
    const InvocationId call = append_place(shares, step, place);
    if (critical_holder(shares->context, step) != NO_ID)
        time_words_append_reason(shares, &(TimeShare){.step = *step}, g_string_append(place, ", "));
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, step->call));
    return json_pack("{s:s, s:s, s:I, s:s, s:I}", "state",
                     step->is_unmeasured ? "running or blocked" : critical_state_name(step->kind),
                     "program", label_process(tree, thread), "thread", (json_int_t)thread->number,
                     "detail", place->str, "invocation", (json_int_t)call);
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
