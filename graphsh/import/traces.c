#include "graphsh/import/traces.h"

#include "common/read_ahead.h"
#include "graphsh/import/clocks.h"
#include "graphsh/import/inner_calls.h"
#include "graphsh/import/routine_names.h"
#include "graphsh/import/trace_frames.h"
#include "graphsh/model/progress.h"

#include <inttypes.h>

enum { MAX_SHOWN_NOTES = 5, BATCH_CALLS = 256 };

/* Of a large trace, another thread merges the calls by time, in batches that repay waking it. */
enum { LARGE_TRACE_CALLS = 1 << 20, LARGE_BATCH_CALLS = 1 << 14 };

typedef struct {
    TraceCursor *cursor;
    ReadAhead *ahead;
    size_t room;
    TraceVisit *batches; /* READ_AHEAD_BUFFERS of them */
    size_t counts[READ_AHEAD_BUFFERS];
} MergedCalls;

static void merge_batch(void *data, unsigned buffer)
{
    MergedCalls *calls = data;
    calls->counts[buffer] =
        trace_cursor_read(calls->cursor, calls->batches + buffer * calls->room, calls->room);
}

static MergedCalls *merged_calls_new(const Trace *trace)
{
    const bool is_large = trace_summary(trace)->calls >= LARGE_TRACE_CALLS;
    const size_t room = is_large ? LARGE_BATCH_CALLS : BATCH_CALLS;
    MergedCalls *calls = g_new(MergedCalls, 1);
    *calls = (MergedCalls){.cursor = trace_cursor_new(trace),
                           .room = room,
                           .batches = g_new(TraceVisit, room * READ_AHEAD_BUFFERS)};
    calls->ahead = read_ahead_new(merge_batch, calls, is_large);
    return calls;
}

static void merged_calls_free(MergedCalls *calls)
{
    read_ahead_free(calls->ahead);
    trace_cursor_free(calls->cursor);
    g_free(calls->batches);
    g_free(calls);
}

/* One trace being read, with the tree's ids for its own. */
typedef struct {
    const Trace *trace;
    MergedCalls *calls;
    uint64_t origin_ns;
    TraceIds ids;
    RoutineNames *routines; /* shared by all sources */
    InnerCalls *inner;      /* or NULL */
    TraceVisit *batch, *batch_end;
    const TraceVisit *next; /* in the batch; NULL at the end */
    uint32_t next_sample, samples;
    FrameId *boundaries; /* by frame: the innermost at or above it that is a boundary, or NO_ID */
    GSList **held;       /* by thread: samples that may be of a call yet to come, latest first */
    uint32_t holding;    /* how many threads have any */
    uint32_t next_note;
    uint32_t notes;
} Source;

static void source_clear(void *element)
{
    Source *source = element;
    merged_calls_free(source->calls);
    g_clear_pointer(&source->inner, inner_calls_free);
    g_free(source->ids.frames);
    g_free(source->ids.threads);
    g_free(source->boundaries);
    for (ThreadId id = 0; source->held && id < trace_summary(source->trace)->threads; id++)
        g_slist_free(source->held[id]);
    g_free(source->held);
}

static FrameId *find_boundaries(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    g_autofree bool *is_boundary = g_new0(bool, summary->functions);
    for (BoundaryId id = 0; id < summary->boundaries; id++) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        if (boundary->function != NO_ID && boundary->role != ROLE_FUNCTION &&
            boundary->role != ROLE_THREAD_START)
            is_boundary[boundary->function] = true;
    }
    FrameId *boundaries = g_new(FrameId, summary->frames);
    for (FrameId id = 0; id < summary->frames; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        boundaries[id] = is_boundary[frame->function] ? id
                         : frame->parent == NO_ID     ? NO_ID
                                                      : boundaries[frame->parent];
    }
    return boundaries;
}

static void read_batch(Source *source)
{
    size_t read, count;
    do {
        const unsigned buffer = read_ahead_next(source->calls->ahead);
        source->batch = source->calls->batches + buffer * source->calls->room;
        read = source->calls->counts[buffer];
        count = source->inner ? inner_calls_remove(source->inner, source->batch, read) : read;
    } while (read > 0 && count == 0);
    source->batch_end = source->batch + count;
    source->next = count ? source->batch : NULL;
}

static Source source_open(const Trace *trace, TreeBuilder *builder, uint64_t origin_ns)
{
    uint32_t threads = trace_summary(trace)->threads;
    Source source = {
        .trace = trace,
        .calls = merged_calls_new(trace),
        .origin_ns = origin_ns,
        .ids.frames = trace_frames_map(trace, builder_stacks(builder)),
        .inner = inner_calls_new(trace, builder_lock_evidence(builder)),
        .ids.threads = g_new(TreeThreadId, threads),
        .samples = trace_summary(trace)->samples,
        .notes = trace_summary(trace)->notes,
    };
    if (source.samples) {
        source.boundaries = find_boundaries(trace);
        source.held = g_new0(GSList *, threads);
    }
    for (ThreadId id = 0; id < threads; id++)
        source.ids.threads[id] = NO_ID;
    read_batch(&source);
    return source;
}

static TreeThreadId add_thread(TreeBuilder *builder, const Source *source, ThreadId id)
{
    const Trace *trace = source->trace;
    const TraceThread *thread = trace_thread(trace, id);
    const TraceProcess *process = trace_process(trace, thread->process);
    const FunctionId routine = trace_thread_routine(trace, id);
    TreeThread row = {
        .pid = process->pid,
        .tid = thread->tid,
        .name = trace_thread_state(trace, id)->name,
        .program = process->program,
        .trace = trace,
        .trace_thread = id,
        .routine = routine == NO_ID
                       ? NO_ID
                       : trace_frames_map_function(trace, builder_stacks(builder), routine),
        .origin_ns = source->origin_ns,
    };
    return builder_add_thread(builder, &row);
}

static Evidence evidence_at(Source *source, TreeBuilder *builder, ThreadId thread, FrameId id)
{
    if (source->ids.threads[thread] == NO_ID) {
        source->ids.threads[thread] = add_thread(builder, source, thread);
        routine_names_add(source->routines, source->trace, thread, id);
    }
    const StackFrame *frame = &stacks_frames(builder_stacks(builder))[source->ids.frames[id]];
    return (Evidence){.thread = source->ids.threads[thread],
                      .frame = source->ids.frames[id],
                      .input_frames = frame->cut ? frame->depth : frame->depth + 1,
                      .call = NO_ID};
}

static bool add_call(Source *source, const TraceVisit *call, TreeBuilder *builder, GError **error)
{
    Evidence evidence = evidence_at(source, builder, call->thread, call->frame);
    evidence.kind = call->flags & CALL_RETURNED ? EVIDENCE_CALL : EVIDENCE_ENTRY;
    evidence.call = call->call;
    evidence.role = call->role;
    evidence.flags = call->flags;
    evidence.start_ns = call->start_ns;
    evidence.end_ns = call->end_ns;
    if (call->role == ROLE_SAMPLE) {
        evidence.kind = EVIDENCE_SAMPLE;
        evidence.weight = trace_call(source->trace, call->call).argument;
        evidence.unit = SAMPLE_UNIT_CPU;
    } else if (call->role == ROLE_FUNCTION && call->flags & CALL_PROBED) {
        evidence.kind = EVIDENCE_WATCHED;
    } else if (call->role == ROLE_THREAD_START || call->role == ROLE_FUNCTION) {
        evidence.kind = EVIDENCE_ENTRY;
    }
    return builder_add(builder, &evidence, error);
}

static bool add_sample(Source *source, const TraceSample *sample, TreeBuilder *builder,
                       GError **error)
{
    Evidence evidence = evidence_at(source, builder, sample->thread, sample->frame);
    evidence.kind = EVIDENCE_SAMPLE;
    evidence.start_ns = evidence.end_ns = sample->time_ns;
    evidence.weight = trace_sampling(source->trace)->period_ns;
    evidence.unit = SAMPLE_UNIT_CPU;
    return builder_add(builder, &evidence, error);
}

static bool release_samples(Source *source, ThreadId thread, TreeBuilder *builder, GError **error)
{
    if (!source->held || !source->held[thread])
        return true;
    source->holding--;
    g_autoptr(GSList) held = g_slist_reverse(g_steal_pointer(&source->held[thread]));
    for (const GSList *item = held; item; item = item->next)
        if (!add_sample(source, item->data, builder, error))
            return false;
    return true;
}

static bool awaits_start(const Source *source, ThreadId thread)
{
    if (source->ids.threads[thread] != NO_ID)
        return false;
    const CallId creator = trace_thread_creator(source->trace, thread);
    return creator != NO_ID && trace_call_role(source->trace, creator) == ROLE_THREAD_CREATE;
}

/* Samples are held back only while the thread is seen in the same boundary. */
static bool settle_held(Source *source, ThreadId thread, FrameId boundary, TreeBuilder *builder,
                        GError **error)
{
    const TraceSample *last =
        source->held && source->held[thread] ? source->held[thread]->data : NULL;
    return !last || awaits_start(source, thread) || source->boundaries[last->frame] == boundary ||
           release_samples(source, thread, builder, error);
}

/* A call or a thread's start is stamped somewhere within it, so a sample of it can come first. The
 * sample is held back, or there would be two invocations for one. */
static bool take_sample(Source *source, TreeBuilder *builder, GError **error)
{
    const TraceSample *sample = trace_sample(source->trace, source->next_sample++);
    const FrameId boundary = source->boundaries[sample->frame];
    if (!settle_held(source, sample->thread, boundary, builder, error))
        return false;
    const TreeThreadId thread = source->ids.threads[sample->thread];
    const bool is_early =
        boundary != NO_ID &&
        (thread == NO_ID || !builder_was_just_in(builder, thread, source->ids.frames[boundary]));
    if (!is_early && !awaits_start(source, sample->thread))
        return add_sample(source, sample, builder, error);
    source->holding += !source->held[sample->thread];
    source->held[sample->thread] = g_slist_prepend(source->held[sample->thread], (void *)sample);
    return true;
}

static bool take_call(Source *source, const TraceVisit *call, TreeBuilder *builder, GError **error)
{
    return settle_held(source, call->thread, call->frame, builder, error) &&
           add_call(source, call, builder, error) &&
           release_samples(source, call->thread, builder, error);
}

/* Takes the next call, and those after it in the batch that begin before `until_ns`. */
static bool take_calls(Source *source, uint64_t until_ns, TreeBuilder *builder, GError **error)
{
    const TraceVisit *call = source->next, *end = source->batch_end;
    if (source->origin_ns + end[-1].start_ns >= until_ns)
        for (end = call + 1; end < source->batch_end; end++)
            if (source->origin_ns + end->start_ns >= until_ns)
                break;
    while (call < end) {
        if (source->holding == 0)
            call = builder_add_plain_calls(builder, call, end, source->ids);
        if (call < end && !take_call(source, call++, builder, error))
            return false;
    }
    source->next = call;
    if (call == source->batch_end)
        read_batch(source);
    return true;
}

static const TraceNote *next_mark(Source *source)
{
    for (; source->next_note < source->notes; source->next_note++) {
        const TraceNote *note = trace_note(source->trace, source->next_note);
        if (note->kind == NOTE_MARK)
            return note;
    }
    return NULL;
}

typedef enum { ITEM_MARK, ITEM_CALL, ITEM_SAMPLE } ItemKind;

/* What comes next, of all that the sources hold. */
typedef struct {
    Source *source; /* NULL at the end */
    ItemKind kind;
    uint64_t time_ns;
    uint64_t until_ns; /* when anything else is due */
} NextItem;

static const NextItem NO_ITEM = {.time_ns = UINT64_MAX, .until_ns = UINT64_MAX};

/* Of two at the same time, the first. */
static NextItem earlier_item(NextItem first, NextItem second)
{
    const bool first_wins = !second.source || (first.source && first.time_ns <= second.time_ns);
    NextItem item = first_wins ? first : second;
    item.until_ns = MIN(item.until_ns, first_wins ? second.time_ns : first.time_ns);
    return item;
}

static void offer(NextItem *item, Source *source, ItemKind kind, uint64_t time_ns)
{
    *item = earlier_item(*item, (NextItem){source, kind, source->origin_ns + time_ns, UINT64_MAX});
}

static NextItem next_of(Source *source)
{
    NextItem item = NO_ITEM;
    const TraceNote *mark = next_mark(source);
    if (mark)
        offer(&item, source, ITEM_MARK, mark->time_ns);
    if (source->next)
        offer(&item, source, ITEM_CALL, source->next->start_ns);
    if (source->next_sample < source->samples)
        offer(&item, source, ITEM_SAMPLE,
              trace_sample(source->trace, source->next_sample)->time_ns);
    return item;
}

/* A tournament: node n has the earlier of nodes 2n and 2n + 1, so that node 1 has what is next. */
static void enter_source(NextItem *nodes, size_t leaf, Source *source)
{
    nodes[leaf] = next_of(source);
    for (size_t node = leaf / 2; node > 0; node /= 2)
        nodes[node] = earlier_item(nodes[2 * node], nodes[2 * node + 1]);
}

static bool take_turn(const NextItem *item, TreeBuilder *builder, GError **error)
{
    if (item->kind == ITEM_CALL)
        return take_calls(item->source, item->until_ns, builder, error);
    if (item->kind == ITEM_SAMPLE)
        return take_sample(item->source, builder, error);
    const TraceNote *mark = trace_note(item->source->trace, item->source->next_note++);
    builder_add_mark(builder, mark->text, mark->time_ns);
    return true;
}

static bool merge_sources(GArray *sources, TreeBuilder *builder, GError **error)
{
    Source *all = (Source *)sources->data;
    size_t leaves = 1;
    while (leaves < sources->len)
        leaves *= 2;
    g_autofree NextItem *nodes = g_new(NextItem, 2 * leaves);
    for (size_t node = 0; node < 2 * leaves; node++)
        nodes[node] = NO_ITEM;
    for (guint i = 0; i < sources->len; i++)
        enter_source(nodes, leaves + i, &all[i]);
    for (Source *source; (source = nodes[1].source);) {
        if (!take_turn(&nodes[1], builder, error))
            return false;
        enter_source(nodes, leaves + (size_t)(source - all), source);
        progress_advance(builder_stack_count(builder));
    }
    return true;
}

bool traces_read(const GPtrArray *traces, const AddressMap *address_map, TreeBuilder *builder,
                 GPtrArray *warnings, GError **error)
{
    g_autoptr(GArray) sources = ARRAY_OF(Source);
    g_array_set_clear_func(sources, source_clear);
    builder_set_address_map(builder, address_map);
    g_autofree uint64_t *origins_ns = clocks_align(traces, address_map, warnings);
    g_autoptr(RoutineNames) routines = routine_names_new(builder_stacks(builder));
    uint64_t stacks = 0;
    for (guint i = 0; i < traces->len; i++) {
        Source source = source_open(traces->pdata[i], builder, origins_ns[i]);
        source.routines = routines;
        g_array_append_val(sources, source);
        stacks += (uint64_t)trace_summary(source.trace)->calls + source.samples;
    }
    progress_begin("building the call tree", stacks);
    if (!merge_sources(sources, builder, error))
        return false;
    for (guint i = 0; i < sources->len; i++) {
        Source *source = &g_array_index(sources, Source, i);
        for (ThreadId id = 0; id < trace_summary(source->trace)->threads; id++)
            if (!release_samples(source, id, builder, error))
                return false;
    }
    routine_names_give(routines);
    return true;
}

void traces_list_flaws(const Trace *trace, const char *path, GPtrArray *warnings)
{
    const TraceSummary *summary = trace_summary(trace);
    if (!summary->complete)
        g_ptr_array_add(warnings, g_strdup_printf("%s is incomplete: %s", path, summary->damage));
    if (summary->lost > 0)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %" PRIu64 " events were lost in recording",
                                                  path, summary->lost));
    const TraceSampling *sampling = trace_sampling(trace);
    if (sampling->lost > 0)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %" PRIu64 " samples were lost in recording",
                                                  path, sampling->lost));
    if (sampling->throttled > 0)
        g_ptr_array_add(warnings,
                        g_strdup_printf("%s: the kernel paused sampling %" PRIu64 " times", path,
                                        sampling->throttled));
    uint32_t notes = 0;
    for (uint32_t i = 0; i < summary->notes; i++) {
        const TraceNote *note = trace_note(trace, i);
        if (note->kind != NOTE_MARK && ++notes <= MAX_SHOWN_NOTES)
            g_ptr_array_add(warnings, g_strdup_printf("%s: %s", path, note->text));
    }
    if (notes > MAX_SHOWN_NOTES)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %u more notes; see heddle info", path,
                                                  notes - MAX_SHOWN_NOTES));
}
