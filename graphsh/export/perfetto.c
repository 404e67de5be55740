/* Perfetto's own format: one sequence of packets with track events, in compressed batches. Each
 * name is written once, and referred to by its interning id. */
#include "common/fail.h"
#include "common/parallel.h"
#include "graphsh/export/perfetto_fields.h"
#include "graphsh/export/protobuf.h"
#include "graphsh/export/tracks.h"

#include <zlib.h>

/* A compressed packet must stay under 512 KB. So many batches are compressed at once. */
enum { BATCH_BYTES = 1 << 18, BATCHES = 16 };
enum { SEQUENCE_ID = 1 };

/* Interning ids. The categories of slices come first, as 1 + their SliceKind. */
enum { CATEGORY_CAUSE = SLICE_KINDS + 1, CATEGORY_NOTE };
enum { ARGUMENT_ID = 1, ARGUMENT_OBJECT, ARGUMENT_RESULT, ARGUMENT_WEIGHT, ARGUMENTS_END };

typedef struct {
    GString *packets, *compressed;
    bool is_compressed;
} PacketBatch;

typedef struct {
    FILE *stream;
    const CallTree *tree;
    const Objects *objects;
    PacketBatch batches[BATCHES];
    uint32_t full_batches;
    bool has_failed;
    GString *packet, *part, *field; /* a message of each depth; empty between events */
    GString *interned;              /* what the next packet is the first to use */
    uint32_t *name_iids;            /* by function and SliceKind; 0 until it is interned */
    uint32_t names;
    Bitset *interned_objects;
    bool has_marks_track;
} PacketWriter;

/* Track ids. */
enum { MARKS_UUID = 1 };

static uint64_t thread_uuid(TreeThreadId thread)
{
    return 2 * (uint64_t)thread + 2;
}

static uint64_t process_uuid(TrackId track)
{
    return 2 * (uint64_t)track.pid + 3;
}

static void compress_batch(void *batches, uint32_t index)
{
    PacketBatch *batch = (PacketBatch *)batches + index;
    uLongf size = compressBound(batch->packets->len);
    g_string_set_size(batch->compressed, size);
    batch->is_compressed =
        compress2((Bytef *)batch->compressed->str, &size, (const Bytef *)batch->packets->str,
                  batch->packets->len, Z_BEST_SPEED) == Z_OK;
    g_string_truncate(batch->compressed, size);
    g_string_truncate(batch->packets, 0);
}

static void write_batches(PacketWriter *writer, uint32_t count)
{
    parallel_for(count, count, compress_batch, writer->batches);
    for (PacketBatch *batch = writer->batches; batch < writer->batches + count; batch++) {
        writer->has_failed |= !batch->is_compressed;
        protobuf_move(writer->part, PACKET_COMPRESSED_PACKETS, batch->compressed);
        protobuf_move(writer->packet, PERFETTO_TRACE_PACKET, writer->part);
        (void)fwrite(writer->packet->str, 1, writer->packet->len, writer->stream);
        g_string_truncate(writer->packet, 0);
    }
    writer->full_batches = 0;
}

static void end_packet(PacketWriter *writer, uint32_t sequence_flags)
{
    if (writer->interned->len > 0)
        protobuf_move(writer->packet, PACKET_INTERNED_DATA, writer->interned);
    protobuf_add_number(writer->packet, PACKET_SEQUENCE_ID, SEQUENCE_ID);
    if (sequence_flags)
        protobuf_add_number(writer->packet, PACKET_SEQUENCE_FLAGS, sequence_flags);
    GString *packets = writer->batches[writer->full_batches].packets;
    protobuf_move(packets, PERFETTO_TRACE_PACKET, writer->packet);
    if (packets->len >= BATCH_BYTES && ++writer->full_batches == BATCHES)
        write_batches(writer, BATCHES);
}

static void intern(PacketWriter *writer, uint32_t table, uint64_t iid, const char *text)
{
    protobuf_add_number(writer->field, INTERNED_IID, iid);
    protobuf_add_string(writer->field, INTERNED_TEXT, text);
    protobuf_move(writer->interned, table, writer->field);
}

static void begin_sequence(PacketWriter *writer)
{
    static const char *const arguments[] = {[ARGUMENT_ID] = "id",
                                            [ARGUMENT_OBJECT] = "object",
                                            [ARGUMENT_RESULT] = "result",
                                            [ARGUMENT_WEIGHT] = "weight"};
    for (SliceKind kind = 0; kind < SLICE_KINDS; kind++)
        intern(writer, INTERNED_CATEGORIES, kind + 1, tracks_slice_words(kind).category);
    intern(writer, INTERNED_CATEGORIES, CATEGORY_CAUSE, "cause");
    intern(writer, INTERNED_CATEGORIES, CATEGORY_NOTE, "note");
    for (uint32_t iid = ARGUMENT_ID; iid < ARGUMENTS_END; iid++)
        intern(writer, INTERNED_ANNOTATION_NAMES, iid, arguments[iid]);
    end_packet(writer, SEQUENCE_STATE_CLEARED);
}

/* `writer->part` has the descriptor's other fields. */
static void add_track(PacketWriter *writer, uint64_t uuid)
{
    protobuf_add_number(writer->part, TRACK_UUID, uuid);
    protobuf_move(writer->packet, PACKET_TRACK_DESCRIPTOR, writer->part);
    end_packet(writer, 0);
}

static void open_track(void *data, TrackId track, const char *name)
{
    PacketWriter *writer = data;
    protobuf_add_number(writer->field, DESCRIPTOR_PID, track.pid);
    protobuf_add_number(writer->field, DESCRIPTOR_TID, track.tid);
    protobuf_add_string(writer->field, DESCRIPTOR_THREAD_NAME, name);
    protobuf_move(writer->part, TRACK_THREAD, writer->field);
    add_track(writer, thread_uuid(track.thread));
}

static void name_process(void *data, TrackId track, const char *name)
{
    PacketWriter *writer = data;
    protobuf_add_number(writer->field, DESCRIPTOR_PID, track.pid);
    protobuf_add_string(writer->field, DESCRIPTOR_PROCESS_NAME, name);
    protobuf_move(writer->part, TRACK_PROCESS, writer->field);
    add_track(writer, process_uuid(track));
}

/* `writer->part` has the event's other fields. */
static void add_event(PacketWriter *writer, TrackEventType type, uint64_t track, uint64_t time_ns)
{
    protobuf_add_number(writer->part, TRACK_EVENT_TYPE, type);
    protobuf_add_number(writer->part, TRACK_EVENT_TRACK_UUID, track);
    protobuf_add_number(writer->packet, PACKET_TIMESTAMP, time_ns);
    protobuf_move(writer->packet, PACKET_TRACK_EVENT, writer->part);
    end_packet(writer, SEQUENCE_NEEDS_STATE);
}

static uint32_t intern_name(PacketWriter *writer, const Slice *slice)
{
    const TreeFunctionId function = tree_function_of(writer->tree, slice->id);
    uint32_t *iid = &writer->name_iids[(size_t)function * SLICE_KINDS + slice->kind];
    if (*iid == 0) {
        g_autofree char *name =
            g_strconcat(tracks_slice_words(slice->kind).prefix,
                        export_name(tree_function(writer->tree, function)), NULL);
        *iid = ++writer->names;
        intern(writer, INTERNED_EVENT_NAMES, *iid, name);
    }
    return *iid;
}

static uint64_t intern_object(PacketWriter *writer, ObjectId object)
{
    if (!bitset_has(writer->interned_objects, object)) {
        g_autoptr(GString) name = g_string_new(NULL);
        objects_append_name(writer->objects, object, name);
        intern(writer, INTERNED_ANNOTATION_STRINGS, object + 1, name->str);
        bitset_add(writer->interned_objects, object);
    }
    return object + 1;
}

static void add_argument(PacketWriter *writer, uint32_t name_iid, uint32_t field, uint64_t value)
{
    protobuf_add_number(writer->field, ANNOTATION_NAME_IID, name_iid);
    protobuf_add_number(writer->field, field, value);
    protobuf_move(writer->part, TRACK_EVENT_ANNOTATION, writer->field);
}

static void add_arrows(PacketWriter *writer, ArrowEnds arrows)
{
    for (uint32_t i = 0; i < arrows.count; i++)
        protobuf_add_fixed64(writer->part,
                             arrows.all[i].is_head ? TRACK_EVENT_TERMINATING_FLOW_ID
                                                   : TRACK_EVENT_FLOW_ID,
                             (uint64_t)arrows.all[i].arrow + 1);
}

static void begin_slice(void *data, const Slice *slice, ArrowEnds arrows)
{
    PacketWriter *writer = data;
    const SliceArguments arguments = tracks_slice_arguments(writer->objects, slice->id);
    protobuf_add_number(writer->part, TRACK_EVENT_NAME_IID, intern_name(writer, slice));
    protobuf_add_number(writer->part, TRACK_EVENT_CATEGORY_IID, slice->kind + 1);
    add_argument(writer, ARGUMENT_ID, ANNOTATION_UINT, slice->id);
    if (arguments.object != NO_ID)
        add_argument(writer, ARGUMENT_OBJECT, ANNOTATION_STRING_IID,
                     intern_object(writer, arguments.object));
    if (arguments.has_result)
        add_argument(writer, ARGUMENT_RESULT, ANNOTATION_INT, (uint64_t)arguments.result);
    if (arguments.has_weight)
        add_argument(writer, ARGUMENT_WEIGHT, ANNOTATION_UINT, arguments.weight);
    add_arrows(writer, arrows);
    add_event(writer, slice->kind == SLICE_MOMENT ? TYPE_INSTANT : TYPE_SLICE_BEGIN,
              thread_uuid(tree_thread_of(writer->tree, slice->id)), slice->start_ns);
}

static void end_slice(void *data, const Slice *slice)
{
    PacketWriter *writer = data;
    add_event(writer, TYPE_SLICE_END, thread_uuid(tree_thread_of(writer->tree, slice->id)),
              slice->end_ns);
}

static void add_anchor(void *data, TreeThreadId thread, uint64_t time_ns, ArrowEnds arrows)
{
    PacketWriter *writer = data;
    g_autofree char *name =
        g_strconcat(arrows.all->is_inferred ? "inferred " : "", arrows.all->kind, NULL);
    protobuf_add_string(writer->part, TRACK_EVENT_NAME, name);
    protobuf_add_number(writer->part, TRACK_EVENT_CATEGORY_IID, CATEGORY_CAUSE);
    add_arrows(writer, arrows);
    add_event(writer, TYPE_INSTANT, thread_uuid(thread), time_ns);
}

static void add_remark(void *data, TrackId track, uint64_t time_ns, bool is_global,
                       const char *text)
{
    PacketWriter *writer = data;
    if (is_global && !writer->has_marks_track) {
        protobuf_add_string(writer->part, TRACK_NAME, "Marks");
        add_track(writer, MARKS_UUID);
        writer->has_marks_track = true;
    }
    protobuf_add_string(writer->part, TRACK_EVENT_NAME, text);
    protobuf_add_number(writer->part, TRACK_EVENT_CATEGORY_IID, CATEGORY_NOTE);
    add_event(writer, TYPE_INSTANT, is_global ? MARKS_UUID : process_uuid(track), time_ns);
}

bool perfetto_write(const Export *export, GError **error)
{
    static const TrackWriter methods = {open_track, begin_slice,  end_slice,
                                        add_anchor, name_process, add_remark};
    const CallTree *tree = export->graph->tree;
    const Objects *objects = context_objects(export->context);
    g_autoptr(GString) packet = g_string_new(NULL), part = g_string_new(NULL);
    g_autoptr(GString) field = g_string_new(NULL), interned = g_string_new(NULL);
    g_autofree uint32_t *name_iids =
        g_new0(uint32_t, (size_t)tree_summary(tree)->functions * SLICE_KINDS);
    g_autoptr(Bitset) interned_objects = bitset_new(objects_count(objects));
    PacketWriter writer = {export->stream,   tree,      objects,
                           .packet = packet, part,      field,
                           interned,         name_iids, .interned_objects = interned_objects};
    for (uint32_t i = 0; i < BATCHES; i++)
        writer.batches[i] = (PacketBatch){g_string_new(NULL), g_string_new(NULL), false};
    begin_sequence(&writer);
    tracks_write(export, &methods, &writer);
    write_batches(&writer,
                  writer.full_batches + (writer.batches[writer.full_batches].packets->len > 0));
    for (uint32_t i = 0; i < BATCHES; i++) {
        g_string_free(writer.batches[i].packets, true);
        g_string_free(writer.batches[i].compressed, true);
    }
    return !writer.has_failed || fail(error, "there is not enough memory to compress the timeline");
}
