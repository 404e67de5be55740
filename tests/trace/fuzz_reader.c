/* A libFuzzer target. Each input is tried as a file, and as a chunk's content under a good
 * checksum, which the fuzzer could never make by itself. */
#include "collector/trace/format.h"
#include "collector/trace/trace.h"

#include <string.h>
#include <zstd.h>

static void check_ids(const void *bytes, size_t size)
{
    g_autoptr(Trace) trace = trace_open_bytes("input", bytes, size, NULL);
    if (!trace)
        return;
    const TraceSummary *summary = trace_summary(trace);
    for (FrameId id = 0; id < summary->frames; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        g_assert(frame->parent == NO_ID || frame->parent < id);
        g_assert(frame->function < summary->functions);
        g_assert(g_utf8_validate(trace_function(trace, frame->function)->name, -1, NULL));
    }
    for (uint32_t i = 0; i < summary->samples; i++) {
        const TraceSample *sample = trace_sample(trace, i);
        g_assert(sample->thread < summary->threads && sample->frame < summary->frames);
        g_assert(trace_thread(trace, sample->thread)->process < summary->processes);
    }
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    uint64_t time_ns = 0;
    uint32_t visited = 0;
    for (CallId id; (id = trace_cursor_next(cursor)) != NO_ID; visited++) {
        TraceCall call = trace_call(trace, id);
        g_assert(call.thread < summary->threads && call.frame < summary->frames);
        g_assert(call.boundary < summary->boundaries);
        g_assert(time_ns <= call.start_ns && call.start_ns <= call.end_ns);
        time_ns = call.start_ns;
    }
    g_assert(visited == summary->calls);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (trace_has_magic(data, size)) {
        check_ids(data, size);
        return 0;
    }
    enum { FRAME_AT = HEADER_BYTES + CHUNK_LENGTH_BYTES };
    size_t capacity = ZSTD_compressBound(size);
    g_autofree uint8_t *file = g_malloc(FRAME_AT + capacity);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(zstd, file + FRAME_AT, capacity, data, size);
    ZSTD_freeCCtx(zstd);
    uint32_t words[] = {GUINT32_TO_LE(FORMAT_VERSION), GUINT32_TO_LE((uint32_t)length)};
    memcpy(file, FORMAT_MAGIC, TRACE_MAGIC_BYTES);
    memcpy(file + TRACE_MAGIC_BYTES, words, sizeof words);
    check_ids(file, FRAME_AT + length);
    return 0;
}
