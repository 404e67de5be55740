/* A graph as events on one track for each thread, for the writers of timelines. Each track's events
 * come in order of time. */
#pragma once

#include "graphsh/export/arrows.h"
#include "graphsh/export/export.h"

/* The ends of arrows that are drawn. */
typedef struct {
    const ArrowEnd *all;
    uint32_t count;
} ArrowEnds;

typedef struct {
    TreeThreadId thread;
    /* Pids may be unknown, or the same on two hosts, so these are the numbers of the thread and of
     * its process's first thread. */
    uint32_t tid, pid;
} TrackId;

typedef struct {
    /* Comes before any event of the track. */
    void (*open_track)(void *data, TrackId track, const char *name);
    /* A SLICE_MOMENT is an instant, and gets no `end`. */
    void (*begin)(void *data, const Slice *slice, ArrowEnds arrows);
    void (*end)(void *data, const Slice *slice);
    /* An instant that is only there for arrows, and is named after the first. */
    void (*anchor)(void *data, TreeThreadId thread, uint64_t time_ns, ArrowEnds arrows);
    /* These come after all of the above, and in this order. A remark is for the whole trace, or
     * else for the track's process. */
    void (*name_process)(void *data, TrackId track, const char *name);
    void (*remark)(void *data, TrackId track, uint64_t time_ns, bool is_global, const char *text);
} TrackWriter;

void tracks_write(const Export *export, const TrackWriter *writer, void *data);

typedef struct {
    const char *prefix; /* of the name, where a viewer cannot cut it off */
    const char *category;
} SliceWords;

SliceWords tracks_slice_words(SliceKind kind);

/* What a slice says of its invocation, beside the id. */
typedef struct {
    ObjectId object; /* or NO_ID */
    bool has_result, has_weight;
    int64_t result;
    uint64_t weight;
} SliceArguments;

SliceArguments tracks_slice_arguments(const Objects *objects, InvocationId id);
