#include "collector/capture/recording.h"

#include "collector/capture/boundaries.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "common/fail.h"

/* Only this many notes are printed. The trace has all of them. */
enum { MAX_SAID = 10, MAX_NOTES = 10000 };

static bool take_start(Recording *recording, const RecordOptions *options, GError **error)
{
    G_STATIC_ASSERT(BOUNDARY_COUNT <= 8 * sizeof recording->start.rows);
    if (!options->start_at)
        return true;
    recording->start.pattern = pattern_parse_for_functions(options->start_at, error);
    return recording->start.pattern &&
           (boundaries_match(recording->start.pattern, options->groups, recording->start.rows) ||
            options->at || options->at_types ||
            fail(error,
                 "--start-at %s matches no boundary that is watched; another function needs --at "
                 "too",
                 options->start_at));
}

Recording *recording_new(const RecordOptions *options, GError **error)
{
    g_autoptr(Recording) recording = g_new(Recording, 1);
    *recording =
        (Recording){.writer = trace_writer_new(),
                    .groups = options->groups,
                    .frames_protocols = options->groups & GROUP_SOCKET &&
                                        !options->without_protocols && CIPHER_IS_SUPPORTED(),
                    .keeps_paths = options->keeps_paths,
                    .is_sampled = options->sample_hz != 0,
                    .shows_python = !options->shows_interpreter && !options->verify_stacks &&
                                    !options->from_outside,
                    .debug_search = options->debug,
                    .debug_store = debug_store_new(),
                    .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    .probe_tag = (uint64_t)g_random_int() << 32 | g_random_int() | 1,
                    .gates = g_ptr_array_new(),
                    .verification.wanted = options->verify_stacks};
    clock_start(&recording->clock);
    g_mutex_init(&recording->lock.mutex);
    return take_start(recording, options, error) ? g_steal_pointer(&recording) : NULL;
}

TraceLimits recording_limits(const RecordOptions *options)
{
    return (TraceLimits){options->max_bytes,
                         options->last_s > 0 ? MAX((uint64_t)(options->last_s * 1e9), 1) : 0};
}

bool recording_begin(Recording *recording, const char *path, TraceLimits limits, GError **error)
{
    Clock clock = recording->clock;
    clock_restart(&clock);
    g_autofree char *boot_id = procfs_read("sys/kernel/random/boot_id");
    const TraceHost host = {g_get_host_name(), boot_id ? g_strchomp(boot_id) : "", clock.origin_ns,
                            clock.origin_realtime_ns, recording->groups};
    if (!trace_writer_begin(recording->writer, path, &host, limits, error))
        return false;
    recording->clock = clock;
    recording->lost = 0;
    if (path && recording->frames_protocols)
        recording->sockets = socket_queue_new(recording->writer, recording->keeps_paths);
    recording->start.awaited = recording->start.pattern != NULL;
    g_hash_table_remove_all(recording->warnings);
    return true;
}

bool recording_has_failed(Recording *recording)
{
    RECORDING_LOCKED(recording);
    return trace_writer_failure(recording->writer) != NULL;
}

uint64_t recording_count_requests(Recording *recording)
{
    RECORDING_LOCKED(recording);
    return recording->sockets ? socket_queue_count_requests(recording->sockets) : 0;
}

TraceExtent recording_snapshot(Recording *recording)
{
    RECORDING_LOCKED(recording);
    return trace_writer_extent(recording->writer, clock_now_ns(&recording->clock));
}

void recording_free(Recording *recording)
{
    g_clear_pointer(&recording->sockets, socket_queue_free);
    debug_store_free(recording->debug_store);
    g_hash_table_unref(recording->warnings);
    trace_writer_free(recording->writer);
    g_ptr_array_unref(recording->gates);
    pattern_free(recording->start.pattern);
    g_mutex_clear(&recording->lock.mutex);
    g_free(recording);
}

void recording_note(Recording *recording, NoteKind kind, const char *format, ...)
{
    const guint count = g_hash_table_size(recording->warnings);
    if (count >= MAX_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_hash_table_add(recording->warnings, text))
        return;
    trace_writer_add_note(recording->writer,
                          &(TraceNote){kind, clock_now_ns(&recording->clock), text});
    if (count < MAX_SAID)
        say("%s", text);
    else if (count == MAX_SAID)
        say("`heddle info` will show the further notes");
}

static void write_gate(const Recording *recording, Gate *gate)
{
    const uint32_t wanted = recording->groups |
                            (recording->verification.wanted ? WATCH_VERIFY : 0) |
                            (recording->frames_protocols ? WATCH_BYTES : 0) |
                            (recording->shows_python ? WATCH_PYTHON : 0) |
                            (recording->start.awaited ? WATCH_HOLDING : 0);
    gate->region->groups = gate->written = recording->is_on ? wanted : 0;
}

void recording_add_gate(Recording *recording, Gate *gate, Region *region)
{
    gate->region = region;
    region->probe_questions = recording->probe_questions;
    region->probe_tag = recording->probe_tag;
    memcpy(region->start_rows, recording->start.rows, sizeof region->start_rows);
    write_gate(recording, gate);
    g_ptr_array_add(recording->gates, gate);
}

void recording_remove_gate(Recording *recording, Gate *gate)
{
    gate->region->groups = 0;
    g_ptr_array_remove_fast(recording->gates, gate);
}

void recording_turn(Recording *recording, bool on)
{
    if (recording->is_on && !on)
        recording->turned_off_ns = clock_now_ns(&recording->clock);
    recording->is_on = on;
    for (guint i = 0; i < recording->gates->len; i++)
        write_gate(recording, recording->gates->pdata[i]);
}

void recording_show_interpreter(Recording *recording)
{
    if (recording->shows_python)
        recording_note(recording, NOTE_REMARK,
                       "a function of CPython is watched, so its own frames are shown, as with "
                       "--native");
    recording->shows_python = false;
    recording_turn(recording, recording->is_on);
}

static void stop_holding(Recording *recording)
{
    recording->start.awaited = false;
    recording_turn(recording, recording->is_on);
}

bool recording_check_gate(Recording *recording, Gate *gate)
{
    const uint32_t changed = gate->region->groups ^ gate->written;
    const bool reached = changed == WATCH_HOLDING && (gate->written & WATCH_HOLDING);
    if (reached)
        stop_holding(recording);
    else if (changed)
        write_gate(recording, gate);
    return reached || !changed;
}

void recording_reach(Recording *recording, const char *function, const char *module)
{
    if (recording->start.awaited &&
        pattern_matches_function(recording->start.pattern, function, module))
        stop_holding(recording);
}

void recording_change_sockets(Recording *recording, const SocketChange *change)
{
    if (recording->sockets)
        socket_queue_add(recording->sockets, change);
}

void recording_add_gap(Recording *recording, ProcessId process, const TraceGap *gap)
{
    recording_change_sockets(recording,
                             &(SocketChange){gap->start_ns, .process = process, CHANGE_LOSS});
    recording_change_sockets(recording,
                             &(SocketChange){gap->end_ns, .process = process, CHANGE_LOSS});
    recording->lost += gap->lost;
    trace_writer_add_gap(recording->writer, gap);
}
