#include "patched_code.h"

#include "decoder.h"

#include <string.h>

bool machine_is_same_code(const uint8_t *before, const uint8_t *after, size_t size)
{
    enum { POINTER_BITS = 64 };
    if (memcmp(before, after, size) == 0)
        return true;
    size_t at = 0;
    for (Decoding decoded; decode(before + at, size - at, &decoded); at += decoded.is.length) {
        const bool is_patched =
            decoded.is.raw.imm[0].is_relative || decoded.is.raw.imm[0].size == POINTER_BITS;
        const size_t fixed = is_patched ? decoded.is.raw.imm[0].offset : decoded.is.length;
        if (memcmp(before + at, after + at, fixed) != 0)
            return false;
    }
    return size - at < ZYDIS_MAX_INSTRUCTION_LENGTH;
}
