#include "trace/scan_file.h"

#include "common/fail.h"
#include "trace/bytes.h"
#include "trace/chunk_buffer.h"

#include <zstd.h>

enum {
    SCAN_VERSION = 1,
    MAGIC_BYTES = sizeof SCAN_MAGIC - 1,
    PREAMBLE_BYTES = MAGIC_BYTES + 1,
    MAX_CONTENT_BYTES = 1 << 30,
    MAX_PACKING_RATIO = 200,
};

static void put_span(GByteArray *out, const void *bytes, size_t size)
{
    append_varint(out, size);
    g_byte_array_append(out, bytes, (guint)size);
}

static void put_text(GByteArray *out, const char *text)
{
    put_span(out, text, strlen(text));
}

static void put_optional_id(GByteArray *out, uint32_t id)
{
    append_varint(out, (uint32_t)(id + 1));
}

static void put_call(GByteArray *out, const ScanCall *call, uint64_t previous)
{
    append_varint(out, call->address - previous);
    append_varint(out, call->size);
    append_varint(out, call->kind);
    append_varint(out, call->is_tail);
    append_varint(out, call->targets);
    put_optional_id(out, call->boundary);
    put_optional_id(out, call->passed);
    put_text(out, call->object);
}

static void put_function(GByteArray *out, const Scan *scan, const ScanFunction *function)
{
    append_varint(out, function->module);
    append_varint(out, function->address);
    put_text(out, function->name);
    append_varint(out, function->flags);
    put_optional_id(out, function->boundary);
    put_span(out, function->summary, function->summary_size);
    append_varint(out, function->call_count);
    for (uint32_t i = 0; i < function->call_count; i++) {
        const ScanCall *call = scan_call(scan, function->first_call + i);
        put_call(out, call, i ? call[-1].address : 0);
    }
}

static void put_content(GByteArray *out, const Scan *scan)
{
    append_varint(out, scan->modules->len);
    FOR_EACH(const ScanModule, module, scan->modules) {
        put_text(out, module->path);
        put_text(out, module->name);
        put_text(out, module->build_id);
        append_varint(out, module->is_system);
    }
    append_varint(out, scan->boundaries->len);
    FOR_EACH(const ScanBoundary, boundary, scan->boundaries) {
        put_text(out, boundary->name);
        append_varint(out, boundary->role);
        append_varint(out, boundary->groups);
    }
    append_varint(out, scan->notes->len);
    for (guint i = 0; i < scan->notes->len; i++)
        put_text(out, scan->notes->pdata[i]);
    append_varint(out, scan->functions->len);
    put_optional_id(out, scan->main);
    append_varint(out, scan->target_sets->len);
    FOR_EACH(const ScanTargetSet, set, scan->target_sets) {
        append_varint(out, set->count);
        for (uint32_t i = 0; i < set->count; i++)
            append_varint(out, g_array_index(scan->targets, ScanFunctionId, set->first + i));
    }
    FOR_EACH(const ScanFunction, function, scan->functions)
        put_function(out, scan, function);
}

GBytes *scan_file_write(const Scan *scan)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    put_content(content, scan);
    const size_t room = ZSTD_compressBound(content->len);
    uint8_t *file = memcpy(g_malloc(PREAMBLE_BYTES + room), SCAN_MAGIC, MAGIC_BYTES);
    file[MAGIC_BYTES] = SCAN_VERSION;
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    const size_t size =
        ZSTD_compress2(packer, file + PREAMBLE_BYTES, room, content->data, content->len);
    ZSTD_freeCCtx(packer);
    if (ZSTD_isError(size))
        g_error("cannot compress the scan: %s", ZSTD_getErrorName(size));
    return g_bytes_new_take(file, PREAMBLE_BYTES + size);
}

static const char *take_text(Bytes *in, Scan *scan)
{
    const Bytes span = bytes_span(in);
    if (bytes_left(&span) == 0)
        return "";
    g_autofree char *text = g_utf8_make_valid((const char *)span.at, (gssize)bytes_left(&span));
    return g_string_chunk_insert(scan->strings, text);
}

/* Whatever is counted takes at least a byte. */
static uint32_t take_count(Bytes *in)
{
    return bytes_below(in, bytes_left(in));
}

static void take_tables(Bytes *in, Scan *scan)
{
    for (uint32_t left = take_count(in); left > 0 && !in->bad; left--) {
        ScanModule module = {.path = take_text(in, scan)};
        module.name = take_text(in, scan);
        module.build_id = take_text(in, scan);
        module.is_system = bytes_below(in, 2);
        g_array_append_val(scan->modules, module);
    }
    for (uint32_t left = take_count(in); left > 0 && !in->bad; left--) {
        ScanBoundary boundary = {.name = take_text(in, scan)};
        boundary.role = bytes_enum(in, ROLE_COUNT - 1, ROLE_OTHER);
        boundary.groups = bytes_u32(in);
        g_array_append_val(scan->boundaries, boundary);
    }
    for (uint32_t left = take_count(in); left > 0 && !in->bad; left--)
        g_ptr_array_add(scan->notes, (char *)take_text(in, scan));
}

static void take_target_sets(Bytes *in, Scan *scan, uint32_t functions)
{
    for (uint32_t left = take_count(in); left > 0 && !in->bad; left--) {
        const ScanTargetSet set = {scan->targets->len, take_count(in)};
        for (uint32_t i = 0; i < set.count && !in->bad; i++)
            g_array_append_vals(scan->targets, &(ScanFunctionId){bytes_below(in, functions)}, 1);
        g_array_append_val(scan->target_sets, set);
    }
}

/* Returns its address. */
static uint64_t take_call(Bytes *in, Scan *scan, uint64_t previous, uint32_t functions)
{
    ScanCall call = {previous + bytes_number(in), .caller = scan->functions->len};
    call.size = (uint8_t)bytes_below(in, UINT8_MAX);
    call.kind = (uint8_t)bytes_enum(in, SCAN_CALL_KINDS - 1, SCAN_CALL_UNKNOWN);
    call.is_tail = bytes_below(in, 2);
    call.targets = bytes_below(in, scan->target_sets->len);
    call.boundary = bytes_optional_id(in, scan->boundaries->len);
    call.passed = bytes_optional_id(in, functions);
    call.object = take_text(in, scan);
    if (call.address < previous ||
        (!in->bad && call.kind == SCAN_CALL_DIRECT && scan_targets(scan, &call).count != 1))
        bytes_reject(in);
    g_array_append_val(scan->calls, call);
    return call.address;
}

static void take_function(Bytes *in, Scan *scan, uint32_t functions)
{
    ScanFunction function = {.module = bytes_below(in, scan->modules->len),
                             .first_call = scan->calls->len};
    function.address = bytes_number(in);
    function.name = take_text(in, scan);
    function.flags = bytes_u32(in);
    function.boundary = bytes_optional_id(in, scan->boundaries->len);
    const Bytes summary = bytes_span(in);
    function.summary_size = (uint32_t)bytes_left(&summary);
    function.summary = (const uint8_t *)g_string_chunk_insert_len(
        scan->strings, (const char *)summary.at, function.summary_size);
    function.call_count = take_count(in);
    uint64_t address = 0;
    for (uint32_t i = 0; i < function.call_count && !in->bad; i++)
        address = take_call(in, scan, address, functions);
    g_array_append_val(scan->functions, function);
}

Scan *scan_file_read_content(const void *bytes, size_t size, GError **error)
{
    g_autoptr(Scan) scan = scan_new();
    Bytes in = {bytes, (const uint8_t *)bytes + size, false};
    take_tables(&in, scan);
    const uint32_t functions = take_count(&in);
    scan->main = bytes_optional_id(&in, functions);
    take_target_sets(&in, scan, functions);
    while (scan->functions->len < functions && !in.bad)
        take_function(&in, scan, functions);
    if (!in.bad && scan->modules->len > 0)
        return g_steal_pointer(&scan);
    fail(error, "this scan is damaged; run heddle scan again");
    return NULL;
}

bool scan_file_has_magic(const void *bytes, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(bytes, SCAN_MAGIC, MAGIC_BYTES) == 0;
}

Scan *scan_file_read(const void *bytes, size_t size, GError **error)
{
    const uint8_t *file = bytes;
    if (size > PREAMBLE_BYTES && file[MAGIC_BYTES] != SCAN_VERSION) {
        fail(error,
             "this scan is of version %u, and only version %u can be read; run heddle scan "
             "again",
             file[MAGIC_BYTES], SCAN_VERSION);
        return NULL;
    }
    const size_t header = MIN(size, PREAMBLE_BYTES);
    const unsigned long long length = ZSTD_getFrameContentSize(file + header, size - header);
    const bool is_plausible = length <= MAX_CONTENT_BYTES && length / MAX_PACKING_RATIO <= size;
    g_autofree uint8_t *content = is_plausible ? g_malloc(length + 1) : NULL;
    if (content && ZSTD_decompress(content, length, file + header, size - header) == length)
        return scan_file_read_content(content, length, error);
    fail(error, "this scan is cut short or damaged; run heddle scan again");
    return NULL;
}
