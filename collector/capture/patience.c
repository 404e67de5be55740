#include "collector/capture/patience.h"

#include "collector/capture/clock.h"
#include "preload/layout.h"

#include <glib.h>

#define WHOLE_NS ((int64_t)(STALL_LIMIT_MS * NS_PER_MS))

/* It counts as starved if it gets less than one part in this many of a processor. */
enum { LEAST_CPU_SHARE = 20 };
/* A round on time restores this many times its length. */
enum { RECOVERY = 4 };

void patience_note_round(Patience *patience, uint64_t period_ns, uint64_t now_ns, uint64_t cpu_ns)
{
    const int64_t elapsed_ns = patience->round_ns ? (int64_t)(now_ns - patience->round_ns) : 0;
    const int64_t late_ns = elapsed_ns - 2 * (int64_t)period_ns;
    const int64_t worked_ns = (int64_t)(cpu_ns - patience->cpu_ns) * LEAST_CPU_SHARE;
    /* One long pause, such as Ctrl-Z makes for the program too, takes no more than half. */
    const int64_t change_ns =
        late_ns > 0 ? MIN(late_ns - worked_ns, WHOLE_NS / 2) : -RECOVERY * elapsed_ns;
    *patience = (Patience){now_ns, cpu_ns, CLAMP(patience->spent_ns + change_ns, 0, WHOLE_NS)};
}

uint32_t patience_ms(const Patience *patience)
{
    return (uint32_t)((WHOLE_NS - patience->spent_ns) / (int64_t)NS_PER_MS);
}
