/* Reads pprof's profile.proto. Its parts come in any order and refer to each other, so the tables
 * are read first, each after those that it needs, and the samples last. */
#include "graphsh/import/importer.h"
#include "graphsh/import/protobuf.h"

#include <inttypes.h>

enum {
    FIELDS = 16, /* above every field number in use */
    MAX_INLINED_FRAMES = 1000,
    MAX_SAMPLE_TYPES = 1000,
    MAX_TABLE_ROWS = 20000000,
};

/* A mapping, function or location. */
typedef struct {
    uint64_t id; /* first, as it is the key */
    union {
        const char *module;
        struct {
            const char *name, *file;
        };
        struct {
            uint32_t first_frame, frames;
        };
    };
} PprofRow;

typedef struct {
    Input *input;
    Span profile;
    ProtoState state;
    GPtrArray *strings; /* from symbols_keep() */
    GArray *types;      /* of SampleUnit */
    uint64_t default_type;
    GHashTable *mappings, *functions, *locations; /* sets of PprofRow */
    GArray *frames;                               /* of TextFrame, for all locations */
    uint64_t rows;
    bool has_names;

    guint chosen; /* among the types */
    TreeThreadId thread;
} PprofReader;

bool pprof_begins(Span head)
{
    /* Text can pass for a few fields, but lacks the bytes that begin most messages here. */
    if (!memchr(head.start, 1 << 3, head.length) && !memchr(head.start, '\0', head.length))
        return false;
    ProtoState state = PROTO_OK;
    unsigned count = 0;
    for (ProtoField field; proto_next_field(&head, &field, &state); count++) {
        bool is_table = field.number <= PPROF_PROFILE_STRING_TABLE;
        if (field.number >= 2 * (uint64_t)FIELDS || (is_table && field.type != WIRE_BYTES))
            return false;
    }
    return state != PROTO_MALFORMED && count >= 2;
}

static const char *find_string(PprofReader *reader, uint64_t index)
{
    if (index < reader->strings->len)
        return reader->strings->pdata[index];
    input_fail(reader->input, "the profile is damaged: it has no string %" PRIu64, index);
    return "";
}

static const PprofRow *find_row(PprofReader *reader, GHashTable *table, const char *what,
                                uint64_t id)
{
    const PprofRow *row = g_hash_table_lookup(table, &id);
    if (!row)
        input_fail(reader->input, "the profile is damaged: it has no %s %" PRIu64, what, id);
    return row;
}

static void add_row(PprofReader *reader, GHashTable *table, PprofRow row)
{
    if (!g_hash_table_add(table, g_memdup2(&row, sizeof row)))
        input_fail(reader->input, "the profile is damaged: it has id %" PRIu64 " twice", row.id);
}

static void read_string(PprofReader *reader, const ProtoField *field)
{
    g_autofree char *valid = g_utf8_make_valid(field->bytes.start, (gssize)field->bytes.length);
    g_ptr_array_add(reader->strings, (char *)symbols_keep(reader->input->symbols, span_of(valid)));
}

static void read_default_type(PprofReader *reader, const ProtoField *field)
{
    reader->default_type = field->value;
}

static void read_type(PprofReader *reader, const ProtoField *field)
{
    uint64_t values[FIELDS];
    proto_read_numbers(field->bytes, values, FIELDS, &reader->state);
    SampleUnit type = {find_string(reader, values[PPROF_VALUE_TYPE_TYPE]),
                       find_string(reader, values[PPROF_VALUE_TYPE_UNIT])};
    if (g_array_append_val(reader->types, type)->len > MAX_SAMPLE_TYPES)
        input_fail(reader->input, "it has more than the limit of %d sample types",
                   MAX_SAMPLE_TYPES);
}

static void read_mapping(PprofReader *reader, const ProtoField *field)
{
    uint64_t values[FIELDS];
    proto_read_numbers(field->bytes, values, FIELDS, &reader->state);
    add_row(reader, reader->mappings,
            (PprofRow){.id = values[PPROF_MAPPING_ID],
                       .module = find_string(reader, values[PPROF_MAPPING_FILENAME])});
}

static void read_function(PprofReader *reader, const ProtoField *field)
{
    uint64_t values[FIELDS];
    proto_read_numbers(field->bytes, values, FIELDS, &reader->state);
    const char *name = find_string(reader, values[PPROF_FUNCTION_NAME]);
    add_row(
        reader, reader->functions,
        (PprofRow){.id = values[PPROF_FUNCTION_ID],
                   .name = *name ? name : find_string(reader, values[PPROF_FUNCTION_SYSTEM_NAME]),
                   .file = find_string(reader, values[PPROF_FUNCTION_FILENAME])});
}

static void read_line(PprofReader *reader, Span message, Span module)
{
    uint64_t values[FIELDS];
    proto_read_numbers(message, values, FIELDS, &reader->state);
    uint64_t id = values[PPROF_LINE_FUNCTION_ID], line = values[PPROF_LINE_LINE];
    const PprofRow *function = id ? find_row(reader, reader->functions, "function", id) : NULL;
    Span name = function ? span_of(function->name) : NO_SPAN;
    TextFrame frame = {.symbol = symbols_find(reader->input->symbols, name, module, NAME_NATIVE),
                       .is_inlined = true,
                       .file = function ? function->file : NULL,
                       .line = line <= UINT32_MAX ? (uint32_t)line : 0};
    g_array_append_val(reader->frames, frame);
    reader->has_names |= name.length > 0;
}

static void read_location(PprofReader *reader, const ProtoField *location)
{
    uint64_t values[FIELDS];
    proto_read_numbers(location->bytes, values, FIELDS, &reader->state);
    /* pprof itself takes an unknown mapping for none. */
    const PprofRow *mapping =
        g_hash_table_lookup(reader->mappings, &values[PPROF_LOCATION_MAPPING_ID]);
    Span module = mapping ? span_of(mapping->module) : NO_SPAN, rest = location->bytes;
    GArray *frames = reader->frames;
    uint32_t first = frames->len;
    for (ProtoField field; proto_next_field(&rest, &field, &reader->state);) {
        if (field.number == PPROF_LOCATION_LINE)
            read_line(reader, field.bytes, module);
        if (frames->len - first > MAX_INLINED_FRAMES) {
            input_fail(reader->input, "a location has more than the limit of %d inlined frames",
                       MAX_INLINED_FRAMES);
            return;
        }
    }
    if (frames->len == first)
        read_line(reader, NO_SPAN, module);
    g_array_index(frames, TextFrame, frames->len - 1).is_inlined = false;
    reader->rows += frames->len - first - 1;
    add_row(reader, reader->locations,
            (PprofRow){.id = values[PPROF_LOCATION_ID],
                       .first_frame = first,
                       .frames = frames->len - first});
}

static void add_locations(PprofReader *reader, Span ids)
{
    Input *input = reader->input;
    for (uint64_t id; !input->failure && proto_next_varint(&ids, &id, &reader->state);) {
        const PprofRow *location = find_row(reader, reader->locations, "location", id);
        for (uint32_t i = 0; location && i < location->frames; i++)
            input_add_frame(input,
                            &g_array_index(reader->frames, TextFrame, location->first_frame + i));
    }
}

static void read_sample(PprofReader *reader, const ProtoField *sample)
{
    Evidence evidence = {.kind = EVIDENCE_PATH,
                         .thread = reader->thread,
                         .unit = g_array_index(reader->types, SampleUnit, reader->chosen)};
    Span rest = sample->bytes;
    uint64_t count = 0, value;
    for (ProtoField field; proto_next_field(&rest, &field, &reader->state);) {
        if (field.number == PPROF_SAMPLE_LOCATION_ID)
            add_locations(reader, field.bytes);
        else if (field.number == PPROF_SAMPLE_VALUE)
            while (proto_next_varint(&field.bytes, &value, &reader->state))
                if (count++ == reader->chosen)
                    evidence.weight = value;
    }
    if (count != reader->types->len)
        input_fail(reader->input, "the profile is damaged: a sample has %" PRIu64 " values, not %u",
                   count, reader->types->len);
    if (evidence.weight > INT64_MAX)
        input_fail(reader->input, "it has negative values, as a difference of two profiles has; "
                                  "load each of the two itself");
    input_add_stack(reader->input, evidence);
}

/* Returns false after any failure so far. */
static bool read_each(PprofReader *reader, uint64_t number,
                      void (*read)(PprofReader *, const ProtoField *))
{
    Input *input = reader->input;
    Span rest = reader->profile;
    for (ProtoField field; !input->failure && proto_next_field(&rest, &field, &reader->state);) {
        if (field.number != number)
            continue;
        read(reader, &field);
        if (number != PPROF_PROFILE_SAMPLE && ++reader->rows > MAX_TABLE_ROWS)
            input_fail(input, "its tables have more than the limit of %d rows", MAX_TABLE_ROWS);
    }
    if (reader->state != PROTO_OK)
        input_fail(input, "the profile is %s",
                   reader->state == PROTO_CUT_SHORT ? "cut short" : "damaged, or is none");
    return !input->failure;
}

static bool choose_type(PprofReader *reader)
{
    Input *input = reader->input;
    const SampleUnit *types = (const SampleUnit *)reader->types->data;
    guint count = reader->types->len;
    if (count == 0)
        return input_fail(input, "the profile has no sample types");
    const char *wanted = input->event ? input->event : find_string(reader, reader->default_type);
    g_autoptr(GString) list = g_string_new(NULL);
    reader->chosen = count - 1;
    for (guint i = 0; i < count; i++) {
        g_string_append_printf(list, "%s%.100s", i > 0 ? ", " : "", types[i].kind);
        if (strcmp(types[i].kind, wanted) == 0)
            reader->chosen = i;
    }
    const char *chosen = types[reader->chosen].kind;
    if (input->event && strcmp(chosen, wanted) != 0)
        return input_fail(input, "it has no samples of %s, only of %s", wanted, list->str);
    if (!input->event && count > 1)
        input_note(input, "using %s, the default among %s (choose with --event)", chosen,
                   list->str);
    return true;
}

/* g_int64_hash() keeps the low half only, and ids may be addresses or hashes. */
static guint row_hash(const void *key)
{
    return (guint)(*(const uint64_t *)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static GHashTable *rows_new(void)
{
    return g_hash_table_new_full(row_hash, g_int64_equal, g_free, NULL);
}

static void read_profile(Input *input)
{
    if (!stream_read_all(input->lines.stream, MAX_UNPACKED_BYTES, &input->failure))
        return;
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    g_autoptr(GArray) types = ARRAY_OF(SampleUnit);
    g_autoptr(GArray) frames = ARRAY_OF(TextFrame);
    g_autoptr(GHashTable) mappings = rows_new();
    g_autoptr(GHashTable) functions = rows_new();
    g_autoptr(GHashTable) locations = rows_new();
    PprofReader reader = {
        .input = input,
        .profile = stream_held(input->lines.stream),
        .strings = strings,
        .types = types,
        .mappings = mappings,
        .functions = functions,
        .locations = locations,
        .frames = frames,
        .thread = builder_add_thread(input->builder, &(TreeThread){.stands_for_all = true})};
    bool is_read = read_each(&reader, PPROF_PROFILE_STRING_TABLE, read_string) &&
                   read_each(&reader, PPROF_PROFILE_SAMPLE_TYPE, read_type) &&
                   read_each(&reader, PPROF_PROFILE_DEFAULT_SAMPLE_TYPE, read_default_type) &&
                   choose_type(&reader) &&
                   read_each(&reader, PPROF_PROFILE_MAPPING, read_mapping) &&
                   read_each(&reader, PPROF_PROFILE_FUNCTION, read_function) &&
                   read_each(&reader, PPROF_PROFILE_LOCATION, read_location) &&
                   read_each(&reader, PPROF_PROFILE_SAMPLE, read_sample);
    if (is_read && frames->len > 0 && !reader.has_names)
        input_note(input,
                   "it has addresses and no names; add them with `pprof -proto PROGRAM FILE`");
}

const Importer pprof_importer = {
    .name = "pprof",
    .advice = "profile for longer, or while the program is busy",
    .has_events = true,
    .read = read_profile,
};
