/* Finds by how much to move each host's clock, so that no message arrives before it was sent. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Above any time that a real clock shows, and small enough to add to itself. */
#define UNBOUNDED_TRANSIT_NS (INT64_MAX / 4)

/* The least time that a message between two hosts seems to take. No message arrives early as long
 * as the sender's clock is put forward by at most that much more than the receiver's. */
typedef struct {
    uint32_t from, to;
    int64_t least_ns; /* UNBOUNDED_TRANSIT_NS if no message is certain */
} Transit;

typedef struct {
    int64_t *shifts_ns; /* by host; the first has 0 */
    uint32_t *islands;  /* by host: equal for those that certain messages connect */
    int64_t slack_ns;   /* the least that some message must still arrive early by */
} HostShifts;

/* A host's clock is kept if it fits. Otherwise the least delays each way are made equal. */
HostShifts host_shifts_find(const GArray *transits, uint32_t hosts);
void host_shifts_clear(HostShifts *shifts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostShifts, host_shifts_clear)
