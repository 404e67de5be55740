/* How long a thread of the program should wait for the collector.
 *
 * A starved collector runs often enough never to seem stopped, and would hold the program up at
 * every new stack. So each round that comes late shortens the wait, and rounds on time restore it.
 * Time that the collector spends working is not lateness. */
#pragma once

#include <stdint.h>

/* Begins zeroed. */
typedef struct {
    uint64_t round_ns, cpu_ns; /* as of the last round */
    int64_t spent_ns;
} Patience;

/* A round begins that was due `period_ns` after the last. `cpu_ns` is the collector's CPU time. */
void patience_note_round(Patience *patience, uint64_t period_ns, uint64_t now_ns, uint64_t cpu_ns);

uint32_t patience_ms(const Patience *patience);
