#include "graphsh/model/progress.h"

#include <stdatomic.h>

static const char *_Atomic current_stage;
static _Atomic uint64_t current_done, current_total;
static atomic_bool was_interrupted;
static _Thread_local bool is_muted;

void progress_mute(bool on)
{
    is_muted = on;
}

void progress_begin(const char *stage, uint64_t total)
{
    if (is_muted)
        return;
    current_done = 0;
    current_total = total;
    current_stage = stage;
}

void progress_advance(uint64_t done)
{
    if (!is_muted)
        atomic_store_explicit(&current_done, done, memory_order_relaxed);
}

Progress progress_now(void)
{
    return (Progress){current_stage, current_done, current_total};
}

bool progress_interrupted(void)
{
    return was_interrupted;
}

void progress_set_interrupted(bool interrupted)
{
    was_interrupted = interrupted;
}
