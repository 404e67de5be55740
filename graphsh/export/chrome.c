/* Chrome's trace event JSON. Readers sort the events, so none is held back here.
 *
 * Slices are B and E events, which nest by order. With X events, the rounding of a start and a
 * duration could push one out of its caller. Perfetto puts the E events of one time first, so no
 * slice is empty, and a moment is an instant event. */
#include "graphsh/export/tracks.h"

#include <jansson.h>

enum { BATCH_BYTES = 1 << 16 };

typedef struct {
    FILE *stream;
    const CallTree *tree;
    const Objects *objects;
    GString *batch;
    const char *separator; /* before the next event */
    /* Ready-made JSON, made when first needed. */
    GPtrArray *places;       /* by thread: its pid and tid fields */
    GPtrArray *names;        /* by function: the string */
    GPtrArray *object_names; /* by object: the string */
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
    (void)fwrite(writer->batch->str, 1, writer->batch->len, writer->stream);
    g_string_truncate(writer->batch, 0);
}

static void separate(JsonWriter *writer)
{
    if (writer->batch->len >= BATCH_BYTES)
        flush(writer);
    add_text(writer, writer->separator);
    writer->separator = ",\n";
}

static void add_name(JsonWriter *writer, const char *what, TrackId track, const char *name)
{
    g_autofree char *event = encode(json_pack("{ss ss sI sI s{ss}}", "ph", "M", "name", what, "pid",
                                              (json_int_t)track.pid, "tid", (json_int_t)track.tid,
                                              "args", "name", name));
    separate(writer);
    add_text(writer, event);
}

static void open_track(void *data, TrackId track, const char *name)
{
    JsonWriter *writer = data;
    writer->places->pdata[track.thread] =
        g_strdup_printf("\",\"pid\":%u,\"tid\":%u,\"ts\":", track.pid, track.tid);
    add_name(writer, "thread_name", track, name);
}

static void name_process(void *data, TrackId track, const char *name)
{
    add_name(data, "process_name", track, name);
}

/* The caller adds any other fields, and the closing brace. */
static void open_event(JsonWriter *writer, char phase, TreeThreadId thread, uint64_t time_ns)
{
    separate(writer);
    add_text(writer, "{\"ph\":\"");
    g_string_append_c(writer->batch, phase);
    add_text(writer, writer->places->pdata[thread]);
    add_number(writer, time_ns / 1000, 1);
    g_string_append_c(writer->batch, '.');
    add_number(writer, time_ns % 1000, 3);
}

static const char *encode_object(JsonWriter *writer, ObjectId object)
{
    void **text = &writer->object_names->pdata[object];
    if (!*text) {
        g_autoptr(GString) name = g_string_new(NULL);
        objects_append_name(writer->objects, object, name);
        *text = encode(json_string(name->str));
    }
    return *text;
}

static void add_arguments(JsonWriter *writer, InvocationId id)
{
    const SliceArguments arguments = tracks_slice_arguments(writer->objects, id);
    add_text(writer, ",\"args\":{\"id\":");
    add_number(writer, id, 1);
    if (arguments.object != NO_ID) {
        add_text(writer, ",\"object\":");
        add_text(writer, encode_object(writer, arguments.object));
    }
    if (arguments.has_result) {
        const uint64_t bits = (uint64_t)arguments.result;
        add_text(writer, arguments.result < 0 ? ",\"result\":-" : ",\"result\":");
        add_number(writer, arguments.result < 0 ? -bits : bits, 1);
    }
    if (arguments.has_weight) {
        add_text(writer, ",\"weight\":");
        add_number(writer, arguments.weight, 1);
    }
    add_text(writer, "}}");
}

static void add_arrow_name(JsonWriter *writer, const ArrowEnd *end)
{
    add_text(writer, end->is_inferred ? ",\"name\":\"inferred " : ",\"name\":\"");
    add_text(writer, end->kind);
    add_text(writer, "\",\"cat\":\"cause\"");
}

/* They belong to the slice or instant that was written last. */
static void add_arrows(JsonWriter *writer, TreeThreadId thread, uint64_t time_ns, ArrowEnds arrows)
{
    for (uint32_t i = 0; i < arrows.count; i++) {
        const ArrowEnd *end = &arrows.all[i];
        open_event(writer, end->is_head ? 'f' : 's', thread, time_ns);
        add_arrow_name(writer, end);
        add_text(writer, ",\"id\":");
        add_number(writer, end->arrow, 1);
        add_text(writer, end->is_head ? ",\"bp\":\"e\"}" : "}");
    }
}

static void begin_slice(void *data, const Slice *slice, ArrowEnds arrows)
{
    JsonWriter *writer = data;
    const TreeThreadId thread = tree_thread_of(writer->tree, slice->id);
    const TreeFunctionId function = tree_function_of(writer->tree, slice->id);
    void **name = &writer->names->pdata[function];
    if (!*name)
        *name = encode(json_string(export_name(tree_function(writer->tree, function))));
    const SliceWords words = tracks_slice_words(slice->kind);
    open_event(writer, slice->kind == SLICE_MOMENT ? 'i' : 'B', thread, slice->start_ns);
    add_text(writer, ",\"name\":\"");
    add_text(writer, words.prefix);
    add_text(writer, (const char *)*name + 1);
    add_text(writer, ",\"cat\":\"");
    add_text(writer, words.category);
    add_text(writer, slice->kind == SLICE_MOMENT ? "\",\"s\":\"t\""
                     : slice->kind == SLICE_SEEN ? "\",\"cname\":\"grey\""
                                                 : "\"");
    add_arguments(writer, slice->id);
    add_arrows(writer, thread, slice->start_ns, arrows);
}

static void end_slice(void *data, const Slice *slice)
{
    JsonWriter *writer = data;
    open_event(writer, 'E', tree_thread_of(writer->tree, slice->id), slice->end_ns);
    add_text(writer, "}");
}

static void add_anchor(void *data, TreeThreadId thread, uint64_t time_ns, ArrowEnds arrows)
{
    JsonWriter *writer = data;
    open_event(writer, 'i', thread, time_ns);
    add_arrow_name(writer, arrows.all);
    add_text(writer, ",\"s\":\"t\"}");
    add_arrows(writer, thread, time_ns, arrows);
}

static void add_remark(void *data, TrackId track, uint64_t time_ns, bool is_global,
                       const char *text)
{
    JsonWriter *writer = data;
    g_autofree char *name = encode(json_string(text));
    open_event(writer, 'i', track.thread, time_ns);
    g_string_append_printf(writer->batch, ",\"name\":%s,\"cat\":\"note\",\"s\":\"%s\"}", name,
                           is_global ? "g" : "p");
}

static GPtrArray *texts_new(uint32_t count)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(texts, (int)count);
    return texts;
}

bool chrome_write(const Export *export, GError **error G_GNUC_UNUSED)
{
    static const TrackWriter methods = {open_track, begin_slice,  end_slice,
                                        add_anchor, name_process, add_remark};
    const CallTree *tree = export->graph->tree;
    const Objects *objects = context_objects(export->context);
    g_autoptr(GString) batch = g_string_new("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    g_autoptr(GPtrArray) places = texts_new(tree_summary(tree)->threads);
    g_autoptr(GPtrArray) names = texts_new(tree_summary(tree)->functions);
    g_autoptr(GPtrArray) object_names = texts_new(objects_count(objects));
    JsonWriter writer = {export->stream, tree, objects, batch, "\n", places, names, object_names};
    tracks_write(export, &methods, &writer);
    add_text(&writer, "\n]}\n");
    flush(&writer);
    return true;
}
