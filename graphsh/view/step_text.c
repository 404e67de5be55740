#include "graphsh/view/step_text.h"

#include "graphsh/causes/waits.h"
#include "graphsh/model/names.h"
#include "graphsh/requests/function_hints.h"
#include "graphsh/requests/time_words.h"
#include "graphsh/view/sampled_callers.h"

#include <inttypes.h>

enum {
    LONG_CALL_NS = 1000000,
    BRIEF_CALL_NS = 50000,
    TELLING_PERCENT = 20,
    MAX_SAMPLED_CALLERS = 3
};

/* The detail is a list, which loses its last items where there is no room. */
static GString *next_detail(StepText *text)
{
    return g_string_append(text->detail, text->detail->len ? ", " : "");
}

static void append_object(const Timeline *timeline, ObjectId object, bool is_drawn, StepText *text)
{
    g_autoptr(GString) name = g_string_new(NULL);
    objects_append_name(timeline->objects, object, name);
    g_autofree char *brief = label_shorten(name->str);
    if (is_drawn)
        g_string_append(next_detail(text), brief);
    g_string_append_printf(text->tooltip, "\non %s", name->str);
}

static void append_outcome(const TreeCall *call, StepText *text)
{
    GString *label = text->label;
    if (!(call->flags & CALL_RETURNED)) {
        if (call->flags & CALL_TIMED && call->role != ROLE_EXEC)
            g_string_append(next_detail(text), "no return");
    } else if (call->result < 0 && call->result > -4096 && strerrorname_np((int)-call->result)) {
        g_string_append_printf(label, ": %s", strerrorname_np((int)-call->result));
    } else if (call->role == ROLE_SEND || call->role == ROLE_RECEIVE) {
        g_string_append_printf(label, " %" PRId64 " B", call->result);
    }
}

/* Whether a time is long, absolutely or as a share of the page. */
static bool is_long(const Timeline *timeline, const TreeCall *call, uint64_t duration_ns)
{
    const GArray *order = timeline->order;
    if (duration_ns >= LONG_CALL_NS || duration_ns < BRIEF_CALL_NS || order->len == 0)
        return duration_ns >= LONG_CALL_NS;
    const LaneStep *first = timeline_step(timeline, g_array_index(order, StepId, 0));
    const LaneStep *last = timeline_step(timeline, g_array_index(order, StepId, order->len - 1));
    return call->start_ns >= first->time_ns &&
           100 * duration_ns >= TELLING_PERCENT * (last->time_ns - first->time_ns);
}

static void describe_share(const Timeline *timeline, const TimeShare *share, StepText *text)
{
    g_autofree char *total = label_duration(share->total_ns);
    g_autoptr(GString) reason = g_string_new(NULL);
    if (!share->has_run_function)
        time_words_append_reason(timeline->shares, share, reason);
    if (share->calls > 1)
        g_string_append_printf(next_detail(text), "for %s in %u %s", total, share->calls,
                               share->is_before_call ? "stretches" : "calls");
    else
        g_string_append_printf(next_detail(text), "for %s", total);
    if (share->step.is_unmeasured && share->is_before_call)
        g_string_append(next_detail(text), "or blocked");
    if (reason->len > 0)
        g_string_append(next_detail(text), reason->str);
    g_autofree char *stalled = label_duration(share->stalled_ns);
    if (100 * share->stalled_ns > TELLING_PERCENT * share->total_ns)
        g_string_append_printf(next_detail(text), "the recorder took %s", stalled);
    g_string_append_printf(text->tooltip, "\n%s on the critical path: %s",
                           critical_state_name(share->step.kind), text->detail->str);
}

/* `share` is as for describe_call(). */
static void append_time(const Timeline *timeline, const LaneStep *step, const TreeCall *call,
                        const TimeShare *share, StepText *text)
{
    /* Most of such a call's time was not the request's. */
    if (timeline->shares && call->start_ns < timeline->shares->request->start_ns)
        return;
    const bool waited = call->flags & CALL_WAITED || role_is_wait(call->role);
    /* The margin has a send's start, but the request's latency runs to its end. */
    const bool is_sent = call->role == ROLE_SEND && call_moves_bytes(call) &&
                         timeline_is_on_socket(timeline, step->id);
    const uint64_t total_ns = call->end_ns - call->start_ns + step->folded_ns;
    if (share && 100 * share->total_ns > (100 - TELLING_PERCENT) * total_ns)
        return;
    g_autofree char *total = label_duration(total_ns);
    if (is_long(timeline, call, total_ns) ||
        (total_ns > 0 && (call->flags & CALL_WAITED || call->role == ROLE_SYNC || is_sent)))
        g_string_append_printf(next_detail(text), "%s %s%s", waited ? "waited" : "took", total,
                               step->folded_ns || share ? " in all" : "");
}

/* `share` is the long share of the latency that stands for the call's own time, or NULL. */
static void describe_call(const Timeline *timeline, const LaneStep *step, const char *key,
                          const TimeShare *share, StepText *text)
{
    TreeCall call = tree_call(timeline->tree, step->id);
    bool takes_lock = role_takes_lock(call.role);
    if (takes_lock && step->hold != NO_ID) {
        g_string_printf(text->label, "%slock%s%s", call.role == ROLE_LOCK ? "" : "read-",
                        *key ? " " : "", key);
    } else {
        g_string_erase(text->label, 0, g_str_has_prefix(text->label->str, "::") ? 2 : 0);
        if ((call.role == ROLE_FUTEX_WAIT || call.role == ROLE_FUTEX_WAKE) &&
            !name_is_go_plumbing(text->label->str))
            g_string_append(text->label, call.role == ROLE_FUTEX_WAIT ? " wait" : " wake");
        append_outcome(&call, text);
    }
    uint64_t duration_ns = call.end_ns - call.start_ns;
    g_autofree char *duration = label_duration(duration_ns);
    if (duration_ns > 0)
        g_string_append_printf(text->tooltip, "\ntook %s", duration);
    ObjectId object = objects_of(timeline->objects, step->id);
    bool is_message = call_moves_bytes(&call) && timeline_is_on_socket(timeline, step->id);
    const bool is_anothers = timeline_is_anothers(timeline, step->id);
    if (is_anothers && is_message)
        g_string_append(next_detail(text), "another request's");
    if (share)
        describe_share(timeline, share, text);
    const char *operation = is_anothers ? NULL : timeline_operation(timeline, step->id);
    if (operation)
        g_string_append(next_detail(text), operation);
    append_time(timeline, step, &call, share, text);
    const bool is_shared = (timeline->shares || is_message) && !is_anothers &&
                           requests_share(context_requests(timeline->context), step->id);
    text->is_shared = is_shared || is_anothers;
    if (text->is_shared)
        g_string_append(text->tooltip,
                        is_shared ? "\nshared with other requests" : "\nmade for another request");
    if (is_shared && is_message)
        g_string_append(next_detail(text), "shared");
    if (object != NO_ID) {
        /* The object's name is omitted where it adds nothing: beside an arrow, for a lock that has
         * a letter in the table, and for a futex, which is named after a caller. */
        bool is_futex = call.role == ROLE_FUTEX_WAIT || call.role == ROLE_FUTEX_WAKE;
        bool is_known = (is_message && step_is_linked(step)) ||
                        ((is_futex || (takes_lock && *key)) &&
                         objects_get(timeline->objects, object)->naming == OBJECT_BY_FUNCTION);
        append_object(timeline, object, !is_known, text);
    }
}

/* A caller that did other work too has its time in the tooltip alone. */
static void describe_duration(const Timeline *timeline, const LaneStep *step, StepText *text)
{
    const Duration duration = durations_of(context_durations(timeline->context), step->id);
    const char *words = duration_bounds_words(duration.bounds);
    g_autofree char *own = label_duration(duration.end_ns - duration.start_ns);
    g_autofree char *total = label_duration(duration.end_ns - duration.start_ns + step->folded_ns);
    g_string_append_printf(text->tooltip, "\ntook %s%s", words, own);
    if (!step->is_partial)
        g_string_append_printf(next_detail(text), "%s%s%s", words, total,
                               step->folded_ns ? " in all" : "");
}

static void append_thread(const Timeline *timeline, const char *relation, TreeThreadId id,
                          StepText *text)
{
    if (id == NO_ID)
        return;
    const TreeThread *thread = tree_thread(timeline->tree, id);
    g_autofree char *name = label_thread(thread);
    g_string_append_printf(text->label, " %s t%u", relation, thread->number);
    g_string_append_printf(text->tooltip, "\n%s %s", relation, name);
}

static void describe_outside(const Timeline *timeline, const LaneStep *step, StepText *text)
{
    const Channels *channels = context_channels(timeline->context);
    const End *end = channels_end(channels, channels_end_of(channels, step->id));
    g_string_assign(text->label, step->is_cause ? "from" : "to");
    g_string_append_printf(text->label, " %s", *end->remote ? end->remote : "its peer");
    g_string_printf(text->tooltip, "%s\n%s", text->label->str,
                    end->translation == TRANSLATION_UNDECIDED ? "not paired" : "not traced");
}

bool step_is_function(const Timeline *timeline, const LaneStep *step)
{
    Role role = tree_role_of(timeline->tree, step->id);
    return role == ROLE_OTHER || role == ROLE_FUNCTION || role == ROLE_SAMPLE ||
           role == ROLE_THREAD_START;
}

static StepText empty_text(void)
{
    return (StepText){g_string_new(NULL), g_string_new(NULL), g_string_new(NULL), false};
}

char *step_text_badge(const Timeline *timeline, const TimeShare *share)
{
    return g_strdup_printf("%.0f%% %s", time_shares_percent(timeline->shares, share->total_ns),
                           critical_state_name(share->step.kind));
}

StepText step_text_of_share(const Timeline *timeline, const TimeShare *share)
{
    StepText text = empty_text();
    if (share->has_run_function)
        time_words_append_function(timeline->tree, "", share->step.function, text.label);
    g_string_append(text.tooltip, share->is_before_call ? "before " : "in ");
    tree_append_brief_label(timeline->tree, share->first_call, text.tooltip);
    describe_share(timeline, share, &text);
    g_autoptr(GArray) callers = sampled_callers_find(timeline->context, share);
    for (guint i = 0; i < MIN(callers->len, MAX_SAMPLED_CALLERS); i++)
        time_words_append_function(timeline->tree, "under ",
                                   g_array_index(callers, TreeFunctionId, i), next_detail(&text));
    return text;
}

StepText step_text_new(const Timeline *timeline, StepId id, const char *key)
{
    const CallTree *tree = timeline->tree;
    const LaneStep *step = timeline_step(timeline, id);
    StepText text = empty_text();
    if (step->kind == STEP_OUTSIDE) {
        describe_outside(timeline, step, &text);
        return text;
    }
    const TreeSite *site = tree_site(tree, tree_site_of(tree, step->id));
    const TreeFunction *function = tree_function(tree, site->function);
    g_autofree char *name = label_shorten(function->name);
    g_string_assign(text.label, name);
    tree_append_label(tree, step->id, text.tooltip);
    if (*function->module)
        g_string_append_printf(text.tooltip, "\nin %s", function->module);
    label_append_origin(text.tooltip, function, site);

    if (!step_is_function(timeline, step))
        describe_call(timeline, step, key, timeline_own_share(timeline, id), &text);
    else if (tree_is_probed(tree, step->id))
        describe_duration(timeline, step, &text);
    g_autofree char *hint = label_hint(function, function_hint(timeline->context, site->function));
    if (hint)
        g_string_append(next_detail(&text), hint);
    if (step->hold != NO_ID) {
        const Hold hold = holds_get(timeline->holds, step->hold);
        g_autofree char *held = label_duration(holds_duration_ns(timeline->holds, &hold));
        g_string_append_printf(text.tooltip, "\nthen held the lock for %s%s",
                               hold.release == NO_ID ? "at least " : "", held);
    }
    append_thread(timeline, "←", step->origin, &text);
    append_thread(timeline, "→", step->elsewhere, &text);
    if (!step->is_cause && step->times == 1)
        append_thread(timeline, "wakes", step->woken, &text);
    return text;
}

void step_text_clear(StepText *text)
{
    g_string_free(text->label, true);
    g_string_free(text->detail, true);
    g_string_free(text->tooltip, true);
}
