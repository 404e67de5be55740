/* What `check` and `cost` add up: the metrics of weights.h, and a few that are no weights. Costs
 * are not rounded to steps here. */
#pragma once

#include "graphsh/profile/pricing.h"
#include "graphsh/profile/weights.h"

typedef enum { METRIC_WEIGHT, METRIC_COST, METRIC_CPU, METRIC_THREADS, METRIC_MEMBERS } MetricKind;

typedef struct {
    const CallTree *tree;
    MetricKind kind;
    const char *name;
    const char *unit; /* "count", "nanoseconds", "bytes", a model's or a profile's */
    uint32_t groups;  /* of which an input must have watched one, or 0 */
    double cpu_rate;  /* what a nanosecond of CPU time adds */
    Weights *weights; /* for METRIC_WEIGHT */
    Pricing *pricing; /* for METRIC_COST */
} Metric;

/* Fails for an unknown word, and for one that the input cannot supply. `prices` may be NULL. */
Metric *metric_new(const CallTree *tree, const char *word, Prices *prices, GError **error);
void metric_free(Metric *metric);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metric, metric_free)

/* The metrics, and then NULL. */
const char *metric_name(size_t index);

/* One invocation's own part, with only the waiting that lies in `window`. For threads and members
 * it is 1, and it is the caller who knows which count. */
Charge metric_read(const Metric *metric, InvocationId id, TimeWindow window);

/* Reads an amount, such as "5ms" or "0.3 J". */
bool metric_parse(const Metric *metric, const char *text, double *value, GError **error);
/* Formats to a few digits, or to all. The caller frees it. */
char *metric_format(const Metric *metric, double value, bool in_full);
