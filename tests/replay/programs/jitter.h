/* Delays that differ from run to run, so that threads meet in another order each time. */
#pragma once

#include <sys/random.h>
#include <unistd.h>

static inline unsigned random_below(unsigned limit)
{
    unsigned value = 0;
    (void)!getrandom(&value, sizeof value, 0);
    return value % limit;
}

static inline void jitter(void)
{
    usleep(random_below(200));
}
