/* The traces of one session as open files, from which windows are loaded. Its times are on one
 * clock, on which the earliest recording began at 0. */
#pragma once

#include "graphsh/model/builder.h"
#include "graphsh/traffic/address_map.h"
#include "trace/reader.h"

typedef struct TraceSet TraceSet;

TraceSet *trace_set_new(const AddressMap *address_map); /* which may be NULL, and is borrowed */
void trace_set_free(TraceSet *set);

/* Takes the file. `name` is for messages, and outlives the set. */
void trace_set_add(TraceSet *set, TraceFile *file, const char *name);
uint32_t trace_set_count(const TraceSet *set);
uint64_t trace_set_most_weight(const TraceSet *set); /* as trace_file_most_weight() */
/* Likewise. The window is as for trace_set_read(). */
uint64_t trace_set_least_calls(const TraceSet *set, TraceWindow window);

/* Adds the window's calls, and gives the builder each trace in the set's order. A window that is
 * not whole needs trace_set_outline() first. Several threads may do this at once. */
bool trace_set_read(const TraceSet *set, TraceWindow window, TreeBuilder *builder,
                    GPtrArray *warnings, GError **error);

/* Learns what the functions below tell. The set has at least one trace. */
bool trace_set_outline(TraceSet *set, GError **error);

uint64_t trace_set_start_ns(const TraceSet *set); /* above 0 if only the last stretch was kept */
uint64_t trace_set_end_ns(const TraceSet *set);
uint64_t trace_set_origin_ns(const TraceSet *set, uint32_t index);
uint64_t trace_set_realtime_ns(const TraceSet *set); /* at time 0 */
/* About the weight of what had happened by then. It never falls. */
uint64_t trace_set_weight_by(const TraceSet *set, uint64_t time_ns);
