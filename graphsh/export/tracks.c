#include "graphsh/export/tracks.h"

#include "common/id_table.h"
#include "graphsh/format/label.h"
#include "graphsh/model/progress.h"
#include "graphsh/profile/processes.h"

typedef struct {
    const Export *export;
    const CallTree *tree;
    const TrackWriter *writer;
    void *data;
    Arrows *arrows;
    const TreeThreadId *leaders;
    Bitset *shown; /* threads */
    GArray *drawn; /* ArrowEnd */
} Tracks;

SliceWords tracks_slice_words(SliceKind kind)
{
    static const SliceWords words[SLICE_KINDS] = {
        [SLICE_MEASURED] = {"", "measured"},        [SLICE_PARTIAL] = {"at least: ", "partial"},
        [SLICE_BOUNDED] = {"at most: ", "bounded"}, [SLICE_MOMENT] = {"", "moment"},
        [SLICE_SEEN] = {"seen: ", "seen"},
    };
    return words[kind];
}

SliceArguments tracks_slice_arguments(const Objects *objects, InvocationId id)
{
    const CallTree *tree = objects->tree;
    const TreeCall call = tree_call(tree, id);
    return (SliceArguments){.object = objects_of(objects, id),
                            .has_result = call.flags & CALL_RETURNED && call.role != ROLE_FUNCTION,
                            .has_weight = tree_is_sampled(tree, id),
                            .result = call.result,
                            .weight = tree_weight_of(tree, id)};
}

static TrackId track_of(const Tracks *tracks, TreeThreadId thread)
{
    return (TrackId){thread, tree_thread(tracks->tree, thread)->number,
                     tree_thread(tracks->tree, tracks->leaders[thread])->number};
}

static void show_thread(Tracks *tracks, TreeThreadId thread)
{
    if (bitset_has(tracks->shown, thread))
        return;
    bitset_add(tracks->shown, thread);
    g_autofree char *label = label_thread(tree_thread(tracks->tree, thread));
    tracks->writer->open_track(tracks->data, track_of(tracks, thread), label);
}

/* Good until the next call. */
static ArrowEnds keep_drawn(Tracks *tracks, const GArray *ends)
{
    if (ends->len == 0)
        return (ArrowEnds){0};
    g_array_set_size(tracks->drawn, 0);
    FOR_EACH(const ArrowEnd, end, ends)
        if (end->is_drawn)
            g_array_append_vals(tracks->drawn, end, 1);
    return (ArrowEnds){(ArrowEnd *)tracks->drawn->data, tracks->drawn->len};
}

/* Perfetto draws from the end of one slice to the start of another, whatever the times of the
 * arrow's ends. Where that would mislead, the arrow needs an anchor. */
static bool outlasts_arrow(const Tracks *tracks, const Slice *slice, const ArrowEnd *end)
{
    return !end->is_head && slice->kind != SLICE_MOMENT &&
           (slice->kind == SLICE_SEEN || tree_role_of(tracks->tree, slice->id) == ROLE_COND_WAIT);
}

static void add_anchor(Tracks *tracks, const Slice *slice, uint64_t time_ns, ArrowEnds arrows)
{
    if (arrows.count == 0)
        return;
    const TreeThreadId thread = tree_thread_of(tracks->tree, slice->id);
    show_thread(tracks, thread);
    tracks->writer->anchor(tracks->data, thread, time_ns, arrows);
}

static bool begin_slice(void *data, const Slice *slice)
{
    Tracks *tracks = data;
    const GArray *ends = arrows_at(tracks->arrows, slice, false);
    const ArrowEnds drawn = keep_drawn(tracks, ends);
    uint32_t own = 0;
    if (bitset_has(tracks->export->graph->members, slice->id)) {
        while (own < drawn.count && !outlasts_arrow(tracks, slice, &drawn.all[own]))
            own++;
        show_thread(tracks, tree_thread_of(tracks->tree, slice->id));
        tracks->writer->begin(tracks->data, slice, (ArrowEnds){drawn.all, own});
    }
    if (own < drawn.count)
        add_anchor(tracks, slice, slice->start_ns, (ArrowEnds){drawn.all + own, drawn.count - own});
    return ends->len > 0;
}

static void end_slice(void *data, const Slice *slice)
{
    Tracks *tracks = data;
    add_anchor(tracks, slice, slice->end_ns - 1,
               keep_drawn(tracks, arrows_at(tracks->arrows, slice, true)));
    if (slice->kind != SLICE_MOMENT && bitset_has(tracks->export->graph->members, slice->id))
        tracks->writer->end(tracks->data, slice);
}

static void name_process(const Tracks *tracks, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(tracks->tree, id);
    g_autoptr(GString) name =
        g_string_new(thread->trace ? label_process(tracks->tree, thread) : "");
    if (thread->pid)
        g_string_append_printf(name, " (pid %u)", thread->pid);
    if (!thread->trace)
        g_string_append(name, " (no times: widths are weights or steps)");
    tracks->writer->name_process(tracks->data, track_of(tracks, id), g_strchug(name->str));
}

/* A process is named after its last thread shown, which has its latest program. */
static void name_processes(const Tracks *tracks)
{
    g_autoptr(Bitset) named = bitset_new(tracks->shown->size);
    for (TreeThreadId id = named->size; (id = bitset_previous(tracks->shown, id)) != NO_ID;) {
        if (!bitset_has(named, tracks->leaders[id]))
            name_process(tracks, id);
        bitset_add(named, tracks->leaders[id]);
    }
}

static void add_remark(const Tracks *tracks, TreeThreadId thread, uint64_t time_ns, bool is_global,
                       const char *text)
{
    tracks->writer->remark(tracks->data, track_of(tracks, thread),
                           tree_thread(tracks->tree, thread)->origin_ns + time_ns, is_global, text);
}

/* `threads` leads from a trace and its id for a thread to the tree's id. */
static void add_trace_remarks(const Tracks *tracks, const Trace *trace, GHashTable *threads,
                              TreeThreadId any)
{
    for (uint32_t i = 0; i < trace_summary(trace)->notes; i++) {
        const TraceNote *note = trace_note(trace, i);
        if (note->kind == NOTE_MARK)
            add_remark(tracks, any, note->time_ns, true, note->text);
    }
    for (uint32_t i = 0; i < trace_summary(trace)->gaps; i++) {
        const TraceGap *gap = trace_gap(trace, i);
        const TreeThreadId id = id_table_get(threads, (uintptr_t)trace, gap->thread);
        if (id == NO_ID)
            continue;
        g_autofree char *text = g_strdup_printf("t%u lost %" G_GUINT64_FORMAT " events",
                                                tree_thread(tracks->tree, id)->number, gap->lost);
        add_remark(tracks, id, gap->start_ns, false, text);
    }
}

/* Marks and losses, of the threads that are shown. */
static void add_remarks(const Tracks *tracks)
{
    g_autoptr(GHashTable) threads = id_table_new();
    BITSET_FOR_EACH(id, tracks->shown) {
        const TreeThread *thread = tree_thread(tracks->tree, id);
        id_table_set(threads, (uintptr_t)thread->trace, thread->trace_thread, id);
    }
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    BITSET_FOR_EACH(id, tracks->shown) {
        const Trace *trace = tree_thread(tracks->tree, id)->trace;
        if (trace && g_hash_table_add(done, (Trace *)trace))
            add_trace_remarks(tracks, trace, threads, id);
    }
}

static void add_notes(const Tracks *tracks)
{
    GPtrArray *notes = tracks->export->notes;
    bool has_untimed = false;
    BITSET_FOR_EACH(id, tracks->shown)
        has_untimed |= !tree_thread(tracks->tree, id)->trace;
    if (has_untimed)
        g_ptr_array_add(notes, g_strdup("no times are kept of imported stacks; widths show the "
                                        "weight of samples or the order of calls"));
    const uint32_t undrawn = arrows_count_undrawn(tracks->arrows);
    if (undrawn > 0)
        g_ptr_array_add(
            notes, g_strdup_printf("left out %u arrows that would point back in time", undrawn));
}

void tracks_write(const Export *export, const TrackWriter *writer, void *data)
{
    const CallTree *tree = export->graph->tree;
    progress_begin("placing arrows", tree_summary(tree)->invocations);
    g_autoptr(Waiting) waiting = waiting_new(tree, WAITING_ANY);
    g_autoptr(Arrows) arrows = arrows_new(export->graph, context_causes(export->context), waiting);
    g_autofree TreeThreadId *leaders = processes_find_leaders(tree);
    g_autoptr(Bitset) shown = bitset_new(tree_summary(tree)->threads);
    g_autoptr(GArray) drawn = ARRAY_OF(ArrowEnd);
    Tracks tracks = {export, tree, writer, data, arrows, leaders, shown, drawn};

    progress_begin("writing slices", tree_summary(tree)->invocations);
    slices_visit(export->graph, waiting, arrows_touched(arrows),
                 &(SliceVisitor){begin_slice, end_slice, &tracks});
    name_processes(&tracks);
    add_remarks(&tracks);
    add_notes(&tracks);
}
