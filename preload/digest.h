/* A 64-bit digest of some words, which stands for them in a table. It resists no attacker. */
#pragma once

#include <stdint.h>

static inline __attribute__((always_inline)) uint64_t digest_add(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 29;
}
