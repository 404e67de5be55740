#include "trace/reader.h"

#include "common/arrays.h"
#include "common/fail.h"
#include "common/id_table.h"
#include "trace/loader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

/* What loading may allocate. Without a bound, a few kilobytes could unpack to fill any memory. */
enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 1024 };

typedef struct {
    FILE *file;
    uint64_t offset;
    int read_error;
    ZSTD_DCtx *zstd;
    GByteArray *packed, *content;
    void (*on_progress)(uint64_t); /* or NULL */
} ChunkReader;

/* The arrays of a Trace whose lengths its summary has, and then all of them. */
// clang-format off
#define COUNTED_TABLES(X) \
    X(processes, ProcessEntry) X(threads, ThreadEntry) X(modules, TraceModule) \
    X(mappings, TraceMapping) X(functions, TraceFunction) X(boundaries, TraceBoundary) \
    X(frames, TraceFrame) X(descriptors, TraceDescriptor) X(gaps, TraceGap) \
    X(stalls, TraceStall) X(notes, TraceNote) X(unmappings, TraceUnmapping) \
    X(memories, TraceMemory) X(pointers, TracePointer) X(variables, TraceVariable) \
    X(samples, TraceSample) X(messages, LoadedMessage) X(arrivals, TraceArrival) \
    X(unrecorded_sends, TraceUnrecordedSend) X(cpu_spans, TraceCpuSpan)
#define ALL_TABLES(X) \
    COUNTED_TABLES(X) X(addresses, const char *) X(lives, TraceLife) X(turns, TraceTurn) \
    X(context_ids, uint32_t) X(context_sets, ContextSet) X(contexts, CallContext) \
    X(context_index, uint32_t) X(lock_names, const char *) \
    X(sites, LoadedSite) X(site_frames, TraceSiteFrame) X(message_types, MessageType)
// clang-format on
#define NEW_TABLE(name, Type) trace->name = ARRAY_OF(Type);
#define FREE_TABLE(name, Type) g_array_unref(trace->name);
#define COUNT_TABLE(name, Type) trace->summary.name = trace->name->len;

static Trace *trace_new(void)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){.host = {.name = "", .boot_id = ""},
                     .strings = g_string_chunk_new(64 << 10),
                     .variable_by_place = id_table_new(),
                     .lock_name_by_argument = id_table_new(),
                     .pointer_by_serial = id_table_new(),
                     .descriptor_by_handle = id_table_new(),
                     .address_by_key = id_table_new()};
    ALL_TABLES(NEW_TABLE)
    return trace;
}

void trace_close(Trace *trace)
{
    if (!trace)
        return;
    ALL_TABLES(FREE_TABLE)
    g_string_chunk_free(trace->strings);
    g_hash_table_unref(trace->descriptor_by_handle);
    g_hash_table_unref(trace->address_by_key);
    g_hash_table_unref(trace->variable_by_place);
    g_hash_table_unref(trace->lock_name_by_argument);
    g_hash_table_unref(trace->pointer_by_serial);
    g_free(trace->calls);
    g_free(trace->block_runs);
    g_free(trace->runs);
    g_free(trace->bodies);
    g_free(trace->entries);
    g_free(trace->outcomes);
    g_free(trace);
}

bool trace_has_magic(const void *start, size_t size)
{
    return size >= TRACE_MAGIC_BYTES && memcmp(start, FORMAT_MAGIC, TRACE_MAGIC_BYTES) == 0;
}

static size_t read_bytes(ChunkReader *input, void *bytes, size_t size)
{
    size_t got = size ? fread(bytes, 1, size, input->file) : 0;
    if (got < size && ferror(input->file))
        input->read_error = errno;
    input->offset += got;
    return got;
}

static uint32_t get_u32(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return GUINT32_FROM_LE(number);
}

static bool has_checksum(const GByteArray *frame)
{
    enum { DESCRIPTOR_AT = 4, CHECKSUM_FLAG = 1 << 2 }; /* RFC 8878, 3.1.1.1.1 */
    return frame->len > DESCRIPTOR_AT && get_u32(frame->data) == ZSTD_MAGICNUMBER &&
           frame->data[DESCRIPTOR_AT] & CHECKSUM_FLAG;
}

/* Returns what is wrong with the next chunk, or NULL. */
static const char *load_chunk(Loader *loader, ChunkReader *input)
{
    uint8_t head[CHUNK_LENGTH_BYTES];
    if (read_bytes(input, head, sizeof head) < sizeof head)
        return "is cut short";
    uint32_t length = get_u32(head);
    if (length > MAX_CHUNK_BYTES)
        return "is damaged";
    GByteArray *packed = g_byte_array_set_size(input->packed, length);
    if (read_bytes(input, packed->data, length) < length)
        return "is cut short";
    loader->allowance += (uint64_t)length * ALLOWANCE_PER_BYTE;

    if (!has_checksum(packed) || ZSTD_findFrameCompressedSize(packed->data, length) != length)
        return "is damaged";
    unsigned long long size = ZSTD_getFrameContentSize(packed->data, length);
    if (size > MAX_CHUNK_BYTES || !loader_spend(loader, size))
        return "is damaged";
    uint8_t *content = g_byte_array_set_size(input->content, (guint)size + 1)->data;
    if (ZSTD_decompressDCtx(input->zstd, content, size, packed->data, length) != size)
        return "is damaged";
    return records_load(loader, (Bytes){content, content + size, false}) ? NULL
                                                                         : "has a malformed record";
}

static bool at_end(ChunkReader *input)
{
    int byte = getc(input->file);
    if (byte == EOF && ferror(input->file))
        input->read_error = errno;
    return ungetc(byte, input->file) == EOF;
}

static uint64_t code_records(const Trace *trace)
{
    return (uint64_t)trace->modules->len + trace->functions->len + trace->boundaries->len +
           trace->sites->len;
}

static void load_chunks(Loader *loader, ChunkReader *input)
{
    Trace *trace = loader->trace;
    TraceSummary *summary = &trace->summary;
    trace->intact.bytes = input->offset;
    trace->intact.has_all_code = !summary->damage;
    while (!summary->damage && !at_end(input)) {
        uint64_t offset = input->offset;
        const uint64_t code_before = code_records(trace);
        const char *fault = load_chunk(loader, input);
        if (fault) {
            g_autofree char *text =
                g_strdup_printf("the chunk at byte %" PRIu64 " %s", offset, fault);
            summary->damage = g_string_chunk_insert(trace->strings, text);
        }
        if (summary->damage)
            trace->intact.has_all_code = code_records(trace) == code_before;
        else
            trace->intact.bytes = input->offset;
        if (input->on_progress)
            input->on_progress(input->offset);
    }
    trace->intact.functions = trace->functions->len;
    if (!summary->damage && !summary->complete)
        summary->damage = "it has no end mark: the recorder was killed, or is still running";
    summary->complete = !summary->damage;
}

static bool load_header(const char *name, ChunkReader *input, TraceSummary *summary, GError **error)
{
    uint8_t header[HEADER_BYTES];
    size_t size = read_bytes(input, header, sizeof header);
    if (input->read_error)
        return fail(error, "cannot read %s: %s", name, g_strerror(input->read_error));
    if (size == 0)
        return fail(error, "%s is not a Heddle trace: it is empty", name);
    if (memcmp(header, FORMAT_MAGIC, MIN(size, TRACE_MAGIC_BYTES)) != 0)
        return fail(error, "%s is not a Heddle trace", name);
    if (size < sizeof header) {
        summary->damage = "its header is cut short";
        return true;
    }
    summary->version = get_u32(header + TRACE_MAGIC_BYTES);
    if (summary->version == 0 || summary->version > FORMAT_VERSION)
        return fail(error, "%s is a trace of format version %u, and this Heddle reads version %d",
                    name, summary->version, FORMAT_VERSION);
    return true;
}

/* A message may precede its calls in the file, so a file that ends early may lack them. */
static void drop_messages_without_calls(Trace *trace)
{
    LoadedMessage *messages = (LoadedMessage *)trace->messages->data;
    guint kept = 0;
    for (guint i = 0; i < trace->messages->len; i++) {
        if (MAX(messages[i].first_call, messages[i].last_call) >= trace->summary.calls)
            continue;
        const Role role = trace_call_role(trace, messages[i].first_call);
        if ((role == ROLE_SEND || role == ROLE_RECEIVE) &&
            role == trace_call_role(trace, messages[i].last_call))
            messages[kept++] = messages[i];
    }
    g_array_set_size(trace->messages, kept);
}

/* For a table whose elements each begin with the CallId of a receive. */
static void drop_without_receives(const Trace *trace, GArray *table)
{
    const size_t size = g_array_get_element_size(table);
    guint kept = 0;
    for (guint i = 0; i < table->len; i++) {
        const CallId *call = (const CallId *)(table->data + i * size);
        if (*call < trace->summary.calls && trace_call_role(trace, *call) == ROLE_RECEIVE)
            memmove(table->data + kept++ * size, call, size);
    }
    g_array_set_size(table, kept);
}

/* Returns why the file is refused, or NULL. */
static const char *load_contents(Trace *trace, ChunkReader *input)
{
    g_autoptr(GArray) stacks = g_array_new(false, true, sizeof(Stack));
    g_array_set_size(stacks, STACK_FIRST_DEFINED);
    AT(stacks, Stack, STACK_CUT)->cut = true;

    Loader loader = {trace, stacks, .allowance = BASE_ALLOWANCE};
    loader.calls = calls_new(&loader);
    load_chunks(&loader, input);
    if (!loader.refusal)
        frames_build(&loader);
    if (!loader.refusal)
        calls_find_creators(loader.calls);
    if (!loader.refusal)
        calls_find_left(loader.calls);
    if (!loader.refusal)
        lives_resolve(&loader);
    calls_free(loader.calls);
    drop_messages_without_calls(trace);
    drop_without_receives(trace, trace->arrivals);
    drop_without_receives(trace, trace->unrecorded_sends);
    contexts_index(trace);
    COUNTED_TABLES(COUNT_TABLE)
    return input->read_error ? g_strerror(input->read_error) : loader.refusal;
}

/* Closes `file`. `size` is 0 if it is not known, as for a pipe. */
static Trace *load(const char *name, FILE *file, uint64_t size, void (*on_progress)(uint64_t),
                   GError **error)
{
    if (!file) {
        fail(error, "cannot read %s: %s", name, g_strerror(errno));
        return NULL;
    }
    g_autoptr(Trace) trace = trace_new();
    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autoptr(GByteArray) content = g_byte_array_new();
    ChunkReader input = {.file = file,
                         .zstd = ZSTD_createDCtx(),
                         .packed = packed,
                         .content = content,
                         .on_progress = on_progress};
    bool loaded = load_header(name, &input, &trace->summary, error);
    const char *refusal = loaded ? load_contents(trace, &input) : NULL;
    if (refusal)
        loaded = fail(error, "cannot read %s: %s", name, refusal);
    trace->summary.bytes = MAX(size, input.offset);
    ZSTD_freeDCtx(input.zstd);
    fclose(file);
    return loaded ? g_steal_pointer(&trace) : NULL;
}

Trace *trace_open(const char *path, GError **error)
{
    return trace_open_with_progress(path, NULL, error);
}

Trace *trace_open_with_progress(const char *path, void (*on_progress)(uint64_t), GError **error)
{
    struct stat status;
    uint64_t size = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    return load(path, fopen(path, "rbe"), size, on_progress, error);
}

Trace *trace_open_bytes(const char *name, const void *bytes, size_t size, GError **error)
{
    return load(name, fmemopen((void *)(size ? bytes : ""), size, "rb"), size, NULL, error);
}
