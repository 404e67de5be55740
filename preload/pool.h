/* Numbered places that threads hold for a short while. */
#pragma once

#include "preload/kernel.h"

#include <linux/futex.h>
#include <time.h>

enum { POOL_PLACES = 256 };

/* Each holds the token of the process that took it, so a fork frees what other threads held. */
typedef struct {
    _Atomic uint64_t holders[POOL_PLACES];
} TokenPool;

/* Waits for one of the first `places`. */
static inline uint32_t pool_take_among(TokenPool *pool, uint32_t places)
{
    for (;;) {
        const uint64_t mine = process.token << 1 | 1;
        for (uint32_t place = 0; place < places; place++) {
            uint64_t holder = pool->holders[place];
            if (holder != mine &&
                atomic_compare_exchange_strong(&pool->holders[place], &holder, mine))
                return place;
        }
        /* A sleep, since a yield would never let a holder of lower priority run. */
        static const struct timespec moment = {.tv_nsec = 100000};
        static uint32_t never_woken;
        KERNEL(futex, &never_woken, FUTEX_WAIT, 0, &moment);
    }
}

static inline uint32_t pool_take(TokenPool *pool)
{
    return pool_take_among(pool, POOL_PLACES);
}

static inline void pool_give_back(TokenPool *pool, uint32_t place)
{
    pool->holders[place] = 0;
}

static inline bool pool_is_in_use(const TokenPool *pool)
{
    for (uint32_t place = 0; place < POOL_PLACES; place++)
        if (pool->holders[place] == (process.token << 1 | 1))
            return true;
    return false;
}
