#include "collector/protocols/http2_fields.h"

#include <malloc.h>
#include <nghttp2/nghttp2.h>

enum {
    DEFAULT_TABLE_BYTES = 4096,
    MAX_TABLE_BYTES = 64 << 10,
    EMPTY_ENTRY_BYTES = 32,
    /* Filling a table is slow, so after this many errors all fields are unknown. */
    MAX_ERRORS = 8,
};

struct Http2Decoder {
    nghttp2_hd_inflater *inflater; /* NULL from an error until the next block */
    bool at_start;
    uint32_t errors;
    Http2Fields fields;
    /* The start of the block, where its pseudo-headers are, in case it must be decoded again. */
    uint8_t head[64];
    size_t head_size;
};

/* The table has the values of header fields, such as cookies. */
static void wipe_and_free(void *memory, void *data G_GNUC_UNUSED)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    g_free(memory);
}

static void *allocate(size_t size, void *data G_GNUC_UNUSED)
{
    return g_malloc(size);
}

static void *allocate_zeros(size_t count, size_t size, void *data G_GNUC_UNUSED)
{
    return g_malloc0_n(count, size);
}

static void *reallocate(void *memory, size_t size, void *data)
{
    void *moved = g_malloc(size);
    if (memory && moved)
        memcpy(moved, memory, MIN(size, malloc_usable_size(memory)));
    wipe_and_free(memory, data);
    return moved;
}

static bool is_grpc_path(Word path)
{
    size_t slashes = 0;
    for (size_t i = 0; i < path.size; i++) {
        const char c = path.at[i];
        if (c == '/')
            slashes++;
        else if (i == 0 || (!g_ascii_isalnum(c) && c != '_' && c != '.'))
            return false;
    }
    return slashes == 2;
}

static bool is_grpc_type(Word type)
{
    static const char grpc[] = "application/grpc";
    const size_t size = sizeof grpc - 1;
    return type.size >= size && memcmp(type.at, grpc, size) == 0 &&
           (type.size == size || type.at[size] == '+' || type.at[size] == ';');
}

/* Returns -1 unless it is a number of one to three digits. */
static int small_number(Word digits)
{
    int number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (i == 3 || !g_ascii_isdigit(digits.at[i]))
            return -1;
        number = number * 10 + digits.at[i] - '0';
    }
    return digits.size ? number : -1;
}

static const char *grpc_status_name(int code)
{
    static const char *const names[] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };
    return code >= 0 && code < (int)G_N_ELEMENTS(names) ? names[code] : "UNKNOWN";
}

static void keep_path(Http2Fields *fields, Word target)
{
    const Word path = http_target_path(target);
    fields->has_path = true;
    fields->has_grpc_path = is_grpc_path(target);
    fields->path_size = path.size <= sizeof fields->path ? (uint16_t)path.size : 0;
    memcpy(fields->path, path.at, fields->path_size);
}

static void keep_field(Http2Fields *fields, Word name, Word value)
{
    if (name.size == 0) {
        fields->has_unknown = true;
    } else if (word_is(name, ":status")) {
        if (small_number(value) >= 100)
            memcpy(fields->status, value.at, sizeof fields->status);
    } else if (name.at[0] == ':') {
        fields->is_request = true;
        if (word_is(name, ":path")) {
            keep_path(fields, value);
        } else if (word_is(name, ":method") && http_method_size(value) == value.size) {
            fields->method_size = (uint8_t)value.size;
            memcpy(fields->method, value.at, value.size);
        }
    } else if (word_is(name, "content-type")) {
        fields->has_content_type = true;
        fields->is_grpc = is_grpc_type(value);
    } else if (word_is(name, "grpc-status")) {
        fields->grpc_status = grpc_status_name(small_number(value));
    }
}

static void inflate(Http2Decoder *decoder, const uint8_t *bytes, size_t size, bool is_last)
{
    while (decoder->inflater) {
        nghttp2_nv field;
        int flags = 0;
        const ssize_t used =
            nghttp2_hd_inflate_hd2(decoder->inflater, &field, &flags, bytes, size, is_last);
        if (used < 0) {
            g_clear_pointer(&decoder->inflater, nghttp2_hd_inflate_del);
            decoder->errors++;
            return;
        }
        bytes += used;
        size -= (size_t)used;
        if (flags & NGHTTP2_HD_INFLATE_EMIT)
            keep_field(&decoder->fields, (Word){(const char *)field.name, field.namelen},
                       (Word){(const char *)field.value, field.valuelen});
        if (flags & NGHTTP2_HD_INFLATE_FINAL)
            nghttp2_hd_inflate_end_headers(decoder->inflater);
        if (flags & NGHTTP2_HD_INFLATE_FINAL || (size == 0 && !is_last))
            return;
    }
}

static void end_block(Http2Decoder *decoder)
{
    inflate(decoder, (const uint8_t *)"", 0, true);
}

/* Entries are numbered from the newest, so those that are added later get their true numbers. The
 * empty ones are the smallest possible, so the table never has fewer entries than the encoder's. */
static void fill_with_unknown_entries(Http2Decoder *decoder)
{
    static const uint8_t resize_to_max[] = {0x3f, 0xe1, 0xff, 0x03}, empty_entry[] = {0x40, 0, 0};
    /* An error may mean that the encoder's table is larger than the default. */
    if (decoder->errors)
        inflate(decoder, resize_to_max, sizeof resize_to_max, false);
    const size_t table_bytes = decoder->errors ? MAX_TABLE_BYTES : DEFAULT_TABLE_BYTES;
    for (size_t i = 0; i < table_bytes / EMPTY_ENTRY_BYTES; i++)
        inflate(decoder, empty_entry, sizeof empty_entry, false);
    end_block(decoder);
}

Http2Decoder *http2_decoder_new(bool at_start)
{
    Http2Decoder *decoder = g_new0(Http2Decoder, 1);
    decoder->at_start = at_start;
    return decoder;
}

void http2_decoder_free(Http2Decoder *decoder)
{
    g_clear_pointer(&decoder->inflater, nghttp2_hd_inflate_del);
    wipe_and_free(decoder, NULL);
}

static void restart_block(Http2Decoder *decoder)
{
    static nghttp2_mem allocator = {NULL, allocate, wipe_and_free, allocate_zeros, reallocate};
    if (!decoder->inflater && decoder->errors < MAX_ERRORS &&
        nghttp2_hd_inflate_new2(&decoder->inflater, &allocator) == 0) {
        nghttp2_hd_inflate_change_table_size(decoder->inflater, MAX_TABLE_BYTES);
        if (!decoder->at_start || decoder->errors)
            fill_with_unknown_entries(decoder);
    }
    memset(&decoder->fields, 0, offsetof(Http2Fields, method));
}

void http2_decoder_begin_block(Http2Decoder *decoder)
{
    decoder->head_size = 0;
    restart_block(decoder);
}

void http2_decoder_add(Http2Decoder *decoder, const uint8_t *bytes, size_t size)
{
    const bool may_retry = !decoder->at_start && decoder->errors == 0;
    const size_t in_head = may_retry ? MIN(size, sizeof decoder->head - decoder->head_size) : 0;
    if (in_head > 0) {
        memcpy(decoder->head + decoder->head_size, bytes, in_head);
        decoder->head_size += in_head;
        inflate(decoder, bytes, in_head, false);
        if (!decoder->inflater) {
            restart_block(decoder);
            inflate(decoder, decoder->head, decoder->head_size, false);
        }
    }
    if (size > in_head)
        inflate(decoder, bytes + in_head, size - in_head, false);
}

const Http2Fields *http2_decoder_end_block(Http2Decoder *decoder)
{
    end_block(decoder);
    decoder->fields.has_unknown |= !decoder->inflater;
    return &decoder->fields;
}
