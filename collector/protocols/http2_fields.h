/* Decodes the field blocks of one direction of HTTP/2 (HPACK, RFC 7541), and keeps the few fields
 * that name an operation or a status.
 *
 * In mid-connection, the entries that the dynamic table already has are unknown. A field that
 * refers to one is reported as unknown, and later entries are decoded as usual. */
#pragma once

#include "collector/protocols/http_operation.h"

/* What one block has said so far. */
typedef struct {
    bool is_request; /* it has a request's pseudo-header */
    bool has_unknown, has_content_type, is_grpc, has_path;
    bool has_grpc_path; /* the whole path has the form /package.Service/Method */
    uint8_t method_size;
    uint16_t path_size; /* 0 if it is too long */
    char status[3];     /* zeros if there is none */
    const char *grpc_status;
    char method[MAX_METHOD_BYTES], path[MAX_WORD_BYTES];
} Http2Fields;

typedef struct Http2Decoder Http2Decoder;

/* Its table holds at most 64 KiB of fields. Whatever it frees is wiped. */
Http2Decoder *http2_decoder_new(bool at_start);
void http2_decoder_free(Http2Decoder *decoder);

void http2_decoder_begin_block(Http2Decoder *decoder);
void http2_decoder_add(Http2Decoder *decoder, const uint8_t *bytes, size_t size);
/* The result is borrowed until the next block. */
const Http2Fields *http2_decoder_end_block(Http2Decoder *decoder);
