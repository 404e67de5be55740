/* The plan that this process follows, and waiting under it. */
#pragma once

#include "steer/functions.h"

enum { NAP_NS = 20 * 1000 * 1000 }; /* no wait lasts longer without a look at is_steering() */

extern Plan *plan; /* NULL if there is none */

/* Maps the plan that the environment names, if it does. */
void session_open(void);

static inline bool is_steering(void)
{
    return plan && !plan->is_free;
}

/* Sleeps for this long, but for no more than NAP_NS. */
void session_nap(uint64_t ns);

/* Sleeps while `*word` is `seen`, for no more than NAP_NS, until a wake that shares a bit with it.
 */
void session_sleep_on(_Atomic uint32_t *word, uint32_t seen, uint32_t bits);
void session_wake(_Atomic uint32_t *word, uint32_t bits);

uint64_t session_now_ns(void);
