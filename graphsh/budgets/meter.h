/* What `check` and `cost` add up: the metrics of weights.h, and a few that are no weights. Costs
 * are not rounded to steps here. */
#pragma once

#include "graphsh/profile/pricing.h"
#include "graphsh/profile/weights.h"

typedef enum { METER_WEIGHT, METER_COST, METER_CPU, METER_THREADS, METER_MEMBERS } MeterKind;

typedef struct {
    const CallTree *tree;
    MeterKind kind;
    const char *name;
    const char *unit; /* "count", "nanoseconds", "bytes", a model's or a profile's */
    uint32_t groups;  /* of which an input must have watched one, or 0 */
    double cpu_rate;  /* what a nanosecond of CPU time adds */
    Weights *weights; /* for METER_WEIGHT */
    Pricing *pricing; /* for METER_COST */
} Meter;

/* Fails for an unknown metric, and for one that the input cannot supply. `prices` may be NULL. */
Meter *meter_new(const CallTree *tree, const char *metric, Prices *prices, GError **error);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

/* The metrics, and then NULL. */
const char *meter_metric_name(size_t index);

/* One invocation's own part, with only the waiting that lies in `window`. For threads and members
 * it is 1, and it is the caller who knows which count. */
Charge meter_read(const Meter *meter, InvocationId id, TimeWindow window);

/* A number of the meter's, such as "5ms" or "0.3 J". */
bool meter_parse(const Meter *meter, const char *text, double *value, GError **error);
/* For people, to a few digits or else to all. The caller frees it. */
char *meter_format(const Meter *meter, double value, bool in_full);
