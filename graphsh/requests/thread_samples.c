#include "graphsh/requests/thread_samples.h"

#include "common/order.h"

struct ThreadSamples {
    const CallTree *tree;
    GArray *all; /* TimedSample, by thread and time */
};

static int compare_to(const CallTree *tree, const TimedSample *sample, TreeThreadId thread,
                      uint64_t time_ns)
{
    return COMPARE(tree_thread_of(tree, sample->innermost), thread)
               ?: COMPARE(sample->time_ns, time_ns);
}

static int compare_samples(const void *left, const void *right, void *tree)
{
    const TimedSample *other = right;
    return compare_to(tree, left, tree_thread_of(tree, other->innermost), other->time_ns);
}

static void *thread_samples_new(Context *context)
{
    const CallTree *tree = context->tree;
    ThreadSamples *samples = g_new(ThreadSamples, 1);
    *samples = (ThreadSamples){tree, ARRAY_OF(TimedSample)};
    FOR_EACH(TimedSample, recorded, tree_timed_samples(tree)) {
        TimedSample sample = *recorded;
        sample.time_ns += tree_thread(tree, tree_thread_of(tree, sample.innermost))->origin_ns;
        g_array_append_val(samples->all, sample);
    }
    g_array_sort_with_data(samples->all, compare_samples, (void *)tree);
    return samples;
}

static void thread_samples_free(ThreadSamples *samples)
{
    g_array_unref(samples->all);
    g_free(samples);
}

DEFINE_ANALYSIS(ThreadSamples, thread_samples, "sorting samples")

SampleRange thread_samples_within(const ThreadSamples *samples, TreeThreadId thread,
                                  uint64_t start_ns, uint64_t end_ns)
{
    const TimedSample *all = (const TimedSample *)samples->all->data;
    const guint count = samples->all->len;
    if (count == 0)
        return (SampleRange){0};
    const guint first =
        BISECT(at, 0, count, compare_to(samples->tree, &all[at], thread, start_ns) < 0);
    const guint beyond =
        BISECT(at, first, count, compare_to(samples->tree, &all[at], thread, end_ns) < 0);
    return (SampleRange){all + first, all + beyond};
}
