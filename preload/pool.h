/* A set of indexes, each of which a thread holds for a short while. */
#pragma once

#include "preload/kernel.h"

#include <linux/futex.h>
#include <time.h>

enum { POOL_SIZE = 256 };

/* Each holds the token of the process that took it, so a fork frees what other threads held. */
typedef struct {
    _Atomic uint64_t holders[POOL_SIZE];
} TokenPool;

/* Waits for one of the first `count`. */
static inline uint32_t pool_take_among(TokenPool *pool, uint32_t count)
{
    for (;;) {
        const uint64_t mine = process.token << 1 | 1;
        for (uint32_t index = 0; index < count; index++) {
            uint64_t holder = pool->holders[index];
            if (holder != mine &&
                atomic_compare_exchange_strong(&pool->holders[index], &holder, mine))
                return index;
        }
        /* A sleep, since a yield would never let a holder of lower priority run. */
        static const struct timespec moment = {.tv_nsec = 100000};
        static uint32_t never_woken;
        KERNEL(futex, &never_woken, FUTEX_WAIT, 0, &moment);
    }
}

static inline uint32_t pool_take(TokenPool *pool)
{
    return pool_take_among(pool, POOL_SIZE);
}

static inline void pool_give_back(TokenPool *pool, uint32_t index)
{
    pool->holders[index] = 0;
}

static inline bool pool_is_in_use(const TokenPool *pool)
{
    for (uint32_t index = 0; index < POOL_SIZE; index++)
        if (pool->holders[index] == (process.token << 1 | 1))
            return true;
    return false;
}
