#include "collector/capture/capture.h"

#include "collector/os/say.h"

Capture *capture_new(const RecordOptions *options, GError **error)
{
    Recording *recording = recording_new(options, error);
    if (!recording)
        return NULL;
    Code *code = code_new(recording);
    ObjectNamer *objects = object_namer_new(recording, code_modules(code));
    const Capture capture = {recording, code, objects, task_table_new(recording, code, objects)};
    return g_memdup2(&capture, sizeof capture);
}

bool capture_begin(Capture *capture, const char *path, TraceLimits limits, GError **error)
{
    task_table_end_framing(capture->tasks);
    if (!recording_begin(capture->recording, path, limits, error))
        return false;
    code_restart(capture->code);
    object_namer_restart(capture->objects);
    launches_restate(capture->tasks->launches);
    return true;
}

void capture_turn(Capture *capture, bool on)
{
    const bool resumes = on && !capture->recording->is_on;
    const uint64_t now_ns = clock_now_ns(&capture->recording->clock);
    recording_turn(capture->recording, on);
    if (resumes)
        task_table_read_mappings(capture->tasks, now_ns);
}

void capture_await_names(Capture *capture)
{
    code_finish_naming(capture->code);
    object_namer_catch_up(capture->objects);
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

void capture_finish(Capture *capture)
{
    Recording *recording = capture->recording;
    capture_await_names(capture);
    RECORDING_LOCKED(recording);
    const uint64_t end_ns = clock_now_ns(&recording->clock);
    if (recording->start.awaited)
        recording_note(recording, NOTE_WARNING,
                       "what --start-at names was never called, so no lock was recorded");
    task_table_end_framing(capture->tasks);
    launches_settle(capture->tasks->launches, UINT64_MAX);
    if (recording->verification.wanted)
        report_verification(recording);
    if (!recording->is_on)
        trace_writer_end_calls(recording->writer, recording->turned_off_ns);
    trace_writer_finish(recording->writer, end_ns);
}

void capture_free(Capture *capture)
{
    task_table_end_framing(capture->tasks);
    object_namer_free(capture->objects);
    code_free(capture->code);
    task_table_free(capture->tasks);
    recording_free(capture->recording);
    g_free(capture);
}
