#include "graphsh/requests/slow_causes.h"

#include "common/order.h"

#include <math.h>

enum { MIN_GROUP = 3, MAX_CAUSES = 6, MAX_TIMES = 4, MAX_COUNTS = 5 };
/* Of a request's extra time: what makes a measure its cause, and what is worth a row. */
enum { CAUSE_PERCENT = 40, ROW_PERCENT = 10 };
/* Of the extra time of one state in one program, what a place must have not to be chance. */
enum { PLACE_PERCENT = 30 };
static const double SIGNIFICANCE = 0.01;

typedef struct {
    RequestId id;
    uint32_t weight;
    uint64_t excess_ns; /* over the median latency */
    GArray *readings;
    MeasureId cause; /* or NO_ID */
} Examined;

typedef struct {
    SlowReport *report;
    GArray *slow, *typical; /* Examined */
    GArray **usual;         /* by measure: its values in the typical, ascending; NULL until asked */
} Comparison;

static void clear_examined(void *data)
{
    g_array_unref(((Examined *)data)->readings);
}

static GArray *examine(Context *context, const SlowReport *report, const GArray *sample)
{
    GArray *examined = ARRAY_OF(Examined);
    g_array_set_clear_func(examined, clear_examined);
    FOR_EACH(SampledRequest, chosen, sample) {
        const uint64_t latency_ns =
            request_latency_ns(requests_get(context_requests(context), chosen->id));
        const Examined one = {chosen->id, chosen->weight,
                              latency_ns - MIN(latency_ns, report->tail.median_ns),
                              measures_read(report->measures, chosen->id), NO_ID};
        g_array_append_val(examined, one);
    }
    return examined;
}

static uint64_t quantile(const GArray *values, guint percent)
{
    return g_array_index(values, uint64_t, (values->len - 1) * percent / 100);
}

static guint count_at_least(const GArray *values, uint64_t least)
{
    return values->len - BISECT(i, 0, values->len, g_array_index(values, uint64_t, i) < least);
}

/* Ascending. */
static GArray *values_of(const GArray *requests, MeasureId id)
{
    GArray *values = ARRAY_OF(uint64_t);
    FOR_EACH(Examined, request, requests) {
        const uint64_t value = readings_value(request->readings, id);
        g_array_append_val(values, value);
    }
    g_array_sort(values, compare_uint64);
    return values;
}

static const GArray *usual_values(const Comparison *comparison, MeasureId id)
{
    if (!comparison->usual[id])
        comparison->usual[id] = values_of(comparison->typical, id);
    return comparison->usual[id];
}

/* The reading of one kind that most exceeds the typical median, of those that nine in ten typical
 * requests stay below. NULL unless it exceeds that by `least`. */
static const Reading *find_greatest(const Comparison *comparison, const Examined *request,
                                    MeasureKind kind, uint64_t least)
{
    const Reading *greatest = NULL;
    FOR_EACH(Reading, reading, request->readings) {
        if (measures_get(comparison->report->measures, reading->measure)->kind != kind ||
            reading->value < least)
            continue;
        const GArray *usual = usual_values(comparison, reading->measure);
        if (reading->value > quantile(usual, 90) && reading->value - quantile(usual, 50) >= least) {
            least = reading->value - quantile(usual, 50);
            greatest = reading;
        }
    }
    return greatest;
}

/* The time of many backend calls is scattered over the places that they pass, so their number is
 * the cause, unless one stretch of time would do by itself. */
static MeasureId find_cause(const Comparison *comparison, const Examined *request)
{
    const uint64_t least_ns = MAX(request->excess_ns * CAUSE_PERCENT / 100, 1);
    const Reading *recorder = find_greatest(comparison, request, MEASURE_RECORDER, least_ns);
    const Reading *place = find_greatest(comparison, request, MEASURE_PLACE, least_ns);
    const Reading *state = find_greatest(comparison, request, MEASURE_STATE, least_ns);
    const Reading *calls = find_greatest(comparison, request, MEASURE_BACKEND, MIN_GROUP);
    if (recorder && (!place || recorder->value > place->value))
        return recorder->measure;
    if (calls && calls->value >= 2 * quantile(usual_values(comparison, calls->measure), 90) &&
        !(place && place->longest_ns >= least_ns))
        return calls->measure;
    return place ? place->measure : state ? state->measure : NO_ID;
}

/* Delays that strike anywhere, as a busy machine's do, meet at some place by chance. So a place
 * must stand out among those of its state and program that have not already done so. The requests
 * of the others get the state and program as their cause. */
static void drop_chance_places(const Comparison *comparison)
{
    const Measures *measures = comparison->report->measures;
    g_autofree uint64_t *excess_ns = g_new0(uint64_t, measures_count(measures) + 1);
    g_autofree uint32_t *members = g_new0(uint32_t, measures_count(measures) + 1);
    FOR_EACH(Examined, request, comparison->slow) {
        for (MeasureId id = request->cause; id != NO_ID; id = measures_get(measures, id)->whole) {
            excess_ns[id] += request->excess_ns * request->weight;
            members[id]++;
        }
    }
    g_autoptr(Bitset) kept = bitset_new(measures_count(measures));
    for (int round = 0; round < MAX_CAUSES; round++) {
        for (MeasureId id = 0; id < measures_count(measures); id++) {
            const MeasureId whole = measures_get(measures, id)->whole;
            if (whole != NO_ID && !bitset_has(kept, id) && members[id] >= MIN_GROUP &&
                excess_ns[id] >= excess_ns[whole] / 100 * PLACE_PERCENT) {
                bitset_add(kept, id);
                excess_ns[whole] -= excess_ns[id];
            }
        }
    }
    FOR_EACH(Examined, request, comparison->slow)
        if (request->cause != NO_ID && !bitset_has(kept, request->cause) &&
            measures_get(measures, request->cause)->whole != NO_ID)
            request->cause = measures_get(measures, request->cause)->whole;
}

/* Whether three quarters of a group reach a value that so few typical requests do that this is no
 * chance, in any of the measures. The binomial tail is bounded by its choices of members. */
static bool is_significant(const Comparison *comparison, const GArray *values, const GArray *usual)
{
    const uint64_t reached = quantile(values, 25);
    const double all = values->len, reaching = count_at_least(values, reached);
    const double chance = (count_at_least(usual, reached) + 1.0) / (usual->len + 2.0);
    const double log_choices = lgamma(all + 1) - lgamma(reaching + 1) - lgamma(all - reaching + 1);
    return log_choices + reaching * log(chance) <=
           log(SIGNIFICANCE / measures_count(comparison->report->measures));
}

static bool is_telling(const Comparison *comparison, const Difference *difference,
                       const Measure *lead, uint64_t excess_ns)
{
    const Measure *measure = measures_get(comparison->report->measures, difference->measure);
    if (difference->slow <= difference->typical)
        return false;
    if (!measure_is_time(measure))
        return 2 * difference->slow >= 3 * difference->typical;
    /* A state's time is the sum of its places', so only one of the two is listed. */
    const bool lists_states = lead->kind == MEASURE_BACKEND || measure->state == CRITICAL_PREEMPTED;
    return measure->kind != (lists_states ? MEASURE_PLACE : MEASURE_STATE) &&
           100 * (difference->slow - difference->typical) >= ROW_PERCENT * excess_ns;
}

/* Times come first, then backend calls, locks and calls; of each, the greatest difference. */
static int compare_differences(const void *left, const void *right, void *measures)
{
    const Difference *a = left, *b = right;
    return COMPARE(MAX(measures_get(measures, a->measure)->kind, MEASURE_RECORDER),
                   MAX(measures_get(measures, b->measure)->kind, MEASURE_RECORDER))
               ?: COMPARE(b->slow - b->typical, a->slow - a->typical);
}

static GArray *find_differences(const Comparison *comparison, const GArray *group,
                                const Examined *middle)
{
    Measures *measures = comparison->report->measures;
    const Measure *lead = measures_get(measures, middle->cause);
    GArray *listed = ARRAY_OF(Difference);
    g_autoptr(GArray) others = ARRAY_OF(Difference);
    for (MeasureId id = 0; id < measures_count(measures); id++) {
        g_autoptr(GArray) values = values_of(group, id);
        if (id != middle->cause && quantile(values, 25) == 0)
            continue;
        const GArray *usual = usual_values(comparison, id);
        const Difference difference = {id, quantile(values, 50), quantile(usual, 50)};
        if (id == middle->cause)
            g_array_append_val(listed, difference);
        else if (is_telling(comparison, &difference, lead, middle->excess_ns) &&
                 is_significant(comparison, values, usual))
            g_array_append_val(others, difference);
    }
    g_array_sort_with_data(others, compare_differences, measures);
    uint32_t times = 0, counts = 0;
    FOR_EACH(Difference, other, others)
        if (measure_is_time(measures_get(measures, other->measure)) ? times++ < MAX_TIMES
                                                                    : counts++ < MAX_COUNTS)
            g_array_append_vals(listed, other, 1);
    return listed;
}

/* Sums the requests with one cause, and returns them, or none if they are too few. The slowest were
 * all examined and the rest sampled, so the former are thinned to keep a median true. */
static GArray *gather_group(const Comparison *comparison, MeasureId id, SlowCause *cause)
{
    uint32_t members = 0, heaviest = 0;
    FOR_EACH(Examined, request, comparison->slow) {
        if (request->cause == id) {
            members++;
            heaviest = MAX(heaviest, request->weight);
            cause->count += request->weight;
            cause->excess_ns += request->excess_ns * request->weight;
        }
    }
    GArray *group = ARRAY_OF(Examined);
    uint32_t owed = 0;
    FOR_EACH(Examined, request, comparison->slow) {
        if (members >= MIN_GROUP && request->cause == id && (owed += request->weight) >= heaviest) {
            g_array_append_vals(group, request, 1);
            owed -= heaviest;
        }
    }
    return group;
}

static int compare_costliest_first(const void *left, const void *right)
{
    return COMPARE(((const SlowCause *)right)->excess_ns, ((const SlowCause *)left)->excess_ns);
}

static bool is_listed(const SlowReport *report, MeasureId id)
{
    FOR_EACH(SlowCause, cause, report->causes)
        if (g_array_index(cause->differences, Difference, 0).measure == id)
            return true;
    return false;
}

static void list_causes(const Comparison *comparison)
{
    SlowReport *report = comparison->report;
    for (MeasureId id = 0; id < measures_count(report->measures); id++) {
        SlowCause cause = {0};
        g_autoptr(GArray) group = gather_group(comparison, id, &cause);
        if (group->len == 0)
            continue;
        const Examined *middle = &g_array_index(group, Examined, group->len / 2);
        cause.example = middle->id;
        cause.latency_ns = report->tail.median_ns + middle->excess_ns;
        cause.differences = find_differences(comparison, group, middle);
        g_array_append_val(report->causes, cause);
    }
    g_array_sort(report->causes, compare_costliest_first);
    g_array_set_size(report->causes, MIN(report->causes->len, MAX_CAUSES));
    FOR_EACH(Examined, request, comparison->slow) {
        if (is_listed(report, request->cause))
            continue;
        if (report->other_count == 0)
            report->other_example = request->id;
        report->other_count += request->weight;
    }
}

static void clear_cause(void *data)
{
    g_array_unref(((SlowCause *)data)->differences);
}

SlowReport *slow_report_new(Context *context, const GArray *requests)
{
    SlowReport *report = g_new(SlowReport, 1);
    *report = (SlowReport){g_array_index(requests, RequestId, 0), slow_tail_find(context, requests),
                           measures_new(context), ARRAY_OF(SlowCause), .other_example = NO_ID};
    g_array_set_clear_func(report->causes, clear_cause);
    g_autoptr(GArray) slow = examine(context, report, report->tail.slow);
    g_autoptr(GArray) typical = examine(context, report, report->tail.typical);
    g_autofree GArray **usual = g_new0(GArray *, measures_count(report->measures) + 1);
    const Comparison comparison = {report, slow, typical, usual};
    FOR_EACH(Examined, request, slow)
        request->cause = find_cause(&comparison, request);
    drop_chance_places(&comparison);
    list_causes(&comparison);
    for (MeasureId id = 0; id < measures_count(report->measures); id++)
        g_clear_pointer(&usual[id], g_array_unref);
    return report;
}

void slow_report_free(SlowReport *report)
{
    slow_tail_clear(&report->tail);
    measures_free(report->measures);
    g_array_unref(report->causes);
    g_free(report);
}
