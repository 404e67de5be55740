#include "graphsh/import/trace_set.h"

#include "common/order.h"
#include "common/parallel.h"
#include "graphsh/import/clocks.h"
#include "graphsh/import/traces.h"
#include "graphsh/model/progress.h"

typedef struct {
    TraceFile *file;
    const char *name;
    GArray *milestones; /* TraceMilestone; NULL until it is outlined */
    uint64_t origin_ns;
} SetMember;

struct TraceSet {
    GArray *members;
    const AddressMap *address_map;
    uint64_t start_ns, end_ns, realtime_ns;
};

static SetMember *member_at(const TraceSet *set, uint32_t index)
{
    return &g_array_index(set->members, SetMember, index);
}

static void clear_member(void *element)
{
    SetMember *member = element;
    trace_file_free(member->file);
    g_clear_pointer(&member->milestones, g_array_unref);
}

TraceSet *trace_set_new(const AddressMap *address_map)
{
    TraceSet *set = g_new(TraceSet, 1);
    *set = (TraceSet){
        .members = ARRAY_OF(SetMember), .address_map = address_map, .start_ns = UINT64_MAX};
    g_array_set_clear_func(set->members, clear_member);
    return set;
}

void trace_set_free(TraceSet *set)
{
    g_array_unref(set->members);
    g_free(set);
}

void trace_set_add(TraceSet *set, TraceFile *file, const char *name)
{
    /* There may be more files than descriptors. */
    enum { MOST_OPEN_FILES = 64 };
    if (set->members->len >= MOST_OPEN_FILES)
        trace_file_hold_in_memory(file);
    g_array_append_vals(set->members, &(SetMember){.file = file, .name = name}, 1);
}

uint32_t trace_set_count(const TraceSet *set)
{
    return set->members->len;
}

uint64_t trace_set_most_weight(const TraceSet *set)
{
    uint64_t weight = 0;
    FOR_EACH(const SetMember, member, set->members)
        weight += trace_file_most_weight(member->file);
    return weight;
}

static uint64_t end_of(const SetMember *member)
{
    return g_array_index(member->milestones, TraceMilestone, member->milestones->len - 1).time_ns;
}

/* A trace that lies outside the window has no calls in it, and still sets the clock. */
static TraceWindow own_window(const SetMember *member, TraceWindow window)
{
    const uint64_t origin_ns = member->origin_ns;
    if (trace_window_is_whole(&window))
        return window;
    if (window.to_ns < origin_ns || window.from_ns > origin_ns + end_of(member))
        return (TraceWindow){.from_ns = 1, .to_ns = 0};
    window.from_ns -= MIN(window.from_ns, origin_ns);
    window.to_ns -= window.to_ns == UINT64_MAX ? 0 : origin_ns;
    return window;
}

uint64_t trace_set_least_calls(const TraceSet *set, TraceWindow window)
{
    uint64_t calls = 0;
    FOR_EACH(const SetMember, member, set->members)
        calls += trace_file_least_calls(member->file, own_window(member, window));
    return calls;
}

typedef struct {
    const TraceSet *set;
    TraceWindow window;
    Trace **traces;
    GError **errors;
} SetLoading;

static void load_member(void *data, uint32_t index)
{
    const SetLoading *loading = data;
    const SetMember *member = member_at(loading->set, index);
    loading->traces[index] =
        trace_file_load(member->file, own_window(member, loading->window),
                        index == 0 ? progress_advance : NULL, &loading->errors[index]);
}

bool trace_set_read(const TraceSet *set, TraceWindow window, TreeBuilder *builder,
                    GPtrArray *warnings, GError **error)
{
    const uint32_t count = set->members->len;
    g_autofree Trace **loaded = g_new0(Trace *, count);
    g_autofree GError **errors = g_new0(GError *, count);
    if (count > 0)
        progress_begin("reading events", trace_file_size(member_at(set, 0)->file));
    parallel_for(count, count, load_member, &(SetLoading){set, window, loaded, errors});
    g_autoptr(GPtrArray) traces = g_ptr_array_new();
    bool has_failed = false;
    for (uint32_t i = 0; i < count; i++) {
        if (loaded[i]) {
            builder_keep_trace(builder, loaded[i]);
            g_ptr_array_add(traces, loaded[i]);
            traces_list_flaws(loaded[i], member_at(set, i)->name, warnings);
        } else {
            g_propagate_error(has_failed ? NULL : error, errors[i]);
            has_failed = true;
        }
    }
    return !has_failed && traces_read(traces, set->address_map, builder, warnings, error);
}

bool trace_set_outline(TraceSet *set, GError **error)
{
    if (set->start_ns != UINT64_MAX)
        return true;
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_close);
    FOR_EACH(SetMember, member, set->members) {
        TraceOutline outline;
        if (!trace_file_outline(member->file, &outline, error))
            return false;
        g_ptr_array_add(traces, outline.trace);
        member->milestones = outline.milestones;
    }
    g_autofree uint64_t *origins_ns = clocks_place_roughly(traces);
    for (uint32_t i = 0; i < traces->len; i++) {
        SetMember *member = member_at(set, i);
        member->origin_ns = origins_ns[i];
        const uint64_t start_ns = g_array_index(member->milestones, TraceMilestone, 0).time_ns;
        set->start_ns = MIN(set->start_ns, member->origin_ns + start_ns);
        set->end_ns = MAX(set->end_ns, member->origin_ns + end_of(member));
    }
    set->realtime_ns = trace_host(traces->pdata[0])->realtime_ns - origins_ns[0];
    return true;
}

uint64_t trace_set_start_ns(const TraceSet *set)
{
    return set->start_ns;
}

uint64_t trace_set_end_ns(const TraceSet *set)
{
    return set->end_ns;
}

uint64_t trace_set_origin_ns(const TraceSet *set, uint32_t index)
{
    return member_at(set, index)->origin_ns;
}

uint64_t trace_set_realtime_ns(const TraceSet *set)
{
    return set->realtime_ns;
}

static uint64_t interpolate(const GArray *milestones, uint64_t time_ns)
{
    const TraceMilestone *all = (const TraceMilestone *)milestones->data;
    const uint32_t next = BISECT(i, 0, milestones->len, all[i].time_ns <= time_ns);
    if (next == 0 || next == milestones->len)
        return next ? all[next - 1].weight : 0;
    const TraceMilestone before = all[next - 1], after = all[next];
    const double share =
        (double)(time_ns - before.time_ns) / (double)(after.time_ns - before.time_ns);
    return before.weight + (uint64_t)(share * (double)(after.weight - before.weight));
}

uint64_t trace_set_weight_by(const TraceSet *set, uint64_t time_ns)
{
    uint64_t weight = 0;
    FOR_EACH(const SetMember, member, set->members)
        if (time_ns >= member->origin_ns)
            weight += interpolate(member->milestones, time_ns - member->origin_ns);
    return weight;
}
