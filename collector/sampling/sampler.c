#include "collector/sampling/sampler.h"

#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "collector/sampling/perf_reader.h"
#include "collector/sampling/refusal.h"
#include "collector/sampling/sampled_tasks.h"
#include "collector/sampling/unsampled.h"
#include "collector/sampling/unwind.h"
#include "common/fail.h"

#include <errno.h>
#include <string.h>

enum { ROUND_MS = 20, ROUNDS_PER_REPORT = 25 };

/* Threads that start threads faster than they can be taken have passed their timers on by then. */
enum { MAX_PASSES_OVER_THREADS = 16 };

struct Sampler {
    uint32_t hz;
    Counters *counters;
    Recording *recording; /* these are NULL until it starts */
    Code *code;
    Feed *feed;
    Census *census;
    guint source;
    unsigned rounds;
    uint64_t samples;
    uint64_t fed_samples; /* with duplicates, as the totals are */
    Shortfall shortfall;
    TraceSampling sampling, reported;
    uint64_t lost_in_rings;
};

Sampler *sampler_new(uint32_t hz, GError **error)
{
    const uint64_t period_ns = NS_PER_S / hz;
    Counters *counters = refusal_foresee(hz, error) ? counters_new(period_ns, error) : NULL;
    if (!counters)
        return NULL;
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        hz, counters, .shortfall.period_ns = period_ns,
        .sampling = {.period_ns = period_ns, .stack_bytes = counters_stack_bytes(counters)}};
    return sampler;
}

static void add_sample(Sampler *sampler, const SampleRecord *sample, uint64_t time_ns)
{
    Recording *recording = sampler->recording;
    const SampleOwner owner = census_owner(sampler->census, &sample->stamp);
    const StackId stack =
        owner.space ? unwind_sample(sampler->code, owner.space, sample) : STACK_CUT;
    sampler->samples++;
    if (stack == NO_ID)
        sampler->sampling.in_shim++;
    else
        trace_writer_add_sample(recording->writer, owner.thread, time_ns, stack);
}

static void end_thread(Sampler *sampler, const FedRecord *fed, uint64_t time_ns)
{
    const TaskRecord *record = (const TaskRecord *)&fed->header;
    if (!census_has_thread(sampler->census, (pid_t)record->pid, (pid_t)record->tid))
        return;
    Recording *recording = sampler->recording;
    for (uint32_t left = shortfall_deal(&sampler->shortfall); left > 0; left--) {
        trace_writer_add_sample(recording->writer,
                                census_owner(sampler->census, &fed->stamp).thread, time_ns,
                                code_unsampled_stack(sampler->code));
        sampler->sampling.stand_ins++;
    }
    census_exit(sampler->census, record, time_ns);
}

static void apply_to_thread(Sampler *sampler, const FedRecord *fed)
{
    const void *record = &fed->header;
    const uint64_t time_ns = clock_to_ns(&sampler->recording->clock, fed->ticks);
    switch (fed->header.type) {
    case PERF_RECORD_SAMPLE:
        add_sample(sampler, record, time_ns);
        break;
    case PERF_RECORD_FORK:
        census_fork(sampler->census, record, time_ns);
        break;
    case PERF_RECORD_EXIT:
        end_thread(sampler, fed, time_ns);
        break;
    case PERF_RECORD_COMM:
        census_name(sampler->census, record, time_ns);
        break;
    case PERF_RECORD_MMAP2:
        census_map(sampler->census, record);
        break;
    case PERF_RECORD_THROTTLE:
        sampler->sampling.throttled++;
        break;
    default:
        break;
    }
}

/* The lock is taken for each, as a program may be waiting for a rule meanwhile. */
static void apply(Sampler *sampler, const FedRecord *fed)
{
    RECORDING_LOCKED(sampler->recording);
    if (fed->header.type == RECORD_OVERFLOW)
        census_doubt(sampler->census);
    else if (fed->header.type == PERF_RECORD_LOST)
        sampler->lost_in_rings += ((const LostRecord *)&fed->header)->lost;
    else if (!census_is_duplicate(sampler->census, &fed->stamp, fed->ring))
        apply_to_thread(sampler, fed);
}

static uint32_t count_type(const GPtrArray *records, uint32_t type)
{
    uint32_t count = 0;
    for (guint i = 0; i < records->len; i++)
        count += ((const FedRecord *)records->pdata[i])->header.type == type;
    return count;
}

static void read_feed(Sampler *sampler)
{
    g_autoptr(GPtrArray) records = feed_take(sampler->feed);
    sampler->fed_samples += count_type(records, PERF_RECORD_SAMPLE);
    shortfall_expect(&sampler->shortfall, sampler->counters, count_type(records, PERF_RECORD_EXIT),
                     sampler->fed_samples);
    for (guint i = 0; i < records->len; i++)
        apply(sampler, records->pdata[i]);
}

static void report(Sampler *sampler, CounterTotals totals)
{
    TraceSampling *sampling = &sampler->sampling;
    sampling->lost = MAX(MAX(sampling->lost, totals.lost), sampler->lost_in_rings);
    sampling->cpu_ns = totals.cpu_ns;
    RECORDING_LOCKED(sampler->recording);
    if (memcmp(sampling, &sampler->reported, sizeof *sampling) != 0)
        trace_writer_set_sampling(sampler->recording->writer, sampling);
    sampler->reported = *sampling;
}

/* The totals are left for the end: reading them interrupts the program. */
static gboolean take_round(void *data)
{
    Sampler *sampler = data;
    read_feed(sampler);
    if (++sampler->rounds % ROUNDS_PER_REPORT == 0) {
        counters_reap(sampler->counters);
        report(sampler, (CounterTotals){0});
    }
    return G_SOURCE_CONTINUE;
}

void sampler_start(Sampler *sampler, Capture *capture)
{
    const GArray *rings = counters_rings(sampler->counters);
    sampler->recording = capture->recording;
    sampler->code = capture->code;
    sampler->feed = feed_new(rings, &capture->recording->clock);
    sampler->census = census_new(capture->tasks, rings->len);
    sampler->source = g_timeout_add(ROUND_MS, take_round, sampler);
    report(sampler, (CounterTotals){0});
}

void sampler_catch_up(Sampler *sampler)
{
    read_feed(sampler);
    report(sampler, counters_total(sampler->counters));
}

bool sampler_take_child(Sampler *sampler, pid_t pid, GError **error)
{
    const int cause = counters_add(sampler->counters, pid, true);
    census_await_exec(sampler->census, pid);
    return !cause || refusal_of_counter(cause, pid, error);
}

bool sampler_may_take(pid_t pid, GError **error)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    const int64_t leader = status ? procfs_field(status, "Tgid") : pid;
    if (leader != pid)
        return fail(error, "it is a thread of process %ld", leader);
    g_autoptr(GArray) tids = procfs_threads(pid);
    const int cause = counters_try(tids->len ? g_array_index(tids, pid_t, 0) : pid);
    return !cause || refusal_of_counter(cause, pid, error);
}

/* One that began meanwhile may have inherited the timers of only some CPUs, so it gets its own too.
 * Returns how many had none, or -1. */
static int take_threads(Sampler *sampler, pid_t pid, GHashTable *taken, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    read_feed(sampler);
    int unknown = 0;
    for (guint i = 0; i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        if (!g_hash_table_add(taken, GINT_TO_POINTER(tid)))
            continue;
        const int cause = counters_add(sampler->counters, tid, false);
        if (cause && cause != ESRCH) {
            refusal_of_counter(cause, pid, error);
            return -1;
        }
        if (!cause && !census_has_thread(sampler->census, pid, tid)) {
            census_add_thread(sampler->census, pid, tid);
            unknown++;
        }
    }
    /* Only now, when the kernel will tell of each change. */
    RECORDING_LOCKED(sampler->recording);
    if (unknown)
        census_look_at(sampler->census, pid);
    return unknown;
}

bool sampler_take_running(Sampler *sampler, pid_t pid, GError **error)
{
    read_feed(sampler);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    int unknown = !census_has_thread(sampler->census, pid, pid);
    for (int pass = 0; unknown > 0 && pass < MAX_PASSES_OVER_THREADS; pass++)
        unknown = take_threads(sampler, pid, taken, error);
    return unknown >= 0;
}

bool sampler_is_idle(Sampler *sampler)
{
    return !counters_reap(sampler->counters);
}

void sampler_add_topmost_processes(Sampler *sampler, GArray *pids)
{
    read_feed(sampler);
    census_add_topmost(sampler->census, pids);
}

static void say_outcome(const Sampler *sampler)
{
    const TraceSampling *sampling = &sampler->sampling;
    say("took %lu samples at %u Hz; they show user time only, not time in the kernel",
        sampler->samples - sampling->in_shim, sampler->hz);
    if (sampling->lost)
        say("%lu samples were lost; lower --sample, or raise `ulimit -l`", sampling->lost);
    if (sampling->throttled)
        say("the kernel paused sampling %lu times; lower --sample", sampling->throttled);
    if (sampling->stand_ins > sampler->samples / 20)
        say("%lu%% of the time is shown as ::[unsampled]: threads ended between samples, and it "
            "includes the kernel's part; "
            "a higher --sample sees into shorter ones",
            100 * sampling->stand_ins /
                (sampling->stand_ins + sampler->samples - sampling->in_shim));
}

void sampler_free(Sampler *sampler)
{
    if (sampler->recording) {
        g_source_remove(sampler->source);
        counters_stop(sampler->counters);
        sampler_catch_up(sampler);
        if (sampler->sampling.cpu_ns)
            say_outcome(sampler);
        feed_free(sampler->feed);
        RECORDING_LOCKED(sampler->recording);
        census_free(sampler->census);
    }
    counters_free(sampler->counters);
    g_free(sampler);
}
