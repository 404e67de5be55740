#include "graphsh/view/step_text.h"

#include <inttypes.h>

/* A wait is expected to be long; a send that is slow explains the request's latency. */
enum { LONG_CALL_NS = 1000000, LONG_SEND_NS = 5000 };

static void append_object(const Timeline *timeline, ObjectId object, bool is_drawn, StepText *text)
{
    g_autoptr(GString) name = g_string_new(NULL);
    objects_append_name(timeline->facts->objects, object, name);
    g_autofree char *brief = label_shorten(name->str);
    if (is_drawn)
        g_string_append_printf(text->detail, "%s%s", text->detail->len ? ", " : "", brief);
    g_string_append_printf(text->tooltip, "\non %s", name->str);
}

static void append_outcome(const TreeCall *call, GString *label)
{
    if (!(call->flags & CALL_RETURNED)) {
        if (call->flags & CALL_TIMED && call->role != ROLE_EXEC)
            g_string_append(label, " (no return)");
    } else if (call->result < 0 && call->result > -4096 && strerrorname_np((int)-call->result)) {
        g_string_append_printf(label, ": %s", strerrorname_np((int)-call->result));
    } else if (call->role == ROLE_SEND || call->role == ROLE_RECEIVE) {
        g_string_append_printf(label, " %" PRId64 " B", call->result);
    }
}

static void describe_call(const Timeline *timeline, const Step *step, const char *key,
                          StepText *text)
{
    TreeCall call = tree_call(timeline->tree, step->id);
    bool takes_lock = call.role == ROLE_LOCK || call.role == ROLE_LOCK_SHARED;
    if (takes_lock && step->hold != NO_ID) {
        g_string_printf(text->label, "%slock%s%s", call.role == ROLE_LOCK ? "" : "read-",
                        *key ? " " : "", key);
    } else {
        g_string_erase(text->label, 0, g_str_has_prefix(text->label->str, "::") ? 2 : 0);
        append_outcome(&call, text->label);
    }
    uint64_t duration_ns = call.end_ns - call.start_ns;
    g_autofree char *duration = label_duration(duration_ns);
    if (duration_ns > 0)
        g_string_append_printf(text->tooltip, "\ntook %s", duration);
    if (duration_ns >= (call.role == ROLE_SEND ? LONG_SEND_NS : LONG_CALL_NS) ||
        (duration_ns > 0 && call.flags & CALL_WAITED))
        g_string_printf(text->detail, "%s %s", call.flags & CALL_WAITED ? "waited" : "took",
                        duration);
    ObjectId object = objects_of(timeline->facts->objects, step->id);
    /* An arrow says where a message goes better than an address does. */
    if (object != NO_ID)
        append_object(timeline, object,
                      !step_has_arrow(step) || !timeline_is_on_socket(timeline, step), text);
}

static void describe_outside(const Timeline *timeline, const Step *step, StepText *text)
{
    const Channels *channels = timeline->facts->channels;
    const End *end = channels_end(channels, channels_end_of(channels, step->id));
    g_string_assign(text->label, step->is_cause ? "from" : "to");
    g_string_append_printf(text->label, " %s", *end->remote ? end->remote : "its peer");
    g_string_printf(text->tooltip, "%s\nnot traced", text->label->str);
}

bool step_is_function(const Timeline *timeline, const Step *step)
{
    Role role = tree_call(timeline->tree, step->id).role;
    return role == ROLE_OTHER || role == ROLE_FUNCTION || role == ROLE_SAMPLE ||
           role == ROLE_THREAD_START;
}

StepText step_text_new(const Timeline *timeline, const Step *step, const char *key)
{
    const CallTree *tree = timeline->tree;
    StepText text = {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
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
        describe_call(timeline, step, key, &text);
    if (step->hold != NO_ID) {
        const Hold *hold = holds_get(timeline->facts->holds, step->hold);
        g_autofree char *held = label_duration(hold->end_ns - hold->start_ns);
        g_string_append_printf(text.tooltip, "\nthen held the lock for %s%s",
                               hold->release == NO_ID ? "at least " : "", held);
    }
    if (step->elsewhere != NO_ID) {
        g_autofree char *thread = label_thread(tree_thread(tree, step->elsewhere));
        g_string_append_printf(text.label, " → %s", thread);
    }
    return text;
}

void step_text_clear(StepText *text)
{
    g_string_free(text->label, true);
    g_string_free(text->detail, true);
    g_string_free(text->tooltip, true);
}
