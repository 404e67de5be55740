#include "preload/http_body.h"

#include "preload/state.h"

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static const char VERSION[] = "HTTP/1.", LENGTH_FIELD[] = "content-length: ";
enum { WORD_BYTES = sizeof(uint64_t), LENGTH_FIELD_BYTES = sizeof LENGTH_FIELD - 1 };

INLINE uint64_t word_at(const char *bytes)
{
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* Returns where the next line begins, or `end`. */
static const char *pass_line(const char *at, const char *end)
{
    for (; end - at >= WORD_BYTES; at += WORD_BYTES) {
        const uint64_t others = word_at(at) ^ EVERY_BYTE('\n');
        const uint64_t found = (others - EVERY_BYTE(1)) & ~others & EVERY_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8 + 1;
    }
    while (at < end && *at++ != '\n')
        continue;
    return at;
}

static bool is_length_field(const char *line, const char *end)
{
    const uint64_t lower_case = EVERY_BYTE(0x20);
    return end - line > LENGTH_FIELD_BYTES &&
           (word_at(line) | lower_case) == word_at(LENGTH_FIELD) &&
           (word_at(line + WORD_BYTES) | lower_case) == word_at(LENGTH_FIELD + WORD_BYTES);
}

static uint64_t read_number(const char *at, const char *end)
{
    uint64_t number = 0;
    for (; at < end && *at >= '0' && *at <= '9' && number <= UINT32_MAX; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    return number;
}

/* A response that has both is chunked (RFC 9112, section 6.3). */
static bool may_be_coding_field(const char *line, const char *end)
{
    return end - line >= WORD_BYTES && (word_at(line) | EVERY_BYTE(0x20)) == word_at("transfer");
}

HOT uint32_t http_body_start(const char *bytes, uint32_t size, uint32_t total)
{
    if (size < WORD_BYTES || word_at(bytes) << 8 != word_at(VERSION) << 8)
        return 0;
    const char *end = bytes + size;
    uint64_t length = 0;
    for (const char *line = bytes; line = pass_line(line, end), end - line >= 2;) {
        if (line[0] == '\r') {
            const uint32_t head = (uint32_t)(line + 2 - bytes);
            return length > 0 && head + length == total ? head : 0;
        }
        if (may_be_coding_field(line, end))
            return 0;
        if (is_length_field(line, end))
            length = read_number(line + LENGTH_FIELD_BYTES, end);
    }
    return 0;
}
