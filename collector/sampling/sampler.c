#include "collector/sampling/sampler.h"

#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "collector/sampling/perf_reader.h"
#include "collector/sampling/python_samples.h"
#include "collector/sampling/refusal.h"
#include "collector/sampling/sampled_tasks.h"
#include "collector/sampling/unsampled.h"
#include "collector/sampling/unwind.h"
#include "common/fail.h"

#include <errno.h>
#include <string.h>

enum { ROUND_MS = 20, ROUNDS_PER_REPORT = 25 };

/* After this many passes over the threads, any new ones have inherited their timers. */
enum { MAX_PASSES_OVER_THREADS = 16 };

struct Sampler {
    uint32_t hz;
    Counters *counters;
    Recording *recording; /* these are NULL until it starts */
    Code *code;
    PerfReader *reader;
    SampledTasks *table;
    PythonSamples *python; /* also NULL without BPF */
    guint source;
    unsigned rounds;
    uint64_t samples;
    uint64_t read_samples; /* with duplicates, as the totals are */
    UnsampledTime unsampled;
    TraceSampling sampling, reported;
    uint64_t lost_in_rings;
    bool is_quiet;
};

Sampler *sampler_new(uint32_t hz, GError **error)
{
    const uint64_t period_ns = NS_PER_S / hz;
    Counters *counters = refusal_foresee(hz, error) ? counters_new(period_ns, error) : NULL;
    if (!counters)
        return NULL;
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        hz, counters, .unsampled.period_ns = period_ns,
        .sampling = {.period_ns = period_ns, .stack_bytes = counters_stack_bytes(counters)}};
    return sampler;
}

void sampler_keep_quiet(Sampler *sampler)
{
    sampler->is_quiet = true;
}

static StackId stack_of(Sampler *sampler, AddressSpace *space, const PerfRecord *perf)
{
    CPythonGroups python = {0};
    if (sampler->python && sampler->recording->shows_python)
        python = python_samples_read(sampler->python, space, (pid_t)perf->id.pid, perf->output);
    return unwind_sample(sampler->code, space, (const SampleRecord *)&perf->header, python);
}

static void add_sample(Sampler *sampler, const PerfRecord *perf, uint64_t time_ns)
{
    Recording *recording = sampler->recording;
    const SampleOwner owner = sampled_owner(sampler->table, &perf->id);
    const StackId stack = owner.space ? stack_of(sampler, owner.space, perf) : STACK_CUT;
    sampler->samples++;
    if (stack == NO_ID)
        sampler->sampling.in_shim++;
    else
        trace_writer_add_sample(recording->writer, owner.thread, time_ns, stack);
}

static void end_thread(Sampler *sampler, const PerfRecord *perf, uint64_t time_ns)
{
    const TaskRecord *record = (const TaskRecord *)&perf->header;
    if (!sampled_has_thread(sampler->table, (pid_t)record->pid, (pid_t)record->tid))
        return;
    Recording *recording = sampler->recording;
    for (uint32_t left = unsampled_share(&sampler->unsampled); left > 0; left--) {
        trace_writer_add_sample(recording->writer, sampled_owner(sampler->table, &perf->id).thread,
                                time_ns, code_unsampled_stack(sampler->code));
        sampler->sampling.stand_ins++;
    }
    sampled_exit(sampler->table, record, time_ns);
}

static void apply_to_thread(Sampler *sampler, const PerfRecord *perf)
{
    const void *record = &perf->header;
    const uint64_t time_ns = clock_to_ns(&sampler->recording->clock, perf->ticks);
    switch (perf->header.type) {
    case PERF_RECORD_SAMPLE:
        add_sample(sampler, perf, time_ns);
        break;
    case PERF_RECORD_FORK:
        sampled_fork(sampler->table, record, time_ns);
        break;
    case PERF_RECORD_EXIT:
        end_thread(sampler, perf, time_ns);
        break;
    case PERF_RECORD_COMM:
        sampled_name(sampler->table, record, time_ns);
        break;
    case PERF_RECORD_MMAP2:
        sampled_map(sampler->table, record);
        break;
    case PERF_RECORD_THROTTLE:
        sampler->sampling.throttled++;
        break;
    default:
        break;
    }
}

/* The lock is taken for each record, as a program may be waiting for a rule meanwhile. */
static void apply(Sampler *sampler, const PerfRecord *perf)
{
    RECORDING_LOCKED(sampler->recording);
    if (perf->header.type == RECORD_OVERFLOW)
        sampled_overflow(sampler->table);
    else if (perf->header.type == PERF_RECORD_LOST)
        sampler->lost_in_rings += ((const LostRecord *)&perf->header)->lost;
    else if (!sampled_is_duplicate(sampler->table, &perf->id, perf->ring))
        apply_to_thread(sampler, perf);
}

static uint32_t count_type(const GPtrArray *records, uint32_t type)
{
    uint32_t count = 0;
    for (guint i = 0; i < records->len; i++)
        count += ((const PerfRecord *)records->pdata[i])->header.type == type;
    return count;
}

static void read_records(Sampler *sampler)
{
    g_autoptr(GPtrArray) records = perf_reader_take(sampler->reader);
    sampler->read_samples += count_type(records, PERF_RECORD_SAMPLE);
    unsampled_expect(&sampler->unsampled, sampler->counters, count_type(records, PERF_RECORD_EXIT),
                     sampler->read_samples);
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
    read_records(sampler);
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
    sampler->reader = perf_reader_new(rings, &capture->recording->clock);
    sampler->table = sampled_new(capture->tasks, rings->len);
    if (capture->recording->shows_python)
        sampler->python = python_samples_new(capture->code, sampler->counters);
    sampler->source = g_timeout_add(ROUND_MS, take_round, sampler);
    report(sampler, (CounterTotals){0});
}

void sampler_catch_up(Sampler *sampler)
{
    read_records(sampler);
    report(sampler, counters_total(sampler->counters));
}

bool sampler_take_child(Sampler *sampler, pid_t pid, GError **error)
{
    const int cause = counters_add(sampler->counters, pid, true);
    sampled_await_exec(sampler->table, pid);
    return !cause || refusal_of_counter(cause, pid, error);
}

bool sampler_may_take(pid_t pid, GError **error)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    const int64_t leader = status ? procfs_field(status, "Tgid") : pid;
    if (leader != pid)
        return fail(error, "it is a thread of process %ld", leader);
    const int cause = counters_try(procfs_living_thread(pid));
    return !cause || refusal_of_counter(cause, pid, error);
}

/* One that began meanwhile may have inherited the timers of only some CPUs, so it gets its own too.
 * Returns how many had none, or -1. */
static int take_threads(Sampler *sampler, pid_t pid, GHashTable *taken, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    read_records(sampler);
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
        if (!cause && !sampled_has_thread(sampler->table, pid, tid)) {
            sampled_add_thread(sampler->table, pid, tid);
            unknown++;
        }
    }
    /* Read the mappings only now that the kernel reports each change to them. */
    RECORDING_LOCKED(sampler->recording);
    if (unknown)
        sampled_read_maps(sampler->table, pid);
    return unknown;
}

bool sampler_take_running(Sampler *sampler, pid_t pid, GError **error)
{
    read_records(sampler);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    int unknown = !sampled_has_thread(sampler->table, pid, pid);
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
    read_records(sampler);
    sampled_add_topmost(sampler->table, pids);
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
            "includes the kernel's part; a higher --sample catches shorter threads",
            100 * sampling->stand_ins /
                (sampling->stand_ins + sampler->samples - sampling->in_shim));
}

void sampler_free(Sampler *sampler)
{
    if (sampler->recording) {
        g_source_remove(sampler->source);
        counters_stop(sampler->counters);
        sampler_catch_up(sampler);
        if (sampler->sampling.cpu_ns && !sampler->is_quiet)
            say_outcome(sampler);
        perf_reader_free(sampler->reader);
        RECORDING_LOCKED(sampler->recording);
        sampled_free(sampler->table);
    }
    g_clear_pointer(&sampler->python, python_samples_free);
    counters_free(sampler->counters);
    g_free(sampler);
}
