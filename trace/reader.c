#include "trace/reader.h"

#include "common/arrays.h"
#include "common/fail.h"
#include "common/id_table.h"
#include "common/order.h"
#include "common/read_ahead.h"
#include "trace/window.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* What loading may allocate. Without a bound, a few kilobytes could unpack to fill any memory. */
enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 1024 };

/* A real event takes a few bits at least, since its time is not predictable, and a message one. */
enum { MOST_WEIGHT_PER_BYTE = 32 };

enum { LARGE_FILE_BYTES = 1 << 20 }; /* repays a thread that unpacks it */

struct TraceFile {
    ChunkIndex *index;
};

/* One loading of a file. */
typedef struct {
    const ChunkIndex *index;
    uint64_t first, end; /* the offsets between which sections are read */
    int read_error;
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

/* Events reach the file a little out of order, and messages after their calls. So reading goes on
 * to the end of the section after the last that has anything for the window. */
static void choose_sections(ChunkReader *input, TraceWindow window)
{
    const Section *sections = (const Section *)input->index->sections->data;
    uint32_t count = input->index->sections->len;
    const uint32_t before = BISECT(i, 0, count, sections[i].start.latest_ns < window.from_ns);
    input->first = before ? sections[before - 1].offset : 0;
    input->end = UINT64_MAX;
    for (; count > before + 1 && sections[count - 1].start.earliest_ns > window.to_ns; count--)
        input->end = sections[count - 1].offset;
}

/* Of ChunkPlace. Only the section at which reading begins needs what is carried into it. */
static GArray *choose_chunks(const ChunkReader *input)
{
    GArray *chosen = ARRAY_OF(ChunkPlace);
    uint32_t others = 0; /* that are neither lasting nor carried */
    FOR_EACH(const ChunkPlace, chunk, input->index->chunks) {
        if (chunk->kind != CHUNK_LASTING &&
            (chunk->offset < input->first || chunk->offset >= input->end))
            continue;
        others += chunk->kind == CHUNK_TIMED || chunk->kind == CHUNK_SECTION;
        if (chunk->kind != CHUNK_CARRIED || others == 1)
            g_array_append_val(chosen, *chunk);
    }
    return chosen;
}

typedef struct {
    const ChunkIndex *index;
    const GArray *chunks;
    guint next;
    ChunkUnpacker *unpackers[READ_AHEAD_BUFFERS];
    UnpackedChunk unpacked[READ_AHEAD_BUFFERS];
} ChunkQueue;

static void clear_queue(ChunkQueue *queue)
{
    for (unsigned i = 0; i < READ_AHEAD_BUFFERS; i++)
        g_clear_pointer(&queue->unpackers[i], chunk_unpacker_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChunkQueue, clear_queue)

static void unpack_next(void *data, unsigned buffer)
{
    ChunkQueue *queue = data;
    if (queue->next == queue->chunks->len)
        return;
    queue->unpackers[buffer] = queue->unpackers[buffer] ?: chunk_unpacker_new();
    queue->unpacked[buffer] = chunk_unpack(queue->unpackers[buffer], queue->index,
                                           AT(queue->chunks, ChunkPlace, queue->next++));
}

/* Returns what is wrong with the chunk, or NULL. */
static const char *load_chunk(Loader *loader, const ChunkPlace *chunk, Bytes content)
{
    loader->allowance += (uint64_t)chunk->length * ALLOWANCE_PER_BYTE;
    if (content.bad || !loader_spend(loader, bytes_left(&content)))
        return "is damaged";
    return records_load(loader, content) ? NULL : "has a malformed record";
}

static void note_fault(Trace *trace, uint64_t offset, const char *fault)
{
    g_autofree char *text = g_strdup_printf("the chunk at byte %" PRIu64 " %s", offset, fault);
    trace->summary.damage = g_string_chunk_insert(trace->strings, text);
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
    const ChunkIndex *index = input->index;
    g_autoptr(GArray) chunks = choose_chunks(input);
    g_auto(ChunkQueue) queue = {.index = index, .chunks = chunks};
    g_autoptr(ReadAhead) ahead =
        read_ahead_new(unpack_next, &queue, index->size >= LARGE_FILE_BYTES);
    trace->intact.bytes = HEADER_BYTES;
    trace->intact.has_all_code = !summary->damage;
    for (guint i = 0; i < chunks->len && !summary->damage; i++) {
        const ChunkPlace *chunk = AT(chunks, ChunkPlace, i);
        const UnpackedChunk unpacked = queue.unpacked[read_ahead_next(ahead)];
        input->read_error = unpacked.read_error;
        const uint64_t code_before = code_records(trace);
        const char *fault = load_chunk(loader, chunk, unpacked.content);
        if (fault)
            note_fault(trace, chunk->offset, fault);
        if (summary->damage)
            trace->intact.has_all_code = code_records(trace) == code_before;
        trace->intact.bytes = summary->damage ? chunk->offset : chunk_end(chunk);
        if (input->on_progress)
            input->on_progress(chunk_end(chunk));
    }
    if (!summary->damage && index->fault)
        note_fault(trace, index->end, index->fault);
    trace->intact.functions = trace->functions->len;
    if (!summary->damage && !summary->complete)
        summary->damage = "it has no end mark: the recorder was killed, or is still running";
    summary->complete = !summary->damage;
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

static void finish_loading(Loader *loader)
{
    if (!loader->refusal && loader->window)
        calls_end_window(loader->calls);
    if (!loader->refusal)
        frames_build(loader);
    if (!loader->refusal)
        calls_find_creators(loader->calls);
    if (!loader->refusal)
        calls_find_left(loader->calls);
    if (!loader->refusal && loader->window)
        window_finish(loader);
    if (!loader->refusal)
        lives_resolve(loader);
    Trace *trace = loader->trace;
    drop_messages_without_calls(trace);
    drop_without_receives(trace, trace->arrivals);
    drop_without_receives(trace, trace->unrecorded_sends);
    contexts_index(trace);
    if (!loader->refusal)
        process_names_find(trace);
    COUNTED_TABLES(COUNT_TABLE)
}

static Trace *load(ChunkReader *input, TraceWindow window, GArray *milestones, GError **error)
{
    const ChunkIndex *index = input->index;
    g_autoptr(Trace) trace = trace_new();
    trace->summary.version = index->version;
    trace->summary.bytes = index->size;
    trace->summary.damage = index->version ? NULL : "its header is cut short";
    g_autoptr(GArray) stacks = g_array_new(false, true, sizeof(Stack));
    g_array_set_size(stacks, STACK_FIRST_DEFINED);
    AT(stacks, Stack, STACK_CUT)->cut = true;

    Loader loader = {trace, stacks, .milestones = milestones, .allowance = BASE_ALLOWANCE};
    if (!trace_window_is_whole(&window))
        loader.window = window_new(trace, window);
    loader.calls = calls_new(&loader);
    choose_sections(input, window);
    load_chunks(&loader, input);
    finish_loading(&loader);
    calls_free(loader.calls);
    g_clear_pointer(&loader.window, window_free);
    const char *refusal = input->read_error ? g_strerror(input->read_error) : loader.refusal;
    if (refusal)
        fail(error, "cannot read %s: %s", index->name, refusal);
    return refusal ? NULL : g_steal_pointer(&trace);
}

Trace *trace_file_load(const TraceFile *file, TraceWindow window, void (*on_progress)(uint64_t),
                       GError **error)
{
    return load(&(ChunkReader){file->index, .on_progress = on_progress}, window, NULL, error);
}

/* The section with which a file begins once older ones have been dropped; else all is 0. */
static SectionStart first_section(const ChunkIndex *index)
{
    FOR_EACH(const ChunkPlace, chunk, index->chunks)
        if (chunk->kind != CHUNK_LASTING)
            return chunk->kind == CHUNK_SECTION ? AT(index->sections, Section, 0)->start
                                                : (SectionStart){0};
    return (SectionStart){0};
}

static TraceMilestone milestone_of(SectionStart start)
{
    return (TraceMilestone){start.latest_ns,
                            trace_weight(start.calls, start.events, start.messages)};
}

bool trace_file_outline(const TraceFile *file, TraceOutline *outline, GError **error)
{
    const TraceMilestone first = milestone_of(first_section(file->index));
    g_autoptr(GArray) milestones = g_array_append_val(ARRAY_OF(TraceMilestone), first);
    FOR_EACH(const Section, section, file->index->sections) {
        const TraceMilestone milestone = milestone_of(section->start);
        g_array_append_val(milestones, milestone);
    }
    g_autoptr(Trace) trace =
        load(&(ChunkReader){.index = file->index},
             (TraceWindow){.from_ns = UINT64_MAX, .to_ns = UINT64_MAX}, milestones, error);
    if (!trace)
        return false;
    g_array_append_vals(milestones, &(TraceMilestone){.time_ns = trace->summary.end_ns}, 1);
    TraceMilestone reached = first;
    FOR_EACH(TraceMilestone, milestone, milestones) {
        reached = (TraceMilestone){MAX(reached.time_ns, milestone->time_ns),
                                   MAX(reached.weight, milestone->weight)};
        *milestone = (TraceMilestone){reached.time_ns, reached.weight - first.weight};
    }
    *outline = (TraceOutline){g_steal_pointer(&trace), g_steal_pointer(&milestones)};
    return true;
}

uint64_t trace_file_most_weight(const TraceFile *file)
{
    const ChunkIndex *index = file->index;
    if (index->sections->len == 0)
        return index->size * MOST_WEIGHT_PER_BYTE;
    const Section *last = AT(index->sections, Section, index->sections->len - 1);
    /* The last section is hardly longer than those before it. */
    const uint64_t before =
        milestone_of(last->start).weight - milestone_of(first_section(index)).weight;
    return before + MIN((index->size - last->offset) * MOST_WEIGHT_PER_BYTE,
                        2 * before / index->sections->len + (4 << 20));
}

uint64_t trace_file_least_calls(const TraceFile *file, TraceWindow window)
{
    uint64_t first = UINT64_MAX, last = 0;
    FOR_EACH(const Section, section, file->index->sections) {
        if (section->start.latest_ns >= window.from_ns &&
            section->start.latest_ns <= window.to_ns) {
            first = MIN(first, section->start.calls);
            last = MAX(last, section->start.calls);
        }
    }
    return last - MIN(first, last);
}

static TraceFile *trace_file_new(ChunkIndex *index)
{
    return index ? g_memdup2(&(TraceFile){index}, sizeof(TraceFile)) : NULL;
}

TraceFile *trace_file_from_bytes(const char *name, GBytes *bytes, GError **error)
{
    return trace_file_new(chunk_index_new(name, -1, bytes, error));
}

TraceFile *trace_file_open(const char *path, GError **error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return trace_file_new(chunk_index_new(path, fd, NULL, error));
    /* A pipe is read whole, unless it shows at once that it holds no trace. */
    g_autoptr(GString) bytes = g_string_new(NULL);
    char block[1 << 14];
    ssize_t size = -1;
    while (fd >= 0 && (bytes->len < TRACE_MAGIC_BYTES || trace_has_magic(bytes->str, bytes->len)) &&
           (size = read(fd, block, sizeof block)) > 0)
        g_string_append_len(bytes, block, size);
    if (size < 0)
        fail(error, "cannot read %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return size < 0 ? NULL
                    : trace_file_from_bytes(path, g_string_free_to_bytes(g_steal_pointer(&bytes)),
                                            error);
}

uint64_t trace_file_size(const TraceFile *file)
{
    return file->index->size;
}

void trace_file_hold_in_memory(TraceFile *file)
{
    chunk_index_hold_in_memory(file->index);
}

void trace_file_free(TraceFile *file)
{
    chunk_index_free(file->index);
    g_free(file);
}

Trace *trace_open(const char *path, GError **error)
{
    g_autoptr(TraceFile) file = trace_file_open(path, error);
    return file ? trace_file_load(file, WHOLE_TRACE, NULL, error) : NULL;
}

Trace *trace_open_bytes(const char *name, const void *bytes, size_t size, GError **error)
{
    g_autoptr(TraceFile) file = trace_file_from_bytes(name, g_bytes_new_static(bytes, size), error);
    return file ? trace_file_load(file, WHOLE_TRACE, NULL, error) : NULL;
}
