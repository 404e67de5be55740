#include "graphsh/requests/slow_words.h"

#include "graphsh/format/label.h"
#include "graphsh/format/words.h"
#include "graphsh/requests/time_words.h"

#include <inttypes.h>

enum { MAX_CLAUSES = 3 };

char *slow_words_measure(const Measure *measure)
{
    const char *program = measure->program, *place = measure->place;
    switch (measure->kind) {
    case MEASURE_PLACE:
        return g_strdup_printf("%s %s (%s)", time_words_state(measure->state), program, place);
    case MEASURE_STATE:
        return g_strdup_printf("%s %s", time_words_state(measure->state), program);
    case MEASURE_RECORDER:
        return g_strdup("held up by the recorder");
    case MEASURE_BACKEND:
        return g_strdup_printf("%s from %s", place, program);
    case MEASURE_LOCK:
        return g_strdup_printf("locking %s in %s", place, program);
    case MEASURE_CALL:
        break;
    }
    return g_strdup_printf("%s in %s", place, program);
}

static void append_extra_time(const SlowReport *report, const Difference *difference, GString *text)
{
    g_autofree char *words =
        slow_words_measure(measures_get(report->measures, difference->measure));
    g_autofree char *extra = label_duration(difference->slow - difference->typical);
    g_string_append_printf(text, "%s more %s", extra, words);
}

/* On a busy machine, a request that computes more mostly waits more for a processor. */
static void append_computing(const SlowReport *report, const SlowCause *cause, GString *text)
{
    FOR_EACH(Difference, difference, cause->differences) {
        const Measure *measure = measures_get(report->measures, difference->measure);
        if ((measure->kind == MEASURE_PLACE || measure->kind == MEASURE_STATE) &&
            measure->state == CRITICAL_RUNNING && difference->slow > difference->typical) {
            append_extra_time(report, difference, g_string_append(text, " and "));
            return;
        }
    }
}

static void append_cause(const SlowReport *report, const SlowCause *cause, GString *text)
{
    const Difference *lead = &g_array_index(cause->differences, Difference, 0);
    const Measure *measure = measures_get(report->measures, lead->measure);
    g_autofree char *latency = label_duration(cause->latency_ns);
    g_string_append_printf(text, "%s%u take %s", slow_report_is_estimate(report) ? "about " : "",
                           cause->count, latency);
    if (measure_is_time(measure)) {
        append_extra_time(report, lead, g_string_append(text, ", with "));
        if (measure->state == CRITICAL_PREEMPTED)
            append_computing(report, cause, text);
    } else {
        g_autofree char *words = slow_words_measure(measure);
        g_string_append_printf(text, ", with %" PRIu64 " backend calls instead of %" PRIu64 " (%s)",
                               lead->slow, lead->typical, words);
    }
}

static void append_causes(const SlowReport *report, GString *text)
{
    uint32_t rest = report->tail.slow_count;
    for (guint i = 0; i < MIN(report->causes->len, MAX_CLAUSES); i++) {
        const SlowCause *cause = &g_array_index(report->causes, SlowCause, i);
        append_cause(report, cause, g_string_append(text, i ? "; " : ": "));
        rest -= cause->count;
    }
    if (rest > 0)
        g_string_append_printf(text, "; and %s%u %s slow in other ways",
                               slow_report_is_estimate(report) ? "about " : "", rest,
                               rest == 1 ? "is" : "are");
}

char *slow_words_sentence(Context *context, const SlowReport *report)
{
    const SlowTail *tail = &report->tail;
    const Request *peer = requests_get(context_requests(context), report->peer);
    g_autofree char *requests = g_strdup_printf(
        "%u %s%srequest%s to %s", tail->count, peer->operation ?: "", peer->operation ? " " : "",
        plural(tail->count), label_process_of(context->tree, peer->first_read));
    g_autofree char *median = label_duration(tail->median_ns);
    g_autofree char *longest = label_duration(tail->longest_ns);
    if (tail->count < SLOW_MIN_REQUESTS)
        return g_strdup_printf("Too few to compare: the input has %s, and at least %d are needed.",
                               requests, SLOW_MIN_REQUESTS);
    if (tail->slow_count == 0)
        return g_strdup_printf("None of %s stands out: the median is %s, and the slowest, at %s, "
                               "is within their ordinary spread.",
                               requests, median, longest);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Of %s, whose median is %s, %u %s slow", requests, median,
                    tail->slow_count, tail->slow_count == 1 ? "is" : "are");
    if (report->causes->len > 0)
        append_causes(report, text);
    else
        g_string_append_printf(text,
                               ", but too few are alike to name a cause; `critical %u` shows "
                               "where the slowest spent its %s",
                               report->other_example, longest);
    return g_string_free(g_string_append_c(text, '.'), false);
}
