/* Opens any bytes as a trace, and follows every id that the reader hands out. */
#include "trace/format.h"
#include "trace/reader.h"

#include <string.h>
#include <zstd.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum { MAX_CONTENT_BYTES = 64 << 10, MAX_CALLS = 10000 };

static size_t unpack(const uint8_t *file, size_t size, uint8_t *content)
{
    size_t used = 0;
    for (size_t at = HEADER_BYTES; at + CHUNK_HEAD_BYTES < size;) {
        uint32_t length = 0;
        memcpy(&length, file + at, CHUNK_HEAD_BYTES - 1); /* The last byte is its kind. */
        at += CHUNK_HEAD_BYTES;
        const size_t got = ZSTD_decompress(content + used, MAX_CONTENT_BYTES - used, file + at,
                                           MIN(length, size - at));
        if (ZSTD_isError(got))
            break;
        used += got;
        at += length;
    }
    return used;
}

/* Nearly any change to the file itself stops at a checksum, so most are made to what it packs.
 * Every input stays a trace file, which `heddle info` can be run on. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    enum { FRAME_AT = HEADER_BYTES + CHUNK_HEAD_BYTES };
    static uint8_t content[MAX_CONTENT_BYTES];
    static ZSTD_CCtx *zstd;
    if (seed % 16 == 0 || max_size <= FRAME_AT)
        return LLVMFuzzerMutate(data, size, max_size);
    if (!zstd) {
        zstd = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    }
    size_t used = unpack(data, size, content);
    /* A change of size spoils the record that it is in; half keep the size, to get further. */
    used = LLVMFuzzerMutate(content, used, seed % 2 && used ? used : sizeof content);
    const size_t packed = ZSTD_compress2(zstd, data + FRAME_AT, max_size - FRAME_AT, content, used);
    if (ZSTD_isError(packed))
        return size;
    const uint32_t numbers[] = {FORMAT_VERSION, (uint32_t)packed};
    memcpy(data, FORMAT_MAGIC, TRACE_MAGIC_BYTES);
    memcpy(data + TRACE_MAGIC_BYTES, numbers, sizeof numbers);
    return FRAME_AT + packed;
}

static void check_text(const char *text)
{
    g_assert(!text || g_utf8_validate(text, -1, NULL));
}

static void check_code(const Trace *trace, const TraceSummary *summary)
{
    for (ModuleId id = 0; id < summary->modules; id++)
        check_text(trace_module(trace, id)->path);
    for (uint32_t i = 0; i < summary->mappings; i++) {
        const TraceMapping *mapping = trace_mapping(trace, i);
        g_assert(mapping->module < summary->modules && mapping->process < summary->processes);
    }
    for (FunctionId id = 0; id < summary->functions; id++) {
        const TraceFunction *function = trace_function(trace, id);
        g_assert(function->module == NO_ID || function->module < summary->modules);
        check_text(function->name);
    }
    for (BoundaryId id = 0; id < summary->boundaries; id++) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        g_assert(boundary->function == NO_ID || boundary->function < summary->functions);
        g_assert(boundary->role < ROLE_COUNT);
    }
    for (FrameId id = 0; id < summary->frames; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        g_assert(frame->function < summary->functions);
        g_assert(frame->parent == NO_ID || frame->parent < id);
        g_assert(frame->depth ==
                 (frame->parent == NO_ID ? 0 : trace_frame(trace, frame->parent)->depth + 1));
        check_text(frame->call_file);
    }
}

static void check_processes(const Trace *trace, const TraceSummary *summary)
{
    for (ProcessId id = 0; id < summary->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        g_assert(process->parent == NO_ID || process->parent < summary->processes);
        check_text(process->program);
    }
    for (ThreadId id = 0; id < summary->threads; id++) {
        const CallId creator = trace_thread_creator(trace, id);
        g_assert(creator == NO_ID || creator < summary->calls);
        g_assert(trace_thread(trace, id)->process < summary->processes);
        check_text(trace_thread_state(trace, id)->name);
    }
    for (uint32_t i = 0; i < summary->descriptors; i++) {
        check_text(trace_descriptor(trace, i)->local);
        check_text(trace_descriptor(trace, i)->remote);
    }
    for (uint32_t i = 0; i < summary->gaps; i++)
        g_assert(trace_gap(trace, i)->thread < summary->threads);
    for (uint32_t i = 0; i < summary->samples; i++) {
        const TraceSample *sample = trace_sample(trace, i);
        g_assert(sample->thread < summary->threads && sample->frame < summary->frames);
    }
    for (uint32_t i = 0; i < summary->notes; i++)
        check_text(trace_note(trace, i)->text);
}

static void check_calls(const Trace *trace, const TraceSummary *summary)
{
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    uint64_t last_ns = 0;
    for (uint32_t seen = 0; seen < MIN(summary->calls, MAX_CALLS); seen++) {
        const CallId id = trace_cursor_next(cursor);
        g_assert(id < summary->calls);
        const TraceCall call = trace_call(trace, id);
        g_assert(call.thread < summary->threads && call.frame < summary->frames &&
                 call.boundary < summary->boundaries);
        g_assert(last_ns <= call.start_ns && call.start_ns <= call.end_ns);
        last_ns = call.start_ns;
        const uint32_t descriptor =
            trace_find_descriptor(trace, trace_thread(trace, call.thread)->process, call.object);
        g_assert(descriptor == NO_ID || descriptor < summary->descriptors);
        check_text(trace_find_address(trace, call.output));
    }
    g_assert(summary->calls > MAX_CALLS || trace_cursor_next(cursor) == NO_ID);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Trace) trace = trace_open_bytes("input", data, size, &error);
    g_assert(!trace != !error);
    if (trace) {
        const TraceSummary *summary = trace_summary(trace);
        check_text(summary->damage);
        check_text(trace_host(trace)->name);
        check_code(trace, summary);
        check_processes(trace, summary);
        check_calls(trace, summary);
    }
    return 0;
}
