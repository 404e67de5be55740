#include "graphsh/budgets/meter.h"

#include "common/fail.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"

static const struct {
    const char *name, *unit;
    MeterKind kind;
    uint32_t groups;
} OWN[] = {
    {"cost", NULL, METER_COST, 0},
    {"cpu", "nanoseconds", METER_CPU, 0},
    {"threads", "count", METER_THREADS, GROUP_THREAD},
    {"members", "count", METER_MEMBERS, 0},
};

static bool is_own(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OWN); i++)
        if (g_str_equal(name, OWN[i].name))
            return true;
    return false;
}

const char *meter_metric_name(size_t index)
{
    for (size_t i = 0; weights_metric_name(i); i++)
        if (!is_own(weights_metric_name(i)) && index-- == 0)
            return weights_metric_name(i);
    return index < G_N_ELEMENTS(OWN) ? OWN[index].name : NULL;
}

static const char *find_name(const char *typed, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; meter_metric_name(i); i++) {
        if (g_ascii_strcasecmp(typed, meter_metric_name(i)) == 0)
            return meter_metric_name(i);
        g_string_append_printf(known, "%s, ", meter_metric_name(i));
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

static bool prepare(Meter *meter, Prices *prices, GError **error)
{
    const CallTree *tree = meter->tree;
    switch (meter->kind) {
    case METER_WEIGHT:
        meter->weights = weights_new(tree, meter->name, NULL, error);
        meter->unit = meter->weights ? weights_unit(meter->weights).unit : NULL;
        meter->groups = meter->weights ? weights_groups(meter->weights) : 0;
        return meter->weights != NULL;
    case METER_COST:
        meter->pricing = pricing_new(tree, prices, error);
        meter->unit = meter->pricing ? prices->unit : NULL;
        meter->cpu_rate = meter->pricing ? pricing_cpu_rate(meter->pricing) : 0;
        return meter->pricing != NULL;
    case METER_CPU:
        meter->cpu_rate = 1;
        return recorded_has_cpu_samples(tree) || tree_trace_count(tree) > 0 ||
               fail(error, "the input has no CPU time");
    case METER_THREADS:
        return check_threads(tree, error);
    default:
        return true;
    }
}

Meter *meter_new(const CallTree *tree, const char *metric, Prices *prices, GError **error)
{
    const char *name = find_name(metric, error);
    if (!name)
        return NULL;
    g_autoptr(Meter) meter = g_new(Meter, 1);
    *meter = (Meter){.tree = tree, .name = name};
    for (size_t i = 0; i < G_N_ELEMENTS(OWN); i++)
        if (g_str_equal(name, OWN[i].name))
            *meter = (Meter){tree, OWN[i].kind, name, OWN[i].unit, .groups = OWN[i].groups};
    return prepare(meter, prices, error) ? g_steal_pointer(&meter) : NULL;
}

void meter_free(Meter *meter)
{
    weights_free(meter->weights);
    pricing_free(meter->pricing);
    g_free(meter);
}

Charge meter_read(const Meter *meter, InvocationId id, TimeWindow window)
{
    switch (meter->kind) {
    case METER_WEIGHT:
        return (Charge){{(double)weights_of_within(meter->weights, id, window)}};
    case METER_COST:
        return pricing_charge(meter->pricing, id, window);
    case METER_CPU: {
        const uint64_t weight = tree_weight_of(meter->tree, id);
        const bool is_cpu = weight > 0 && recorded_has_cpu_samples(meter->tree);
        return (Charge){{[PRICE_CPU] = is_cpu ? (double)weight : 0}};
    }
    default:
        return (Charge){{1}};
    }
}

static Dimension dimension_of(const Meter *meter)
{
    return g_str_equal(meter->unit, "nanoseconds") ? DIMENSION_TIME
           : g_str_equal(meter->unit, "bytes")     ? DIMENSION_BYTES
                                                   : DIMENSION_COUNT;
}

bool meter_parse(const Meter *meter, const char *text, double *value, GError **error)
{
    if (meter->kind != METER_COST)
        return amount_read(text, dimension_of(meter), value, error);
    const char *unit = "";
    return amount_read_number(text, value, &unit, error) &&
           (!*unit || g_str_equal(unit, meter->unit) ||
            fail(error, "costs are in %s, not in '%s'", meter->unit, unit));
}

char *meter_format(const Meter *meter, double value, bool in_full)
{
    if (meter->kind == METER_COST)
        return prices_format(pricing_prices(meter->pricing), value,
                             in_full ? AMOUNT_DIGITS : PRICES_USUAL_DIGITS);
    const Dimension dimension = dimension_of(meter);
    const bool is_whole = value < 1e18 && value == (double)(uint64_t)value;
    if (dimension != DIMENSION_COUNT && is_whole && !in_full)
        return (dimension == DIMENSION_TIME ? label_duration : label_bytes)((uint64_t)value);
    static const char *const units[] = {[DIMENSION_COUNT] = "", " ns", " B"};
    return g_strdup_printf(is_whole ? "%.0f%s" : "%.15g%s", value, units[dimension]);
}
