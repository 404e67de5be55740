#include "graphsh/profile/selection.h"

#include "common/fail.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"

/* One end of a window. A mark gives an id, as ids ascend with the start of calls. */
typedef struct {
    InvocationId id;
    uint64_t time_ns;
    uint32_t mark; /* its index, or NO_ID */
} Bound;

static bool parse_time(const char *text, uint64_t *time_ns)
{
    char *unit;
    const double value = g_ascii_strtod(text, &unit);
    double unit_ns;
    unit += *unit == ' ';
    if (!g_ascii_isdigit(text[*text == '.']) ||
        !amount_find_unit(*unit ? unit : "s", DIMENSION_TIME, &unit_ns, NULL))
        return false;
    *time_ns = (uint64_t)MIN(value * unit_ns + 0.5, 1e19);
    return true;
}

static uint32_t find_mark(const CallTree *tree, const char *text, uint32_t first)
{
    for (uint32_t i = first; i < tree_summary(tree)->marks; i++)
        if (g_str_equal(tree_mark(tree, i)->text, text))
            return i;
    return NO_ID;
}

static bool read_bound(const CallTree *tree, const char *text, uint32_t first_mark, Bound *bound,
                       GError **error)
{
    bound->mark = find_mark(tree, text, first_mark);
    if (bound->mark != NO_ID)
        bound->id = tree_mark(tree, bound->mark)->next;
    else if (find_mark(tree, text, 0) != NO_ID)
        return fail(error, "the window is empty: no mark '%s' comes after its start", text);
    else if (!parse_time(text, &bound->time_ns))
        return fail(error, "'%s' is neither a time, such as 1.5s or 200ms, nor one of `marks`",
                    text);
    return true;
}

static bool has_times(const CallTree *tree)
{
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++)
        if (tree_call_of(tree, id) != NO_ID || tree_first_sample_ns(tree, id))
            return true;
    return false;
}

/* The first recorded call that began at `time_ns` or later, or the number of invocations. */
static InvocationId first_call_from(const CallTree *tree, uint64_t time_ns)
{
    InvocationId low = 0, high = tree_summary(tree)->invocations;
    while (low < high) {
        const InvocationId middle = low + (high - low) / 2;
        InvocationId call = middle;
        while (call < high && tree_call_of(tree, call) == NO_ID)
            call++;
        if (call < high && tree_call(tree, call).start_ns < time_ns)
            low = call + 1;
        else
            high = middle;
    }
    return low;
}

static void add_calls(Bitset *calls, const CallTree *tree, InvocationId first, InvocationId end)
{
    for (InvocationId id = first; id < end; id++)
        if (tree_call_of(tree, id) != NO_ID)
            bitset_add(calls, id);
}

/* Those that a sample saw first. Unlike calls, they are not strictly in order of time. */
static void add_sampled(Bitset *chosen, const CallTree *tree, Bound start, Bound end)
{
    const InvocationId end_id = end.mark != NO_ID ? end.id : tree_summary(tree)->invocations;
    for (InvocationId id = start.id; id < end_id; id++) {
        if (!tree_is_sampled(tree, id) || tree_call_of(tree, id) != NO_ID)
            continue;
        const uint64_t time_ns = tree_first_sample_ns(tree, id);
        if (time_ns && time_ns >= start.time_ns && time_ns < end.time_ns)
            bitset_add(chosen, id);
    }
}

bool selection_keep_window(Bitset *chosen, const CallTree *tree, const char *from, const char *to,
                           GError **error)
{
    if (!has_times(tree))
        return fail(error, "a time window needs a recording, and this input has no times");
    Bound start = {.mark = NO_ID}, end = {.time_ns = UINT64_MAX, .mark = NO_ID};
    if ((from && !read_bound(tree, from, 0, &start, error)) ||
        (to && !read_bound(tree, to, start.mark == NO_ID ? 0 : start.mark + 1, &end, error)))
        return false;
    if (start.mark == NO_ID && end.mark == NO_ID && end.time_ns < start.time_ns)
        return fail(error, "the window is empty: %s is before %s", to, from);
    g_autoptr(Bitset) calls = bitset_new(chosen->size);
    add_calls(calls, tree, start.mark != NO_ID ? start.id : first_call_from(tree, start.time_ns),
              end.mark != NO_ID ? end.id : first_call_from(tree, end.time_ns));
    add_sampled(calls, tree, start, end);
    bitset_intersect(chosen, calls);
    return true;
}

bool selection_keep_marked(Bitset *chosen, const CallTree *tree, const char *mark, GError **error)
{
    const TreeSummary *summary = tree_summary(tree);
    uint32_t i = find_mark(tree, mark, 0);
    if (i == NO_ID)
        return fail(error, "there is no mark '%s'; `marks` lists them", mark);
    g_autoptr(Bitset) calls = bitset_new(chosen->size);
    for (; i != NO_ID; i = find_mark(tree, mark, i + 1)) {
        const Bound start = {.id = tree_mark(tree, i)->next, .mark = i};
        const Bound end = {i + 1 < summary->marks ? tree_mark(tree, i + 1)->next
                                                  : summary->invocations,
                           UINT64_MAX, i + 1};
        add_calls(calls, tree, start.id, end.id);
        add_sampled(calls, tree, start, end);
    }
    bitset_intersect(chosen, calls);
    return true;
}

typedef bool ThreadTest(const CallTree *tree, const TreeThread *thread, const char *word);

static bool is_number(const char *word, uint32_t number)
{
    return g_ascii_string_to_unsigned(word, 10, number, number, NULL, NULL);
}

static bool is_of_process(const CallTree *tree, const TreeThread *thread, const char *word)
{
    g_autofree char *program = g_path_get_basename(thread->program);
    return (thread->pid && is_number(word, thread->pid)) ||
           (*thread->program &&
            (g_pattern_match_simple(word, program) || g_str_equal(word, thread->program) ||
             g_pattern_match_simple(word, label_process(tree, thread))));
}

static bool is_thread(const CallTree *tree G_GNUC_UNUSED, const TreeThread *thread,
                      const char *word)
{
    return is_number(word + (*word == 't'), thread->number) ||
           g_pattern_match_simple(word, thread->name);
}

static bool keep_threads(Bitset *chosen, const CallTree *tree, const char *list, ThreadTest *test,
                         const char *noun, GError **error)
{
    const uint32_t count = tree_summary(tree)->threads;
    g_autoptr(Bitset) threads = bitset_new(count);
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    if (!*words)
        return fail(error, "no %s is named", noun);
    for (char **word = words; *word; word++) {
        bool is_known = false;
        g_strstrip(*word);
        for (TreeThreadId id = 0; id < count && **word; id++) {
            if (test(tree, tree_thread(tree, id), *word)) {
                bitset_add(threads, id);
                is_known = true;
            }
        }
        if (!is_known)
            return fail(error, "there is no %s '%s'; `threads` lists them", noun, *word);
    }
    BITSET_FOR_EACH(id, chosen)
        if (!bitset_has(threads, tree_thread_of(tree, id)))
            bitset_remove(chosen, id);
    return true;
}

bool selection_keep_processes(Bitset *chosen, const CallTree *tree, const char *list,
                              GError **error)
{
    return keep_threads(chosen, tree, list, is_of_process, "process", error);
}

bool selection_keep_threads(Bitset *chosen, const CallTree *tree, const char *list, GError **error)
{
    return keep_threads(chosen, tree, list, is_thread, "thread", error);
}

static bool holds(const Bitset *set, uint32_t id)
{
    return id != NO_ID && bitset_has(set, id);
}

bool selection_keep_lock(Bitset *chosen, const Objects *objects, const char *name, GError **error)
{
    g_autoptr(Bitset) locks = bitset_new(objects_count(objects));
    g_autoptr(GPatternSpec) glob = g_pattern_spec_new(name);
    g_autoptr(GString) own = g_string_new(NULL);
    for (ObjectId id = 0; id < locks->size; id++) {
        objects_append_name(objects, id, g_string_truncate(own, 0));
        if (objects_get(objects, id)->kind != OBJECT_CHANNEL &&
            (is_number(name, id) || g_pattern_spec_match_string(glob, own->str)))
            bitset_add(locks, id);
    }
    if (bitset_next(locks, 0) == NO_ID)
        return fail(error, "there is no lock '%s'; `objects` lists them", name);
    BITSET_FOR_EACH(id, chosen)
        if (!holds(locks, objects_of(objects, id)) && !holds(locks, objects_mutex_of(objects, id)))
            bitset_remove(chosen, id);
    return true;
}

bool selection_keep_connection(Bitset *chosen, const Channels *channels, const Requests *requests,
                               const char *address, GError **error)
{
    const bool is_port = g_ascii_string_to_unsigned(address, 10, 0, UINT16_MAX, NULL, NULL);
    g_autofree char *text = g_strconcat(is_port ? "*:" : "", address, NULL);
    g_autoptr(GPatternSpec) glob = g_pattern_spec_new(text);
    g_autoptr(Bitset) ends = bitset_new(channels_count(channels));
    for (EndId id = 0; id < ends->size; id++) {
        const End *end = channels_end(channels, id);
        if ((*end->local && g_pattern_spec_match_string(glob, end->local)) ||
            (*end->remote && g_pattern_spec_match_string(glob, end->remote)))
            bitset_add(ends, id);
    }
    if (bitset_next(ends, 0) == NO_ID)
        return fail(error, "no connection has the address '%s'; `objects` lists them", address);
    BITSET_FOR_EACH(id, chosen) {
        const RequestId request = requests_of(requests, id);
        if (!holds(ends, channels_end_of(channels, id)) &&
            (request == NO_ID || !holds(ends, requests_get(requests, request)->connection)))
            bitset_remove(chosen, id);
    }
    return true;
}

Graph *selection_graph(const Graph *source, const Bitset *chosen)
{
    g_autoptr(Bitset) present = bitset_copy(source->members);
    bitset_unite(present, source->hidden);
    g_autoptr(Bitset) kept = bitset_copy(chosen);
    bitset_intersect(kept, present);
    /* A link's cause is a call in its own right, and stays only if it was chosen. */
    BITSET_FOR_EACH(first, kept) {
        for (InvocationId id = first; !bitset_has(source->linked, id);) {
            id = tree_parent_of(source->tree, id);
            if (!holds(present, id) || bitset_has(kept, id))
                break;
            bitset_add(kept, id);
        }
    }
    Graph *graph = graph_copy(source);
    bitset_intersect(graph->members, kept);
    bitset_intersect(graph->hidden, kept);
    return graph;
}
