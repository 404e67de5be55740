/* Works out ends and deliveries from the calls of traces. It needs no call tree, so that clocks can
 * be aligned before one is built. The ids in its Ends and Deliveries are those given with the
 * calls.
 */
#pragma once

#include "graphsh/traffic/address_map.h"
#include "graphsh/traffic/ends.h"

typedef struct Traffic Traffic;

/* The map may be NULL, and is borrowed. Room is made at once for so many calls, which may be 0. */
Traffic *traffic_new(const AddressMap *address_map, uint32_t expected_calls);
void traffic_free(Traffic *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traffic, traffic_free)

/* Whether they were recorded under one running kernel, and so share inodes and a clock. */
bool traffic_same_host(const Trace *a, const Trace *b);

/* Returns the trace's number, which is the same if it was added before. */
uint32_t traffic_add_trace(Traffic *traffic, const Trace *trace, uint64_t origin_ns);

/* A trace's calls come in order of start time. Returns the end that the call uses, or NO_ID. */
EndId traffic_add_call(Traffic *traffic, uint32_t trace, const TraceCall *call, uint32_t id);

/* Call once, after the last call. Fills arrays of End and of Delivery; a read's are adjacent. The
 * ends' strings are borrowed from the traces. */
void traffic_finish(Traffic *traffic, GArray *ends, GArray *deliveries);

/* After that: why all that passes through an end is in doubt, if it is. */
Doubt traffic_doubt(const Traffic *traffic, EndId id);
/* And whether there were too many unpaired ends to try all ways of translation between them. */
bool traffic_has_given_up(const Traffic *traffic);

/* Whether calls of this role need be added at all. */
static inline bool traffic_heeds(Role role)
{
    return role >= ROLE_OPEN && role <= ROLE_RECEIVE;
}
