#include "graphsh/profile/weights.h"

#include "common/fail.h"
#include "graphsh/causes/channels.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"
#include "graphsh/model/forest.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/objects/objects.h"
#include "graphsh/profile/pricing.h"

#include <errno.h>
#include <math.h>

typedef struct {
    const char *name;
    const char *title; /* if the name says too little */
    SampleUnit unit;   /* empty for that of the input's samples */
    uint64_t (*weigh)(const Weights *weights, InvocationId id);
    void (*prepare)(Weights *weights); /* or NULL */
    UniformCalls uniform;              /* may be left out, at a cost in time */
    /* The input supplies it if a trace watched one of `groups`, or else if `is_supplied`. */
    uint32_t groups;
    bool (*is_supplied)(const CallTree *tree);
    const char *needs; /* completes "it needs ..." */
} MetricRow;

struct Weights {
    const CallTree *tree;
    const MetricRow *metric;
    Waiting *waiting;
    Bitset *within_waits; /* the calls that waited, and all under them */
    Durations *durations;
    DurationBounds bounds; /* of all of those */
    Pricing *pricing;      /* for cost, which is in steps of 10^exponent of the model's unit */
    int exponent;
    double steps_per_unit;
};

static uint64_t weigh_call(const Weights *weights, InvocationId id)
{
    return tree_is_boundary(weights->tree, id);
}

static uint64_t weigh_samples(const Weights *weights, InvocationId id)
{
    return tree_weight_of(weights->tree, id);
}

static uint64_t weigh_waiting(const Weights *weights, InvocationId id)
{
    return waiting_ns(weights->waiting, id);
}

/* A sample within a wait, as of a spinning lock, is part of that wait's time already. */
static uint64_t weigh_both(const Weights *weights, InvocationId id)
{
    return bitset_has(weights->within_waits, id) ? weigh_waiting(weights, id)
                                                 : weigh_samples(weights, id);
}

static uint64_t weigh_time(const Weights *weights, InvocationId id)
{
    return durations_self_ns(weights->durations, id);
}

static uint64_t weigh_transfer(const Weights *weights, InvocationId id)
{
    return channels_bytes_moved(weights->tree, id);
}

/* A call that never returned counts, and one that gave up does not. */
static uint64_t weigh_locking(const Weights *weights, InvocationId id)
{
    if (!role_takes_lock(tree_role_of(weights->tree, id)))
        return 0;
    const int64_t result = tree_call(weights->tree, id).result;
    return result == 0 || result == -EOWNERDEAD;
}

static uint64_t weigh_cost(const Weights *weights, InvocationId id)
{
    const double cost = charge_total(pricing_charge(weights->pricing, id, ALL_TIME));
    return (uint64_t)round(cost * weights->steps_per_unit);
}

static uint64_t weigh_allocation(const Weights *weights, InvocationId id)
{
    if (tree_role_of(weights->tree, id) != ROLE_ALLOCATE)
        return 0;
    const TreeCall call = tree_call(weights->tree, id);
    return call.output != 0 ? call.argument : 0;
}

static void find_waits(Weights *weights)
{
    weights->waiting = waiting_new(weights->tree, WAITING_ANY);
}

static void find_all_within_waits(Weights *weights)
{
    find_waits(weights);
    const uint32_t count = tree_summary(weights->tree)->invocations;
    weights->within_waits = bitset_new(count);
    for (InvocationId id = 0; id < count; id++) {
        const InvocationId parent = tree_parent_of(weights->tree, id);
        if (weigh_waiting(weights, id) ||
            (parent != NO_ID && bitset_has(weights->within_waits, parent)))
            bitset_add(weights->within_waits, id);
    }
}

static void find_lock_waits(Weights *weights)
{
    weights->waiting = waiting_new(weights->tree, WAITING_FOR_LOCKS);
}

static void find_durations(Weights *weights)
{
    weights->durations = durations_find(weights->tree);
    for (InvocationId id = 0; id < tree_summary(weights->tree)->invocations; id++)
        weights->bounds |= durations_self_bounds(weights->durations, id);
}

static bool has_probed_calls(const CallTree *tree)
{
    return tree_summary(tree)->probed_calls > 0;
}

static bool has_samples(const CallTree *tree)
{
    return tree_sample_unit(tree) != NULL;
}

enum { GROUPS_THAT_WAIT = GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET | GROUP_FILE };

static bool has_both(const CallTree *tree)
{
    return recorded_has_cpu_samples(tree) && recorded_groups(tree) & GROUPS_THAT_WAIT;
}

/* For an empty input, a count of 0 is correct. */
static bool can_count(const CallTree *tree)
{
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++)
        if (tree_is_boundary(tree, id))
            return true;
    return !has_samples(tree);
}

#define EVERY_ROLE UINT64_MAX
#define BUT(role) (~(UINT64_C(1) << (role)))

static const MetricRow metrics[] = {
    {.name = "count",
     .unit = {"calls", "count"},
     .weigh = weigh_call,
     .uniform = {EVERY_ROLE, 1},
     .is_supplied = can_count,
     .needs = "recorded calls, and there are only samples"},
    {.name = "samples",
     .weigh = weigh_samples,
     .uniform.roles = EVERY_ROLE,
     .is_supplied = has_samples,
     .needs = "samples, and there are none"},
    {.name = "cpu",
     .unit = {"cpu", "nanoseconds"},
     .weigh = weigh_samples,
     .uniform.roles = EVERY_ROLE,
     .is_supplied = recorded_has_cpu_samples,
     .needs = "samples of CPU time, as from heddle record --sample 997"},
    {.name = "both",
     .title = "cpu and wait",
     .unit = {"cpu+wait", "nanoseconds"},
     .weigh = weigh_both,
     .uniform.roles = EVERY_ROLE,
     .prepare = find_all_within_waits,
     .is_supplied = has_both,
     .needs = "a trace recorded with --sample, and with --watch lock, thread, socket or file"},
    {.name = "wait",
     .unit = {"wait", "nanoseconds"},
     .weigh = weigh_waiting,
     .uniform.roles = EVERY_ROLE,
     .prepare = find_waits,
     .groups = GROUPS_THAT_WAIT,
     .needs = "a trace recorded with --watch lock, thread, socket or file"},
    {.name = "contention",
     .unit = {"contention", "nanoseconds"},
     .weigh = weigh_waiting,
     .uniform.roles = EVERY_ROLE,
     .prepare = find_lock_waits,
     .groups = GROUP_LOCK,
     .needs = "a trace recorded with --watch lock"},
    {.name = "time",
     .unit = {"time", "nanoseconds"},
     .weigh = weigh_time,
     .uniform.roles = EVERY_ROLE,
     .prepare = find_durations,
     .is_supplied = has_probed_calls,
     .needs = "functions that probes watched, as with heddle record --at"},
    {.name = "bytes",
     .unit = {"transferred", "bytes"},
     .weigh = weigh_transfer,
     .uniform.roles = BUT(ROLE_SEND) & BUT(ROLE_RECEIVE),
     .groups = GROUP_SOCKET | GROUP_FILE,
     .needs = "a trace recorded with --watch socket or file"},
    {.name = "allocated",
     .unit = {"alloc_space", "bytes"},
     .weigh = weigh_allocation,
     .uniform.roles = BUT(ROLE_ALLOCATE),
     .groups = GROUP_MEMORY,
     .needs = "a trace recorded with --watch memory"},
    {.name = "locks",
     .unit = {"locks", "count"},
     .weigh = weigh_locking,
     .groups = GROUP_LOCK,
     .needs = "a trace recorded with --watch lock"},
    {.name = "cost", .unit = {"cost", ""}, .weigh = weigh_cost},
};

const char *weights_metric_name(size_t index)
{
    return index < G_N_ELEMENTS(metrics) ? metrics[index].name : NULL;
}

static bool is_supplied(const MetricRow *metric, const CallTree *tree)
{
    return recorded_groups(tree) & metric->groups ||
           (metric->is_supplied && metric->is_supplied(tree));
}

static const MetricRow *find_metric(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (g_ascii_strcasecmp(name, metrics[i].name) == 0)
            return &metrics[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", metrics[i].name);
    }
    fail(error, "there is no metric '%s'; choose from %s", name, known->str);
    return NULL;
}

static void set_step(Weights *weights, int exponent)
{
    weights->exponent = exponent;
    weights->steps_per_unit = exp10(-exponent);
}

static bool set_prices(Weights *weights, Prices *prices, GError **error)
{
    int exponent;
    weights->pricing = pricing_new(weights->tree, prices, error);
    if (!weights->pricing || !pricing_choose_step(weights->pricing, &exponent, error))
        return false;
    set_step(weights, exponent);
    return true;
}

Weights *weights_new(const CallTree *tree, const char *by, Prices *prices, GError **error)
{
    const char *fallback = recorded_has_cpu_samples(tree) ? "cpu"
                           : has_samples(tree)            ? "samples"
                                                          : "count";
    const MetricRow *metric = find_metric(by ? by : fallback, error);
    if (!metric)
        return NULL;
    const bool is_cost = metric->weigh == weigh_cost;
    if (!is_cost && !is_supplied(metric, tree)) {
        fail(error, "this input cannot be weighed by %s: that needs %s", metric->name,
             metric->needs);
        return NULL;
    }
    g_autoptr(Weights) weights = g_new(Weights, 1);
    *weights = (Weights){.tree = tree, .metric = metric};
    if (metric->prepare)
        metric->prepare(weights);
    return !is_cost || set_prices(weights, prices, error) ? g_steal_pointer(&weights) : NULL;
}

void weights_free(Weights *weights)
{
    if (!weights)
        return;
    waiting_free(weights->waiting);
    durations_free(weights->durations);
    pricing_free(weights->pricing);
    g_free(weights->within_waits);
    g_free(weights);
}

const char *weights_name(const Weights *weights)
{
    return weights->metric->name;
}

uint32_t weights_groups(const Weights *weights)
{
    return weights->metric->groups;
}

bool weights_has_samples(const Weights *weights)
{
    return weights->metric->weigh == weigh_samples || weights->metric->weigh == weigh_both;
}

const char *weights_title(const Weights *weights)
{
    if (weights->metric->title)
        return weights->metric->title;
    if (weights->bounds != DURATION_EXACT)
        return "time, partly from bounds";
    if (weights->pricing && pricing_lacks_cpu(weights->pricing))
        return "cost without unsampled CPU time";
    return weights->metric->unit.kind ? weights->metric->name : weights_unit(weights).kind;
}

const Durations *weights_durations(const Weights *weights)
{
    return weights->durations;
}

const char *weights_cost_unit(const Weights *weights)
{
    return weights->pricing ? pricing_prices(weights->pricing)->unit : NULL;
}

int weights_exponent(const Weights *weights)
{
    return weights->exponent;
}

double weights_amount(const Weights *weights, double value)
{
    return amount_of_steps(value, weights->exponent);
}

void weights_share_step(Weights *one, Weights *other)
{
    const int exponent = MAX(one->exponent, other->exponent);
    set_step(one, exponent);
    set_step(other, exponent);
}

char *weights_format_cost(const Weights *weights, double value)
{
    return prices_format(pricing_prices(weights->pricing), weights_amount(weights, value),
                         PRICES_USUAL_DIGITS);
}

SampleUnit weights_unit(const Weights *weights)
{
    if (weights->pricing) {
        g_autofree char *step =
            g_strdup_printf("×1e%d %s", weights->exponent, weights_cost_unit(weights));
        return (SampleUnit){"cost", g_intern_string(step)};
    }
    if (weights->bounds != DURATION_EXACT)
        return (SampleUnit){"time_with_bounds", weights->metric->unit.unit};
    return weights->metric->unit.kind ? weights->metric->unit : *tree_sample_unit(weights->tree);
}

char *weights_format(const Weights *weights, uint64_t value)
{
    if (weights->pricing)
        return weights_format_cost(weights, (double)value);
    const char *unit = weights_unit(weights).unit;
    if (g_str_equal(unit, "nanoseconds"))
        return label_duration(value);
    if (g_str_equal(unit, "bytes"))
        return label_bytes(value);
    return g_strdup_printf("%" G_GUINT64_FORMAT "%s%s", value,
                           g_str_equal(unit, "count") ? "" : " ",
                           g_str_equal(unit, "count") ? "" : unit);
}

uint64_t weights_of(const Weights *weights, InvocationId id)
{
    return weights->metric->weigh(weights, id);
}

uint64_t weights_of_within(const Weights *weights, InvocationId id, TimeWindow window)
{
    return weights->metric->weigh == weigh_waiting ? waiting_ns_within(weights->waiting, id, window)
                                                   : weights_of(weights, id);
}

UniformCalls weights_uniform_calls(const Weights *weights)
{
    return weights->metric->uniform;
}

Graph *weights_cut_links(const Graph *graph)
{
    g_autoptr(GArray) kept = ARRAY_OF(Link);
    FOR_EACH(Link, link, graph->links)
        if (!waiting_can_block(tree_role_of(graph->tree, link->effect)))
            g_array_append_vals(kept, link, 1);
    if (kept->len == graph->links->len)
        return NULL;
    Graph *cut = graph_copy(graph);
    graph_clear_links(cut);
    graph_add_links(cut, kept);
    return cut;
}

Graph *weights_drop_weightless(const Weights *weights, const Graph *graph)
{
    const CallTree *tree = graph->tree;
    const UniformCalls uniform = weights_uniform_calls(weights);
    const uint64_t lock_roles = ~(BUT(ROLE_LOCK) & BUT(ROLE_LOCK_SHARED) & BUT(ROLE_UNLOCK));
    if (uniform.weight != 0 || lock_roles & ~uniform.roles || weights_has_samples(weights) ||
        graph->links->len > 0)
        return NULL;
    g_autoptr(Bitset) kept = bitset_new(graph->members->size);
    const Bitset *calls = tree_calls_but_instant_locks(tree);
    BITSET_FOR_EACH(call, calls)
        if (weights_of_quickly(weights, uniform, tree, call) > 0)
            for (InvocationId id = call; id != NO_ID && !bitset_has(kept, id);
                 id = tree_parent_of(tree, id))
                bitset_add(kept, id);
    Graph *weighty = graph_copy(graph);
    bitset_intersect(weighty->members, kept);
    bitset_intersect(weighty->hidden, kept);
    return weighty;
}

InvocationId *weights_find_callers(const Graph *graph)
{
    g_autoptr(Graph) cut = weights_cut_links(graph);
    return forest_find_callers(cut ?: graph);
}

uint64_t *weights_self(const Weights *weights, const Graph *graph)
{
    uint64_t *self = g_new0(uint64_t, graph->members->size);
    BITSET_FOR_EACH(id, graph->members)
        self[id] = weights_of(weights, id);
    if (bitset_next(graph->hidden, 0) == NO_ID)
        return self;
    g_autofree InvocationId *callers = weights_find_callers(graph);
    BITSET_FOR_EACH(id, graph->hidden)
        if (callers[id] != NO_ID)
            self[callers[id]] += weights_of(weights, id);
    return self;
}

Bitset *weights_counted(const Graph *graph)
{
    Bitset *counted = bitset_copy(graph->members);
    if (bitset_next(graph->hidden, 0) == NO_ID)
        return counted;
    g_autofree InvocationId *callers = weights_find_callers(graph);
    BITSET_FOR_EACH(id, graph->hidden)
        if (callers[id] != NO_ID)
            bitset_add(counted, id);
    return counted;
}
