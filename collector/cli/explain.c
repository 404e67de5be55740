/* Records until there are enough requests, and has graphsh draw one and say where its time went. */
#include "collector/cli/commands.h"
#include "collector/cli/page_files.h"
#include "collector/os/graphsh.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

/* Of 500 requests, ten are expected to be a 1-in-50 outlier, and fewer than three once in 400. */
enum { ENOUGH_FOR_TYPICAL = 200, ENOUGH_FOR_SLOWEST = 500 };

/* A busy server has that many within milliseconds, while its stacks are still new to the shim. */
enum { LEAST_SECONDS = 2 };

/* For a target. A program that has been started may take any time to come up. */
enum { DEFAULT_SECONDS = 30 };

enum { DEFAULT_SAMPLE_HZ = 997 };

typedef struct {
    const RecordOptions *options;
    PageFiles *files;
    uint64_t enough;
    int64_t first_request_us; /* 0 until there is one */
    double seconds;           /* recorded so far */
    int report;               /* stdout, which a run leaves to the program */
    bool has_failed;
} Explaining;

static double seconds_since(int64_t time_us)
{
    return (double)(g_get_monotonic_time() - time_us) / G_USEC_PER_SEC;
}

static void show_progress(const Explaining *explaining, uint64_t requests, bool are_counted)
{
    g_autoptr(GString) line = g_string_new("recording");
    if (are_counted && requests < explaining->enough)
        g_string_append_printf(line, ": %lu of %lu requests", requests, explaining->enough);
    else if (are_counted)
        g_string_append_printf(line, ": %lu requests", requests);
    if (explaining->options->duration_s > 0)
        g_string_append_printf(line, ", %u of at most %g s", (unsigned)explaining->seconds,
                               explaining->options->duration_s);
    say_progress("%s", line->str);
}

static void count_requests(Run *run, void *context)
{
    Explaining *explaining = context;
    const uint64_t requests = recording_count_requests(run->recording);
    explaining->seconds = seconds_since(run->start_us);
    if (requests > 0 && !explaining->first_request_us)
        explaining->first_request_us = g_get_monotonic_time();
    show_progress(explaining, requests, run->recording->frames_protocols);
    if (requests >= explaining->enough &&
        (explaining->options->enough_requests ||
         seconds_since(explaining->first_request_us) >= LEAST_SECONDS))
        run->should_stop = true;
}

static char *spell_command(const Explaining *explaining)
{
    g_autofree char *page = quote_for_graphsh(explaining->files->page);
    return g_strdup_printf("explain %s %s --summary", page,
                           explaining->options->wants_slowest ? "slowest" : "");
}

/* Returns what graphsh printed, which is nothing if it found no request. */
static char *draw_page(const Explaining *explaining, GError **error)
{
    g_autofree char *graphsh = installed_path("bin/graphsh");
    g_autofree char *command = spell_command(explaining);
    const char *words[] = {graphsh, explaining->files->trace, "-e", command, NULL};
    g_autofree char *summary = NULL;
    int status = 0;
    if (!page_files_set_aside(explaining->files, error))
        return NULL;
    if (g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_DEFAULT, inheritance_unblock_signals, NULL,
                     &summary, NULL, &status, error) &&
        (status == 0 || fail(error, "graphsh did not draw %s", explaining->files->page)))
        return g_steal_pointer(&summary);
    page_files_put_back(explaining->files);
    return NULL;
}

static char *quote_for_shell(const char *word)
{
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@";
    return word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

/* A reader that has had enough, as `head` has, is no failure. */
static bool print_report(const Explaining *explaining, const char *summary, GError **error)
{
    const PageFiles *files = explaining->files;
    g_autofree char *page = quote_for_shell(files->page), *trace = quote_for_shell(files->trace);
    g_autofree char *no_traffic = g_strdup_printf(
        "No request was seen in %.1f s, so the page shows the threads.\n", explaining->seconds);
    /* Only its owner can read a trace. */
    const char *as_owner = geteuid() == 0 && g_getenv("SUDO_USER") ? "sudo " : "";
    return dprintf(explaining->report,
                   "%s\nThe page is %s, and the trace is %s. To go on:\n    %sgraphsh %s -e %s\n",
                   *summary ? summary : no_traffic, page, trace, as_owner, trace,
                   *summary ? "'requests --slowest --limit 10'" : "threads") >= 0 ||
           errno == EPIPE || explaining->report < 0 ||
           fail(error, "cannot print the summary: %s", g_strerror(errno));
}

static void explain_trace(Run *run, void *context)
{
    Explaining *explaining = context;
    g_autoptr(GError) error = NULL;
    g_autofree char *summary = run->is_published ? draw_page(explaining, &error) : NULL;
    explaining->has_failed = !summary || !print_report(explaining, summary, &error);
    if (error)
        say("%s; the trace is %s", error->message, run->output);
    if (run->child)
        say("pid %d goes on, untraced; Ctrl-C ends it", run->child);
}

int explain_main(const RecordOptions *given)
{
    const bool has_program = given->operands[0] != NULL;
    if (has_program == options_have_target(given)) {
        say("explain needs either process ids, --port, --unit or --cgroup, or else -- and a "
            "program; see heddle explain --help");
        return EXIT_OWN_FAILURE;
    }
    g_autoptr(GError) error = NULL;
    g_auto(PageFiles) files = {0};
    if (!page_files_choose(&files, given->page, &error))
        return say_failure(error);
    RecordOptions options = *given;
    options.output = files.trace;
    options.has_output = options.is_for_latency = true;
    options.samples_are_optional = !given->sample_hz;
    options.sample_hz = given->sample_hz ?: DEFAULT_SAMPLE_HZ;
    if (!has_program && given->duration_s == 0)
        options.duration_s = DEFAULT_SECONDS;
    Explaining explaining = {
        &options, &files,
        given->enough_requests ?: (given->wants_slowest ? ENOUGH_FOR_SLOWEST : ENOUGH_FOR_TYPICAL),
        .report = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    const RunObserver observer = {count_requests, explain_trace, &explaining};
    const int status = (has_program ? record_run : attach_run)(&options, &observer);
    return explaining.has_failed ? EXIT_OWN_FAILURE : status;
}
