/* Finds the thread of each sample: a goroutine, one that made calls too, or else a new one. */
#include "common/order.h"
#include "trace/loader.h"

/* A process (with tid 0) or a thread that the trace has a record of. */
typedef struct {
    uint32_t pid, tid;
    uint64_t start_ns;
    uint32_t id;
} RecordedTask;

typedef struct {
    Loader *loader;
    GArray *processes, *threads; /* RecordedTask, sorted */
    uint32_t *ids;               /* by life: its ProcessId or ThreadId, or NO_ID */
} Resolver;

static int compare_known(gconstpointer left, gconstpointer right)
{
    const RecordedTask *a = left, *b = right;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->start_ns, b->start_ns);
}

static void list_known(Resolver *resolver, const Trace *trace)
{
    for (ProcessId id = 0; id < trace->processes->len; id++) {
        const TraceProcess *process = trace_process(trace, id);
        loader_append(resolver->loader, resolver->processes,
                      &(RecordedTask){process->pid, 0, process->start_ns, id});
    }
    for (ThreadId id = 0; id < trace->threads->len; id++) {
        const TraceThread *thread = trace_thread(trace, id);
        const uint32_t pid = trace_process(trace, thread->process)->pid;
        loader_append(resolver->loader, resolver->threads,
                      &(RecordedTask){pid, thread->tid, thread->start_ns, id});
    }
    g_array_sort(resolver->processes, compare_known);
    g_array_sort(resolver->threads, compare_known);
}

/* The last task with this pid and tid that began during the lifetime, or NO_ID. */
static uint32_t find_known(const GArray *known, uint32_t pid, uint32_t tid, const TraceLife *life)
{
    const RecordedTask first = {pid, tid, life->start_ns, 0};
    const RecordedTask last = {pid, tid, life->end_ns ? life->end_ns : UINT64_MAX, 0};
    guint low =
        BISECT(middle, 0, known->len, compare_known(AT(known, RecordedTask, middle), &last) <= 0);
    const RecordedTask *found = low > 0 ? AT(known, RecordedTask, low - 1) : NULL;
    return found && compare_known(found, &first) >= 0 ? found->id : NO_ID;
}

static ProcessId process_of(Resolver *resolver, LifeId id)
{
    Trace *trace = resolver->loader->trace;
    const TraceLife *life = AT(trace->lives, TraceLife, id);
    if (resolver->ids[id] != NO_ID)
        return resolver->ids[id];
    const bool has_parent =
        life->parent != NO_ID && AT(trace->lives, TraceLife, life->parent)->image == NO_ID;
    const ProcessEntry entry = {{life->number, life->origin,
                                 has_parent ? resolver->ids[life->parent] : NO_ID, life->name,
                                 life->start_ns},
                                .end_ns = life->end_ns};
    loader_append(resolver->loader, trace->processes, &entry);
    return resolver->ids[id] = trace->processes->len - 1;
}

static ThreadId thread_of(Resolver *resolver, LifeId id)
{
    Trace *trace = resolver->loader->trace;
    const TraceLife *life = AT(trace->lives, TraceLife, id);
    if (resolver->ids[id] != NO_ID)
        return resolver->ids[id];
    const ThreadEntry entry = {{.process = process_of(resolver, life->image),
                                .tid = life->number,
                                .start_ns = life->start_ns},
                               {.name = *life->name ? life->name : NULL, .end_ns = life->end_ns},
                               .creator = NO_ID,
                               .routine = NO_ID};
    loader_append(resolver->loader, trace->threads, &entry);
    return resolver->ids[id] = trace->threads->len - 1;
}

static void match(Resolver *resolver, LifeId id)
{
    const Trace *trace = resolver->loader->trace;
    const TraceLife *life = AT(trace->lives, TraceLife, id);
    if (life->image == NO_ID) {
        resolver->ids[id] = find_known(resolver->processes, life->number, 0, life);
        return;
    }
    const uint32_t pid = AT(trace->lives, TraceLife, life->image)->number;
    resolver->ids[id] = find_known(resolver->threads, pid, life->number, life);
}

static int compare_turns(gconstpointer left, gconstpointer right)
{
    const TraceTurn *a = left, *b = right;
    return COMPARE(a->tid, b->tid) ?: COMPARE(a->start_ns, b->start_ns);
}

/* By frame, for g_free(). */
static FunctionId *find_roots(const Trace *trace)
{
    FunctionId *roots = g_new(FunctionId, trace->frames->len);
    for (FrameId id = 0; id < trace->frames->len; id++) {
        const TraceFrame *frame = AT(trace->frames, TraceFrame, id);
        roots[id] = frame->parent == NO_ID ? frame->function : roots[frame->parent];
    }
    return roots;
}

/* The goroutine that was running, or NO_ID. */
static ThreadId goroutine_of(const Trace *trace, const TraceSample *sample, FunctionId root)
{
    const TraceTurn moment = {.tid = AT(trace->lives, TraceLife, sample->thread)->number,
                              .start_ns = sample->time_ns};
    const guint after = BISECT(middle, 0, trace->turns->len,
                               compare_turns(AT(trace->turns, TraceTurn, middle), &moment) <= 0);
    const TraceTurn *turn = after > 0 ? AT(trace->turns, TraceTurn, after - 1) : NULL;
    return turn && turn->tid == moment.tid && sample->time_ns < turn->end_ns &&
                   g_str_equal(trace_function(trace, root)->name,
                               trace_function(trace, turn->root)->name)
               ? turn->goroutine
               : NO_ID;
}

void lives_resolve(Loader *loader)
{
    Trace *trace = loader->trace;
    if (trace->samples->len == 0)
        return;
    g_autoptr(GArray) processes = g_array_new(false, false, sizeof(RecordedTask));
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(RecordedTask));
    g_autofree uint32_t *ids = g_new(uint32_t, trace->lives->len);
    Resolver resolver = {loader, processes, threads, ids};
    list_known(&resolver, trace);
    for (LifeId id = 0; id < trace->lives->len; id++)
        match(&resolver, id);
    g_array_sort(trace->turns, compare_turns);
    g_autofree FunctionId *roots = trace->turns->len ? find_roots(trace) : NULL;
    for (guint i = 0; i < trace->samples->len && !loader->refusal; i++) {
        TraceSample *sample = AT(trace->samples, TraceSample, i);
        const ThreadId goroutine =
            roots ? goroutine_of(trace, sample, roots[sample->frame]) : NO_ID;
        sample->thread = goroutine != NO_ID ? goroutine : thread_of(&resolver, sample->thread);
    }
}
