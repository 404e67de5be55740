/* The header of HAProxy's PROXY protocol, versions 1 and 2, which a load balancer sends before the
 * bytes of any other protocol. */
#include "collector/protocols/header_cursor.h"

enum { MAX_TEXT_BYTES = 107, BINARY_FIXED_BYTES = 16 };

static int64_t header_size(const FrameInput *input)
{
    static const char signature[] = "\r\n\r\n\0\r\nQUIT\n";
    if (input_may_begin_with(input, signature, sizeof signature - 1))
        return input->size < BINARY_FIXED_BYTES
                   ? STEP_NEEDS_MORE
                   : BINARY_FIXED_BYTES + (input->bytes[14] << 8 | input->bytes[15]);
    if (!input_may_begin_with(input, "PROXY TCP", 9) &&
        !input_may_begin_with(input, "PROXY UNKNOWN", 13))
        return STEP_INVALID;
    const uint8_t *newline = memchr(input->bytes, '\n', MIN(input->size, MAX_TEXT_BYTES));
    if (newline)
        return newline + 1 - input->bytes;
    return input->size < MAX_TEXT_BYTES ? STEP_NEEDS_MORE : STEP_INVALID;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    bool *has_passed = state;
    if (*has_passed)
        return STEP_SWITCHES;
    const int64_t size = parser_saw_start(parser) ? header_size(input) : STEP_INVALID;
    if (size <= 0)
        return size;
    *has_passed = true;
    parser_confirm(parser);
    const Message header = message_at(input, (uint64_t)size);
    parser_emit(parser, &header);
    return size;
}

const Framer PROXY_HEADER_FRAMER = {.name = "proxy", .state_bytes = sizeof(bool), .step = step};
