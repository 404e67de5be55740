/* The kernel's side of sampling: a ring for each CPU, and the timers that write to them. A thread
 * that is taken gets a timer for each CPU, and the threads and processes that it starts inherit
 * them, at no further cost in descriptors or locked memory. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Counters Counters;

typedef struct {
    int cpu, fd;
    struct perf_event_mmap_page *control; /* the records follow it */
} SampleRing;

Counters *counters_new(uint64_t period_ns, GError **error);
void counters_free(Counters *counters);

const GArray *counters_rings(const Counters *counters); /* SampleRing */
uint32_t counters_stack_bytes(const Counters *counters);

/* An event through which a BPF program can write OutputRecords to a ring, or -1. */
int counters_open_output(const SampleRing *ring);

/* The timers that are added from now on run this BPF program just before each sample. */
void counters_set_program(Counters *counters, int program);

/* Both return 0 or an errno. */
int counters_add(Counters *counters, pid_t tid, bool from_exec);
int counters_try(pid_t tid);

/* Closes those whose threads have all ended. Returns whether any is left. */
bool counters_reap(Counters *counters);

void counters_stop(Counters *counters);

typedef struct {
    uint64_t cpu_ns;
    uint64_t lost; /* 0 before Linux 6.0, where only the rings tell */
} CounterTotals;

CounterTotals counters_total(const Counters *counters);
