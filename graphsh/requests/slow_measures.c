#include "graphsh/requests/slow_measures.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/format/label.h"
#include "graphsh/objects/objects.h"
#include "graphsh/requests/time_words.h"

struct Measures {
    Context *context;
    GArray *all;          /* Measure */
    GHashTable *by_words; /* to 1 + the id */
    GHashTable *by_call;  /* spares making the words for each call */
};

static void clear_measure(void *data)
{
    const Measure *measure = data;
    g_free(measure->program);
    g_free(measure->place);
}

Measures *measures_new(Context *context)
{
    Measures *measures = g_new(Measures, 1);
    *measures =
        (Measures){context, ARRAY_OF(Measure),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), id_table_new()};
    g_array_set_clear_func(measures->all, clear_measure);
    return measures;
}

void measures_free(Measures *measures)
{
    g_array_unref(measures->all);
    g_hash_table_unref(measures->by_words);
    g_hash_table_unref(measures->by_call);
    g_free(measures);
}

uint32_t measures_count(const Measures *measures)
{
    return measures->all->len;
}

const Measure *measures_get(const Measures *measures, MeasureId id)
{
    return &g_array_index(measures->all, Measure, id);
}

static MeasureId intern(Measures *measures, MeasureKind kind, CriticalState state,
                        const char *program, const char *place)
{
    g_autofree char *key = g_strdup_printf("%d %d %s/%s", kind, state, program, place);
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(measures->by_words, key));
    if (known)
        return known - 1;
    const Measure measure = {kind, state, g_strdup(program), g_strdup(place), NO_ID};
    g_array_append_val(measures->all, measure);
    g_hash_table_insert(measures->by_words, g_steal_pointer(&key),
                        GUINT_TO_POINTER(measures->all->len));
    return measures->all->len - 1;
}

static void add_reading(GArray *readings, MeasureId measure, uint64_t value, uint64_t longest_ns)
{
    if (value > 0)
        g_array_append_vals(readings, &(Reading){measure, value, longest_ns}, 1);
}

static const char *program_of(const CallTree *tree, InvocationId call)
{
    return label_process_of(tree, call);
}

static void read_times(Measures *measures, RequestId id, GArray *readings)
{
    g_autoptr(TimeShares) shares = time_shares_find(measures->context, id);
    g_autoptr(GString) words = g_string_new(NULL);
    FOR_EACH(TimeShare, share, shares->places) {
        const CriticalState state = share->step.kind;
        const char *program = program_of(measures->context->tree, share->step.call);
        const uint64_t stalled_ns = MIN(share->stalled_ns, share->total_ns);
        const MeasureId whole = intern(measures, MEASURE_STATE, state, program, "");
        add_reading(readings, whole, share->total_ns - stalled_ns, 0);
        add_reading(readings, intern(measures, MEASURE_RECORDER, 0, "", ""), stalled_ns, 0);
        /* Where a thread loses its processor is a matter of chance. */
        if (state == CRITICAL_PREEMPTED)
            continue;
        time_words_append_place(shares, share, g_string_truncate(words, 0));
        if (share->step.is_unmeasured)
            g_string_append(words, ", or blocked");
        const MeasureId place = intern(measures, MEASURE_PLACE, state, program, words->str);
        g_array_index(measures->all, Measure, place).whole = whole;
        add_reading(readings, place, share->total_ns - stalled_ns,
                    share->step.end_ns - share->step.start_ns);
    }
}

static MeasureId find_call_measure(Measures *measures, InvocationId call)
{
    const CallTree *tree = measures->context->tree;
    const Objects *objects = context_objects(measures->context);
    const ObjectId lock =
        role_takes_lock(tree_role_of(tree, call)) ? objects_of(objects, call) : NO_ID;
    const TreeFunctionId caller = time_shares_named_caller(tree, call);
    const uint64_t functions = (uint64_t)tree_function_of(tree, call) << 32 | caller;
    const uint64_t subject = (uint64_t)tree_thread_of(tree, call) << 32 | lock;
    MeasureId id = id_table_get(measures->by_call, functions, subject);
    if (id != NO_ID)
        return id;
    g_autoptr(GString) words = g_string_new(NULL);
    if (lock != NO_ID) {
        /* The stem, so that the locks of one kind of object count together. */
        g_autofree char *name = label_shorten(objects_get(objects, lock)->stem);
        g_string_append(words, name);
    } else {
        time_words_append_function(tree, "", tree_function_of(tree, call), words);
        time_words_append_function(tree, " under ", caller, words);
    }
    id = intern(measures, lock != NO_ID ? MEASURE_LOCK : MEASURE_CALL, 0, program_of(tree, call),
                words->str);
    id_table_set(measures->by_call, functions, subject, id);
    return id;
}

static MeasureId find_backend_measure(Measures *measures, ExchangeId id)
{
    Context *context = measures->context;
    const Exchange *call = exchanges_get(context_exchanges(context), id);
    const char *server = channels_end(context_channels(context), call->end)->remote;
    g_autofree char *words = g_strdup_printf("%s to %s", call->operation ?: "call",
                                             *server ? server : "another process");
    return intern(measures, MEASURE_BACKEND, 0, program_of(context->tree, call->call.first), words);
}

static void read_counts(Measures *measures, RequestId id, GArray *readings)
{
    const Requests *requests = context_requests(measures->context);
    g_autoptr(GArray) family = requests_family(requests, id);
    g_autoptr(GArray) calls = ARRAY_OF(InvocationId);
    g_autoptr(GArray) backend_calls = ARRAY_OF(ExchangeId);
    FOR_EACH(RequestId, member, family) {
        requests_append_calls(requests, *member, calls);
        requests_append_passed_calls(requests, *member, calls);
        requests_append_backend_calls(requests, *member, backend_calls);
    }
    FOR_EACH(InvocationId, call, calls)
        if (tree_role_of(measures->context->tree, *call) != ROLE_UNLOCK)
            add_reading(readings, find_call_measure(measures, *call), 1, 0);
    FOR_EACH(ExchangeId, call, backend_calls)
        add_reading(readings, find_backend_measure(measures, *call), 1, 0);
}

static int compare_by_measure(const void *left, const void *right)
{
    return COMPARE(((const Reading *)left)->measure, ((const Reading *)right)->measure);
}

GArray *measures_read(Measures *measures, RequestId id)
{
    g_autoptr(GArray) parts = ARRAY_OF(Reading);
    read_times(measures, id, parts);
    read_counts(measures, id, parts);
    g_array_sort(parts, compare_by_measure);
    GArray *sums = ARRAY_OF(Reading);
    Reading *sum = NULL;
    FOR_EACH(Reading, part, parts) {
        if (sum && sum->measure == part->measure) {
            sum->value += part->value;
            sum->longest_ns = MAX(sum->longest_ns, part->longest_ns);
        } else {
            g_array_append_vals(sums, part, 1);
            sum = &g_array_index(sums, Reading, sums->len - 1);
        }
    }
    return sums;
}

uint64_t readings_value(const GArray *readings, MeasureId id)
{
    const Reading *all = (const Reading *)readings->data;
    const uint32_t at = BISECT(i, 0, readings->len, all[i].measure < id);
    return at < readings->len && all[at].measure == id ? all[at].value : 0;
}
