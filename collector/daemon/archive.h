/* The daemon's folder of traces, and the one that is open. */
#pragma once

#include "collector/breakpoints/watcher.h"
#include "collector/sampling/sampler.h"

typedef struct {
    const RecordOptions *options;
    Capture *capture;
    Collector *collector;
    char *path;         /* of the open trace; NULL while stopped */
    char *last_failure; /* why the last trace could not be written to its end, or NULL */
    Watcher *watcher;
    Sampler *sampler; /* only while a trace is open, and if the options need it */
    guint duration_source;
    uint64_t departures; /* the module table's count when the trimmer last ran */
} Archive;

/* Opens a new trace, unless one is open. */
bool archive_start(Archive *archive, GError **error);

/* Starts the sampling, if the options ask for it, of a process that has joined. */
void archive_watch(Archive *archive, pid_t pid);

/* How many have joined, and still run. */
unsigned archive_processes(const Archive *archive);

/* Completes the open trace, if any. Fails if it could not be written to its end. */
bool archive_stop(Archive *archive, GError **error);

/* The same, but a failure is printed to stderr. */
void archive_stop_and_say(Archive *archive);
