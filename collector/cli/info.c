/* Each report is built as JSON and the text is printed from that, so the two cannot disagree. */
#include "collector/cli/commands.h"

#include "collector/cli/info_json.h"
#include "collector/cli/info_text.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "trace/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define USAGE "usage: heddle info [--calls | --messages | --samples [--pid PID]] [--json] FILE"

/* Takes `report`. */
static void emit(json_t *report, bool as_json, void (*print)(const json_t *))
{
    if (as_json) {
        json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print(report);
    }
    json_decref(report);
}

/* Threads count from 1 in order of first event, as in graphsh's labels. Pid 0 stands for all. */
static void emit_calls(const Trace *trace, uint64_t pid, bool as_json)
{
    g_autofree uint32_t *numbers = g_new0(uint32_t, trace_summary(trace)->threads + 1);
    uint32_t numbered = 0;
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    for (CallId id; !ferror(stdout) && (id = trace_cursor_next(cursor)) != NO_ID;) {
        ThreadId thread = trace_call(trace, id).thread;
        if (!numbers[thread])
            numbers[thread] = ++numbered;
        if (!pid || pid == info_pid_of(trace, thread))
            emit(info_describe_call(trace, id, numbers[thread]), as_json, info_print_call);
    }
}

static void emit_samples(const Trace *trace, uint64_t pid, bool as_json)
{
    for (uint32_t i = 0; !ferror(stdout) && i < trace_summary(trace)->samples; i++) {
        const TraceSample *sample = trace_sample(trace, i);
        if (pid && pid != info_pid_of(trace, sample->thread))
            continue;
        emit(info_describe_sample(trace, sample), as_json, info_print_sample);
    }
}

static void emit_messages(const Trace *trace, uint64_t pid, bool as_json)
{
    for (uint32_t i = 0; !ferror(stdout) && i < trace_summary(trace)->messages; i++) {
        const TraceMessage message = trace_message(trace, i);
        if (!pid || pid == info_pid_of(trace, trace_call(trace, message.first_call).thread))
            emit(info_describe_message(trace, &message), as_json, info_print_message);
    }
}

static bool has_pid(const Trace *trace, uint64_t pid)
{
    for (ProcessId id = 0; id < trace_summary(trace)->processes; id++)
        if (trace_process(trace, id)->pid == pid)
            return true;
    return false;
}

/* A list of calls does not show what it lacks. */
static void warn_of_missing_calls(const TraceSummary *summary)
{
    if (summary->damage)
        say("the trace is incomplete: %s", summary->damage);
    if (summary->lost)
        say("%" PRIu64 " events were lost in recording; heddle info shows where", summary->lost);
}

bool info_main(int argc, char **argv, GError **error)
{
    bool as_json = false, calls = false, messages = false, samples = false, options = true;
    const char *path = NULL;
    guint64 pid = 0;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (!options || word[0] != '-') {
            if (path)
                return fail(error, "info reads one file at a time; " USAGE);
            path = word;
        } else if (strcmp(word, "--") == 0) {
            options = false;
        } else if (strcmp(word, "--json") == 0) {
            as_json = true;
        } else if (strcmp(word, "--calls") == 0) {
            calls = true;
        } else if (strcmp(word, "--messages") == 0) {
            messages = true;
        } else if (strcmp(word, "--samples") == 0) {
            samples = true;
        } else if (strcmp(word, "--pid") == 0) {
            if (++i == argc || !g_ascii_string_to_unsigned(argv[i], 10, 1, UINT32_MAX, &pid, NULL))
                return fail(error, "--pid needs a process id; " USAGE);
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            puts(USAGE "\n  --calls     list every call, one a line\n"
                       "  --messages  list every message of a known protocol\n"
                       "  --samples   list every sample\n"
                       "  --pid PID   only those of this process\n  --json      print JSON");
            return true;
        } else {
            return fail(error, "info has no option %s; " USAGE, word);
        }
    }
    if (!path)
        return fail(error, "info needs a trace file; " USAGE);
    if (calls && samples)
        return fail(error, "info lists calls or samples, not both; " USAGE);
    if (messages && (calls || samples))
        return fail(error, "info lists messages alone, without calls or samples; " USAGE);
    if (pid && !calls && !samples && !messages)
        return fail(error, "--pid goes with --calls, --samples or --messages;  " USAGE);

    g_autoptr(Trace) trace = trace_open(path, error);
    if (!trace)
        return false;
    if (pid && !has_pid(trace, pid))
        return fail(error, "%s has no process %" PRIu64, path, pid);
    if (calls)
        emit_calls(trace, pid, as_json);
    else if (messages)
        emit_messages(trace, pid, as_json);
    else if (samples)
        emit_samples(trace, pid, as_json);
    else
        emit(info_describe_trace(trace), as_json, info_print_trace);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return fail(error, "cannot write the report: %s", g_strerror(errno));
    if (calls || messages)
        warn_of_missing_calls(trace_summary(trace));
    if (samples && trace_sampling(trace)->lost)
        say("%" PRIu64 " samples were lost in recording", trace_sampling(trace)->lost);
    return true;
}
