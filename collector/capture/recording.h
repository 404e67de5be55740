/* One trace being made, and what everything that adds to it shares. */
#pragma once

#include "collector/capture/clock.h"
#include "collector/trace/writer.h"

typedef struct {
    /* Guards this and all that points to it. Each thread holds it while it works. */
    GMutex lock;
    TraceWriter *writer;
    Clock clock;
    uint32_t groups; /* Group bits */
    struct Code *code;
    struct Launches *launches;
    GHashTable *tracees_by_pid; /* the latest image of each living process */
    GHashTable *warnings;
    uint64_t lost;
    struct {
        bool wanted;
        uint64_t agreed, differed, unreadable;
    } verification;
} Recording;

Recording *recording_open(const char *path, uint32_t groups, uint64_t max_bytes, GError **error);

/* Completes the file. Call it without the lock, once nothing more will be added. */
void recording_finish(Recording *recording);

void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

#define RECORDING_LOCKED(recording) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(recording)->lock)

/* Tells the user, on stderr and in the trace. The same words are said only once. */
void recording_note(Recording *recording, NoteKind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* What the shim is told to watch: WATCH_ bits. */
uint32_t recording_gate(const Recording *recording);

void recording_add_gap(Recording *recording, const TraceGap *gap);
