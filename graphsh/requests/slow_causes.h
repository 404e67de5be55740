/* Groups an operation's slow requests by where their extra time went, and finds what each group
 * does that typical requests do not. */
#pragma once

#include "graphsh/requests/slow_measures.h"
#include "graphsh/requests/slow_tail.h"

typedef struct {
    MeasureId measure;
    uint64_t slow, typical; /* medians */
} Difference;

typedef struct {
    uint32_t count;
    RequestId example;              /* of median latency */
    uint64_t latency_ns, excess_ns; /* the example's; and the sum of all beyond the median */
    GArray *differences;            /* Difference; the first is what the group was formed by */
} SlowCause;

typedef struct {
    RequestId peer; /* any request of the operation */
    SlowTail tail;
    Measures *measures;
    GArray *causes; /* SlowCause, by excess, the greatest first */
    /* The slow requests that share no cause with enough others, and the slowest of them. */
    uint32_t other_count;
    RequestId other_example;
} SlowReport;

/* `requests` has the ids of one operation's, and is not empty. Beyond sorting those, it takes time
 * in proportion to the sampled requests. */
SlowReport *slow_report_new(Context *context, const GArray *requests);
void slow_report_free(SlowReport *report);

/* Whether its counts of requests by cause come from a sample. */
static inline bool slow_report_is_estimate(const SlowReport *report)
{
    return report->tail.slow->len < report->tail.slow_count;
}
