#include "graphsh/budgets/metric.h"

#include "common/fail.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"

static const struct {
    const char *name, *unit;
    MetricKind kind;
    uint32_t groups;
} OWN[] = {
    {"cost", NULL, METRIC_COST, 0},
    {"cpu", "nanoseconds", METRIC_CPU, 0},
    {"threads", "count", METRIC_THREADS, GROUP_THREAD},
    {"members", "count", METRIC_MEMBERS, 0},
};

static bool is_own(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OWN); i++)
        if (g_str_equal(name, OWN[i].name))
            return true;
    return false;
}

const char *metric_name(size_t index)
{
    for (size_t i = 0; weights_metric_name(i); i++)
        if (!is_own(weights_metric_name(i)) && index-- == 0)
            return weights_metric_name(i);
    return index < G_N_ELEMENTS(OWN) ? OWN[index].name : NULL;
}

static const char *find_name(const char *typed, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; metric_name(i); i++) {
        if (g_ascii_strcasecmp(typed, metric_name(i)) == 0)
            return metric_name(i);
        g_string_append_printf(known, "%s, ", metric_name(i));
    }
    fail(error, "there is no metric '%s'; choose from %sdeadlocks", typed, known->str);
    return NULL;
}

/* Without its start, a thread that makes no other call is not seen. */
static bool check_threads(const CallTree *tree, GError **error)
{
    if (tree_trace_count(tree) > 0)
        return recorded_groups(tree) & GROUP_THREAD ||
               fail(error, "threads were not recorded: add thread to heddle's --watch");
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        if (tree_thread(tree, id)->stands_for_all)
            return fail(error, "the input does not tell one thread from another");
    return true;
}

static bool prepare(Metric *metric, Prices *prices, GError **error)
{
    const CallTree *tree = metric->tree;
    switch (metric->kind) {
    case METRIC_WEIGHT:
        metric->weights = weights_new(tree, metric->name, NULL, error);
        metric->unit = metric->weights ? weights_unit(metric->weights).unit : NULL;
        metric->groups = metric->weights ? weights_groups(metric->weights) : 0;
        return metric->weights != NULL;
    case METRIC_COST:
        metric->pricing = pricing_new(tree, prices, error);
        metric->unit = metric->pricing ? prices->unit : NULL;
        metric->cpu_rate = metric->pricing ? pricing_cpu_rate(metric->pricing) : 0;
        return metric->pricing != NULL;
    case METRIC_CPU:
        metric->cpu_rate = 1;
        return recorded_has_cpu_samples(tree) || tree_trace_count(tree) > 0 ||
               fail(error, "the input has no CPU time");
    case METRIC_THREADS:
        return check_threads(tree, error);
    default:
        return true;
    }
}

Metric *metric_new(const CallTree *tree, const char *word, Prices *prices, GError **error)
{
    const char *name = find_name(word, error);
    if (!name)
        return NULL;
    g_autoptr(Metric) metric = g_new(Metric, 1);
    *metric = (Metric){.tree = tree, .name = name};
    for (size_t i = 0; i < G_N_ELEMENTS(OWN); i++)
        if (g_str_equal(name, OWN[i].name))
            *metric = (Metric){tree, OWN[i].kind, name, OWN[i].unit, .groups = OWN[i].groups};
    return prepare(metric, prices, error) ? g_steal_pointer(&metric) : NULL;
}

void metric_free(Metric *metric)
{
    weights_free(metric->weights);
    pricing_free(metric->pricing);
    g_free(metric);
}

Charge metric_read(const Metric *metric, InvocationId id, TimeWindow window)
{
    switch (metric->kind) {
    case METRIC_WEIGHT:
        return (Charge){{(double)weights_of_within(metric->weights, id, window)}};
    case METRIC_COST:
        return pricing_charge(metric->pricing, id, window);
    case METRIC_CPU: {
        const uint64_t weight = tree_weight_of(metric->tree, id);
        const bool is_cpu = weight > 0 && recorded_has_cpu_samples(metric->tree);
        return (Charge){{[PRICE_CPU] = is_cpu ? (double)weight : 0}};
    }
    default:
        return (Charge){{1}};
    }
}

static Dimension dimension_of(const Metric *metric)
{
    return g_str_equal(metric->unit, "nanoseconds") ? DIMENSION_TIME
           : g_str_equal(metric->unit, "bytes")     ? DIMENSION_BYTES
                                                    : DIMENSION_COUNT;
}

bool metric_parse(const Metric *metric, const char *text, double *value, GError **error)
{
    if (metric->kind != METRIC_COST)
        return amount_read(text, dimension_of(metric), value, error);
    return prices_read_amount(metric->unit, text, value, error);
}

char *metric_format(const Metric *metric, double value, bool in_full)
{
    if (metric->kind == METRIC_COST)
        return prices_format(pricing_prices(metric->pricing), value,
                             in_full ? AMOUNT_DIGITS : PRICES_USUAL_DIGITS);
    const Dimension dimension = dimension_of(metric);
    const bool is_whole = value < 1e18 && value == (double)(uint64_t)value;
    if (dimension != DIMENSION_COUNT && is_whole && !in_full)
        return (dimension == DIMENSION_TIME ? label_duration : label_bytes)((uint64_t)value);
    static const char *const units[] = {[DIMENSION_COUNT] = "", " ns", " B"};
    return g_strdup_printf(is_whole ? "%.0f%s" : "%.15g%s", value, units[dimension]);
}
