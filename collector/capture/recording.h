/* The trace being written: its writer, its clock, its notes, and whether it is on. */
#pragma once

#include "collector/capture/options.h"
#include "collector/capture/socket_queue.h"
#include "collector/os/clock.h"
#include "collector/os/yielding_lock.h"
#include "collector/symbols/debug_store.h"
#include "common/hash_table.h"
#include "common/pattern.h"
#include "preload/layout.h"
#include "trace/writer.h"

typedef struct {
    /* Guards this, the rest of the Capture, and each source's tables. Functions of capture/ need it
     * unless they say otherwise. The debug store has its own lock, which is taken after this. */
    YieldingLock lock;
    TraceWriter *writer;
    Clock clock;
    SocketQueue *sockets; /* NULL unless protocols are being framed */
    bool frames_protocols, keeps_paths, is_sampled;
    bool shows_python;               /* in place of its interpreter */
    uint32_t groups;                 /* Group bits */
    const DebugSearch *debug_search; /* the options'; may be NULL */
    DebugStore *debug_store;
    GHashTable *warnings;
    uint64_t lost;
    uint32_t probe_questions; /* see probe_orders.h */
    uint64_t probe_tag;       /* random, so that a former collector's probes are ignored */
    bool is_on;
    uint64_t turned_off_ns; /* when it last ceased to be on */
    bool open_to_others;    /* other users may join, so no pid that a shim gives is trusted */
    GPtrArray *gates;
    struct {
        Pattern *pattern; /* or NULL */
        uint64_t rows[G_N_ELEMENTS((Region){0}.start_rows)];
        bool awaited;
    } start;
    struct {
        bool wanted;
        uint64_t agreed, differed, unreadable;
    } verification;
} Recording;

/* It is off, and has no file, until recording_begin(). */
Recording *recording_new(const RecordOptions *options, GError **error);
TraceLimits recording_limits(const RecordOptions *options);
/* Opens a trace, in which time starts again. */
bool recording_begin(Recording *recording, const char *path, TraceLimits limits, GError **error);

/* These three take the lock themselves. The first is as trace_writer_extent(). */
TraceExtent recording_snapshot(Recording *recording);

bool recording_has_failed(Recording *recording);

/* As request_tally_count(). It stays 0 unless protocols are being framed. */
uint64_t recording_count_requests(Recording *recording);

void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

#define RECORDING_LOCKED(recording) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = yielding_lock_take(&(recording)->lock)

/* Tells the user, on stderr and in the trace. The same words are said only once. */
void recording_note(Recording *recording, NoteKind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The word of a Region that tells its shim what to watch. The recording keeps it up to date. */
typedef struct {
    Region *region;
    uint32_t written;
} Gate;

void recording_add_gate(Recording *recording, Gate *gate, Region *region);
void recording_remove_gate(Recording *recording, Gate *gate);

/* Accepts the shim's own change to the gate, and undoes any other. False if there was another. */
bool recording_check_gate(Recording *recording, Gate *gate);

void recording_turn(Recording *recording, bool on);

/* A function of CPython's own is to be watched, so its frames must be in the stacks. */
void recording_show_interpreter(Recording *recording);

/* A watched function has been called, which may be what --start-at awaits. */
void recording_reach(Recording *recording, const char *function, const char *module);

/* Does nothing unless protocols are being framed. */
void recording_change_sockets(Recording *recording, const SocketChange *change);

/* `process` is NO_ID if it is not known. */
void recording_add_gap(Recording *recording, ProcessId process, const TraceGap *gap);
