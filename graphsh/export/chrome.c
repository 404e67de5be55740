/* Chrome's trace event JSON, for Perfetto. Readers sort the events, so none is held back here.
 *
 * Slices are B and E events, which nest by order. With X events, the rounding of a start and a
 * duration could push one out of its caller. Perfetto puts the E events of one time first, so no
 * slice is empty, and a moment is an instant event. */
#include "common/id_table.h"
#include "graphsh/export/arrows.h"
#include "graphsh/export/export.h"
#include "graphsh/format/label.h"
#include "graphsh/model/progress.h"
#include "graphsh/profile/processes.h"

#include <jansson.h>
#include <string.h>

enum { BATCH_BYTES = 1 << 16 };

static const struct {
    const char *prefix; /* of the name, where a viewer cannot cut it off */
    const char *fields;
} kinds[SLICE_KINDS] = {
    [SLICE_MEASURED] = {"", ",\"cat\":\"measured\""},
    [SLICE_PARTIAL] = {"at least: ", ",\"cat\":\"partial\""},
    [SLICE_BOUNDED] = {"at most: ", ",\"cat\":\"bounded\""},
    [SLICE_MOMENT] = {"", ",\"cat\":\"moment\",\"s\":\"t\""},
    [SLICE_SEEN] = {"seen: ", ",\"cat\":\"seen\",\"cname\":\"grey\""},
};

typedef struct {
    const Export *export;
    const CallTree *tree;
    Arrows *arrows;
    const TreeThreadId *leaders;
    GString *batch;
    const char *separator; /* before the next event */
    /* Ready-made JSON, made when first needed. */
    GPtrArray *places;  /* by thread: its pid and tid fields */
    GPtrArray *names;   /* by function: the string */
    GPtrArray *objects; /* by object: the string */
    bool has_untimed;
} JsonWriter;

static char *encode(json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    json_decref(value);
    return text;
}

static void add_text(JsonWriter *writer, const char *text)
{
    g_string_append(writer->batch, text);
}

/* printf would take most of the time. */
static void add_number(JsonWriter *writer, uint64_t number, int least_digits)
{
    char digits[sizeof "18446744073709551615"];
    char *end = digits + sizeof digits, *start = end;
    for (; number > 0 || end - start < least_digits; number /= 10)
        *--start = (char)('0' + number % 10);
    g_string_append_len(writer->batch, start, end - start);
}

static void flush(JsonWriter *writer)
{
    (void)fwrite(writer->batch->str, 1, writer->batch->len, writer->export->stream);
    g_string_truncate(writer->batch, 0);
}

static void separate(JsonWriter *writer)
{
    if (writer->batch->len >= BATCH_BYTES)
        flush(writer);
    add_text(writer, writer->separator);
    writer->separator = ",\n";
}

/* Pids may be unknown, or the same on two hosts, so a process has the number of its first thread.
 */
static uint32_t process_number(const JsonWriter *writer, TreeThreadId thread)
{
    return tree_thread(writer->tree, writer->leaders[thread])->number;
}

static void add_name(JsonWriter *writer, const char *what, TreeThreadId thread, const char *name)
{
    g_autofree char *event = encode(json_pack("{ss ss sI sI s{ss}}", "ph", "M", "name", what, "pid",
                                              (json_int_t)process_number(writer, thread), "tid",
                                              (json_int_t)tree_thread(writer->tree, thread)->number,
                                              "args", "name", name));
    separate(writer);
    add_text(writer, event);
}

static const char *find_place(JsonWriter *writer, TreeThreadId id)
{
    void **place = &writer->places->pdata[id];
    if (!*place)
        *place = g_strdup_printf("\",\"pid\":%u,\"tid\":%u,\"ts\":", process_number(writer, id),
                                 tree_thread(writer->tree, id)->number);
    return *place;
}

/* The caller adds any other fields, and the closing brace. */
static void open_event(JsonWriter *writer, char phase, TreeThreadId thread, uint64_t time_ns)
{
    separate(writer);
    add_text(writer, "{\"ph\":\"");
    g_string_append_c(writer->batch, phase);
    add_text(writer, find_place(writer, thread));
    add_number(writer, time_ns / 1000, 1);
    g_string_append_c(writer->batch, '.');
    add_number(writer, time_ns % 1000, 3);
}

static void add_arguments(JsonWriter *writer, InvocationId id)
{
    add_text(writer, ",\"args\":{\"id\":");
    add_number(writer, id, 1);
    const ObjectId object = objects_of(context_objects(writer->export->context), id);
    if (object != NO_ID) {
        void **text = &writer->objects->pdata[object];
        if (!*text) {
            g_autoptr(GString) name = g_string_new(NULL);
            objects_append_name(context_objects(writer->export->context), object, name);
            *text = encode(json_string(name->str));
        }
        add_text(writer, ",\"object\":");
        add_text(writer, *text);
    }
    const TreeCall call = tree_call(writer->tree, id);
    if (call.flags & CALL_RETURNED && call.role != ROLE_FUNCTION) {
        add_text(writer, call.result < 0 ? ",\"result\":-" : ",\"result\":");
        add_number(writer, call.result < 0 ? -(uint64_t)call.result : (uint64_t)call.result, 1);
    }
    if (tree_is_sampled(writer->tree, id)) {
        add_text(writer, ",\"weight\":");
        add_number(writer, tree_weight_of(writer->tree, id), 1);
    }
    add_text(writer, "}}");
}

static void add_slice(JsonWriter *writer, const Slice *slice)
{
    const TreeFunctionId function = tree_function_of(writer->tree, slice->id);
    void **name = &writer->names->pdata[function];
    if (!*name)
        *name = encode(json_string(export_name(tree_function(writer->tree, function))));
    open_event(writer, slice->kind == SLICE_MOMENT ? 'i' : 'B',
               tree_thread_of(writer->tree, slice->id), slice->start_ns);
    add_text(writer, ",\"name\":\"");
    add_text(writer, kinds[slice->kind].prefix);
    add_text(writer, (const char *)*name + 1);
    add_text(writer, kinds[slice->kind].fields);
    add_arguments(writer, slice->id);
}

static void add_arrow_name(JsonWriter *writer, const ArrowEnd *end)
{
    add_text(writer, end->is_inferred ? ",\"name\":\"inferred " : ",\"name\":\"");
    add_text(writer, end->kind);
    add_text(writer, "\",\"cat\":\"cause\"");
}

/* Perfetto draws from the end of one slice to the start of another, whatever the times of the flow
 * events. Where that would mislead, or there is no slice, the arrow gets an instant of its own. */
static bool add_arrow_ends(JsonWriter *writer, const Slice *slice, bool at_end)
{
    const GArray *ends = arrows_at(writer->arrows, slice, at_end);
    const TreeThreadId thread = tree_thread_of(writer->tree, slice->id);
    const uint64_t time_ns = at_end ? slice->end_ns - 1 : slice->start_ns;
    for (guint i = 0, instants = 0; i < ends->len; i++) {
        const ArrowEnd *end = &g_array_index(ends, ArrowEnd, i);
        if (!end->is_drawn)
            continue;
        const bool outlasts_arrow =
            !end->is_head && slice->kind != SLICE_MOMENT &&
            (slice->kind == SLICE_SEEN || tree_role_of(writer->tree, slice->id) == ROLE_COND_WAIT);
        if ((at_end || outlasts_arrow || !bitset_has(writer->export->graph->members, slice->id)) &&
            instants++ == 0) {
            open_event(writer, 'i', thread, time_ns);
            add_arrow_name(writer, end);
            add_text(writer, ",\"s\":\"t\"}");
        }
        open_event(writer, end->is_head ? 'f' : 's', thread, time_ns);
        add_arrow_name(writer, end);
        add_text(writer, ",\"id\":");
        add_number(writer, end->arrow, 1);
        add_text(writer, end->is_head ? ",\"bp\":\"e\"}" : "}");
    }
    return ends->len > 0;
}

static bool begin_slice(void *data, const Slice *slice)
{
    JsonWriter *writer = data;
    if (bitset_has(writer->export->graph->members, slice->id))
        add_slice(writer, slice);
    return add_arrow_ends(writer, slice, false);
}

static void end_slice(void *data, const Slice *slice)
{
    JsonWriter *writer = data;
    add_arrow_ends(writer, slice, true);
    if (slice->kind != SLICE_MOMENT && bitset_has(writer->export->graph->members, slice->id)) {
        open_event(writer, 'E', tree_thread_of(writer->tree, slice->id), slice->end_ns);
        add_text(writer, "}");
    }
}

static void name_process(JsonWriter *writer, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(writer->tree, id);
    g_autoptr(GString) name = g_string_new(basename(thread->program));
    if (thread->pid)
        g_string_append_printf(name, " (pid %u)", thread->pid);
    if (!thread->trace)
        g_string_append(name, " (no times: widths are weights or steps)");
    add_name(writer, "process_name", id, g_strchug(name->str));
    writer->has_untimed |= !thread->trace;
}

/* A process is named after its last thread shown, which has its latest program. */
static void name_threads(JsonWriter *writer)
{
    g_autoptr(Bitset) named = bitset_new(writer->places->len);
    for (TreeThreadId id = writer->places->len; id-- > 0;) {
        if (!writer->places->pdata[id])
            continue;
        g_autofree char *label = label_thread(tree_thread(writer->tree, id));
        add_name(writer, "thread_name", id, label);
        if (!bitset_has(named, writer->leaders[id]))
            name_process(writer, id);
        bitset_add(named, writer->leaders[id]);
    }
}

/* `scope` is "g" for the whole trace, or "p" for the thread's process. */
static void add_remark(JsonWriter *writer, TreeThreadId thread, uint64_t time_ns, const char *scope,
                       const char *text)
{
    g_autofree char *name = encode(json_string(text));
    open_event(writer, 'i', thread, tree_thread(writer->tree, thread)->origin_ns + time_ns);
    g_string_append_printf(writer->batch, ",\"name\":%s,\"cat\":\"note\",\"s\":\"%s\"}", name,
                           scope);
}

/* `threads` leads from a trace and its id for a thread to the tree's id. */
static void add_trace_remarks(JsonWriter *writer, const Trace *trace, GHashTable *threads,
                              TreeThreadId any)
{
    for (uint32_t i = 0; i < trace_summary(trace)->notes; i++) {
        const TraceNote *note = trace_note(trace, i);
        if (note->kind == NOTE_MARK)
            add_remark(writer, any, note->time_ns, "g", note->text);
    }
    for (uint32_t i = 0; i < trace_summary(trace)->gaps; i++) {
        const TraceGap *gap = trace_gap(trace, i);
        const TreeThreadId id = id_table_get(threads, (uintptr_t)trace, gap->thread);
        if (id == NO_ID)
            continue;
        g_autofree char *text = g_strdup_printf("t%u lost %" G_GUINT64_FORMAT " events",
                                                tree_thread(writer->tree, id)->number, gap->lost);
        add_remark(writer, id, gap->start_ns, "p", text);
    }
}

/* Marks and losses, of the threads that are shown. */
static void add_remarks(JsonWriter *writer)
{
    g_autoptr(GHashTable) threads = id_table_new();
    for (TreeThreadId id = 0; id < writer->places->len; id++) {
        const TreeThread *thread = tree_thread(writer->tree, id);
        if (writer->places->pdata[id])
            id_table_set(threads, (uintptr_t)thread->trace, thread->trace_thread, id);
    }
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (TreeThreadId id = 0; id < writer->places->len; id++) {
        const Trace *trace = tree_thread(writer->tree, id)->trace;
        if (trace && writer->places->pdata[id] && g_hash_table_add(done, (Trace *)trace))
            add_trace_remarks(writer, trace, threads, id);
    }
}

static void add_notes(const JsonWriter *writer)
{
    GPtrArray *notes = writer->export->notes;
    if (writer->has_untimed)
        g_ptr_array_add(notes, g_strdup("no times are kept of imported stacks; widths show the "
                                        "weight of samples or the order of calls"));
    const uint32_t undrawn = arrows_count_undrawn(writer->arrows);
    if (undrawn > 0)
        g_ptr_array_add(
            notes, g_strdup_printf("left out %u arrows that would point back in time", undrawn));
}

static GPtrArray *texts_new(uint32_t count)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(texts, (int)count);
    return texts;
}

bool chrome_write(const Export *export, GError **error G_GNUC_UNUSED)
{
    const CallTree *tree = export->graph->tree;
    progress_begin("placing arrows", tree_summary(tree)->invocations);
    g_autoptr(Waiting) waiting = waiting_new(tree, WAITING_ANY);
    g_autoptr(Arrows) arrows = arrows_new(export->graph, context_causes(export->context), waiting);
    g_autofree TreeThreadId *leaders = processes_find_leaders(tree);
    g_autoptr(GString) batch = g_string_new("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    g_autoptr(GPtrArray) places = texts_new(tree_summary(tree)->threads);
    g_autoptr(GPtrArray) names = texts_new(tree_summary(tree)->functions);
    g_autoptr(GPtrArray) objects = texts_new(objects_count(context_objects(export->context)));
    JsonWriter writer = {export, tree,   arrows, leaders,           batch,
                         "\n",   places, names,  .objects = objects};

    progress_begin("writing slices", tree_summary(tree)->invocations);
    slices_visit(export->graph, waiting, arrows_touched(arrows),
                 &(SliceVisitor){begin_slice, end_slice, &writer});
    add_remarks(&writer);
    name_threads(&writer);
    add_text(&writer, "\n]}\n");
    flush(&writer);
    add_notes(&writer);
    return true;
}
