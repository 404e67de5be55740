#include "collector/capture/recording.h"

#include "collector/capture/code.h"
#include "collector/capture/launches.h"
#include "collector/say.h"
#include "preload/boundaries.h"

/* Enough to tell the user that something is amiss; the trace has the rest. */
enum { MAX_SAID = 10, MAX_NOTES = 10000 };

static char *read_boot_id(void)
{
    char *id = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL) ? g_strchomp(id)
                                                                                   : g_strdup("");
}

Recording *recording_open(const char *path, uint32_t groups, uint64_t max_bytes, GError **error)
{
    Clock clock;
    clock_start(&clock);
    g_autofree char *boot_id = read_boot_id();
    const TraceHost host = {g_get_host_name(), boot_id, clock.origin_ns, clock.origin_realtime_ns,
                            groups};
    TraceWriter *writer = trace_writer_open(path, &host, max_bytes, error);
    if (!writer)
        return NULL;
    Recording *recording = g_new(Recording, 1);
    *recording =
        (Recording){.writer = writer,
                    .clock = clock,
                    .groups = groups,
                    .tracees_by_pid = g_hash_table_new(NULL, NULL),
                    .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_mutex_init(&recording->lock);
    recording->code = code_new(recording);
    recording->launches = launches_new(recording);
    return recording;
}

static void report_verification(const Recording *recording)
{
    const uint64_t differed = recording->verification.differed;
    say("verified %lu stacks against libunwind: %lu differed",
        recording->verification.agreed + differed, differed);
    if (recording->verification.unreadable)
        say("%lu more could not be verified, as their process had ended or may not be read",
            recording->verification.unreadable);
}

void recording_finish(Recording *recording)
{
    const uint64_t end_ns = clock_now_ns(&recording->clock);
    code_finish_naming(recording->code);
    launches_settle(recording->launches, UINT64_MAX);
    if (recording->verification.wanted)
        report_verification(recording);
    trace_writer_finish(recording->writer, end_ns);
}

void recording_free(Recording *recording)
{
    code_free(recording->code);
    launches_free(recording->launches);
    g_hash_table_unref(recording->tracees_by_pid);
    g_hash_table_unref(recording->warnings);
    trace_writer_free(recording->writer);
    g_mutex_clear(&recording->lock);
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

uint32_t recording_gate(const Recording *recording)
{
    return recording->groups | (recording->verification.wanted ? WATCH_VERIFY : 0);
}

void recording_add_gap(Recording *recording, const TraceGap *gap)
{
    recording->lost += gap->lost;
    trace_writer_add_gap(recording->writer, gap);
}
