#include "collector/cli/run.h"

#include "collector/cli/way.h"
#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"
#include "common/fail.h"

enum { MAX_NUMBERED_OUTPUT = 100 };

void run_stop(Run *run)
{
    say_progress_end();
    g_clear_pointer(&run->outside, outside_free);
    g_clear_error(&run->outside_refusal);
    g_clear_pointer(&run->sampler, sampler_free);
    if (!run->recording)
        return;
    if (run->watcher && run->has_begun)
        watcher_end_trace(run->watcher);
    g_clear_pointer(&run->watcher, watcher_free);
    g_clear_pointer(&run->collector, collector_free);
    g_autoptr(Capture) capture = g_steal_pointer(&run->capture);
    const Recording *recording = g_steal_pointer(&run->recording);
    capture_finish(capture);
    if (!run->has_begun)
        return;
    const char *failure = trace_writer_failure(recording->writer);
    if (failure)
        say("%s; the trace is whole up to there%s", failure,
            run->child ? ", and the program goes on untraced" : "");
    if (recording->lost)
        say("%lu calls were lost; `heddle info %s` shows where", recording->lost, run->output);
}

void run_finish(Run *run)
{
    if (run->is_finished)
        return;
    run->is_finished = true;
    run_stop(run);
    if (run->is_published)
        symbolize_after_recording(run->output, run->options->debug);
    if (run->observer && run->has_begun)
        run->observer->finish(run, run->observer->context);
}

static bool is_idle(const Run *run)
{
    const Breakpoints *breakpoints = watcher_breakpoints(run->watcher);
    return !run->child && !run->is_attaching &&
           (!breakpoints || breakpoints_are_idle(breakpoints)) &&
           collector_is_idle(run->collector) && (!run->sampler || sampler_is_idle(run->sampler)) &&
           (!run->outside || outside_is_idle(run->outside));
}

void run_look_for_end(Run *run)
{
    if (run->watcher && (recording_has_failed(run->recording) || is_idle(run)))
        run->should_stop = true;
}

static gboolean end_duration(void *context)
{
    ((Run *)context)->should_stop = true;
    return G_SOURCE_REMOVE;
}

int run_watch_signals(Inheritance *inheritance)
{
    return inheritance_take(
        inheritance, (int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0});
}

static void notice_change(void *context)
{
    Run *run = context;
    run_look_for_end(run);
    if (run->observer && run->start_us && run->watcher)
        run->observer->tick(run, run->observer->context);
}

/* With no name given, recordings that run at once each take the first name that is free. */
static bool open_recording(Run *run, const RecordOptions *options, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Capture) capture = capture_new(options, error);
    if (!capture)
        return false;
    run->output = options->output;
    for (unsigned n = 2; !capture_begin(capture, run->output, recording_limits(options), &cause);
         n++) {
        if (options->has_output || cause->domain != destination_busy_quark() ||
            n > MAX_NUMBERED_OUTPUT)
            return fail(error, "%s", cause->message);
        g_clear_error(&cause);
        g_snprintf(run->numbered_output, sizeof run->numbered_output, "trace-%u.heddle", n);
        run->output = run->numbered_output;
    }
    if (recording_has_failed(capture->recording))
        return fail(error, "%s", trace_writer_failure(capture->recording->writer));
    capture_turn(capture, true);
    run->recording = capture->recording;
    run->capture = g_steal_pointer(&capture);
    if (run->output != options->output)
        say("another heddle is writing %s, so this trace is %s", options->output, run->output);
    return true;
}

bool run_watch_from_outside(Run *run, const char *program, const char *reason, GError **error)
{
    if (!run->outside && !run->outside_refusal)
        run->outside = outside_new(run->capture, run->options->at, &run->outside_refusal);
    if (!run->outside)
        return fail(error, "%s, so its system calls are to be watched from outside, but %s", reason,
                    run->outside_refusal->message);
    const RecordOptions *options = run->options;
    g_autofree char *name = g_path_get_basename(program);
    RECORDING_LOCKED(run->recording);
    recording_note(run->recording, NOTE_WARNING,
                   "%s is watched from outside, by its system calls, because %s; that does not "
                   "show %s%suncontended locks or the plaintext of TLS",
                   name, reason,
                   (options->at || options->at_types) && !g_str_equal(reason, WAY_BECAUSE_OF_GO)
                       ? "watched functions, "
                       : "",
                   options->groups & GROUP_MEMORY ? "allocations, " : "");
    return true;
}

void run_note_second_best(Run *run, const char *program, const GError *cause)
{
    g_autofree char *name = g_path_get_basename(program);
    RECORDING_LOCKED(run->recording);
    recording_note(run->recording, NOTE_WARNING,
                   "%s falls back to a more limited way of recording: %s", name, cause->message);
}

bool run_go_without_samples(Run *run, const GError *cause, GError **error)
{
    if (!run->options->samples_are_optional)
        return fail(error, "%s", cause->message);
    say("going on without samples: %s", cause->message);
    g_clear_pointer(&run->sampler, sampler_free);
    return true;
}

bool run_start(Run *run, const RecordOptions *options, GError **error)
{
    g_autoptr(GError) cause = NULL;
    run->options = options;
    if (options->sample_hz && !(run->sampler = sampler_new(options->sample_hz, &cause)) &&
        !run_go_without_samples(run, cause, error))
        return false;
    if (run->sampler && options->samples_are_optional)
        sampler_keep_quiet(run->sampler);
    if (!open_recording(run, options, error))
        return false;
    if (run->sampler)
        sampler_start(run->sampler, run->capture);
    run->collector = collector_new(run->capture, notice_change, run, error);
    run->watcher =
        run->collector ? watcher_new(run->collector, options, notice_change, run, error) : NULL;
    return run->watcher != NULL;
}

bool run_would_replace(const Run *run)
{
    return destination_has_earlier_trace(trace_writer_destination(run->recording->writer));
}

void run_begin(Run *run)
{
    if (run->has_begun)
        return;
    g_autoptr(GError) error = NULL;
    run->has_begun = true;
    run->is_published =
        destination_publish(trace_writer_destination(run->recording->writer), &error);
    if (error)
        say("%s", error->message);
}

void run_start_clock(Run *run, const RecordOptions *options)
{
    run->start_us = g_get_monotonic_time();
    if (options->duration_s > 0)
        g_timeout_add((guint)(options->duration_s * 1000), end_duration, run);
}
