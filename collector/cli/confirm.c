/* Tries to make each lock-order cycle happen that graphsh's `deadlocks` predicts. Every run is
 * recorded, and it is `deadlocks` again that says whether the run deadlocked. */
#include "collector/cli/commands.h"
#include "collector/cli/steered.h"
#include "collector/os/graphsh.h"
#include "collector/os/say.h"
#include "collector/steering/processes.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "common/files.h"
#include "common/plural.h"

#include <glib/gstdio.h>
#include <jansson.h>

enum { DEFAULT_RUNS = 10, EXIT_DEADLOCKED = 1 };

#define DEFAULT_OUTPUT "deadlock.heddle"
/* How long a closed cycle must last before the program is ended. */
#define SETTLING_NS UINT64_C(200000000)
/* What a run may take beyond twice its recording, and its holds. */
#define SLACK_NS UINT64_C(5000000000)

typedef struct {
    Steered steered;
    const RecordOptions *options;
    const char *output;
    char *folder, *draft; /* each run is recorded there, beside `output` */
    uint32_t deadlocks;   /* that were made to happen */
} Confirming;

static void confirming_clear(Confirming *confirming)
{
    if (confirming->draft) {
        g_unlink(confirming->draft);
        g_rmdir(confirming->folder);
    }
    g_free(confirming->draft);
    g_free(confirming->folder);
    steered_clear(&confirming->steered);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Confirming, confirming_clear)

static json_t *find_deadlocks(const char *trace, GError **error)
{
    const int fd = graphsh_output(trace, "deadlocks", true, error);
    if (fd < 0)
        return NULL;
    json_t *list = json_loadfd(fd, 0, NULL);
    close(fd);
    if (!list)
        fail(error, "cannot read what graphsh says of %s", trace);
    return list;
}

static bool is_actual(const json_t *deadlock)
{
    return json_is_true(json_object_get(deadlock, "actual"));
}

/* Ending a program of several processes can make a lock look abandoned. */
static bool is_actual_cycle(const json_t *deadlock)
{
    return g_strcmp0(json_string_value(json_object_get(deadlock, "kind")), "cycle") == 0;
}

static bool has_actual_cycle(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (is_actual_cycle(json_array_get(list, i)))
            return true;
    return false;
}

static bool is_blocked_in_cycle(const Attempt *attempt)
{
    const uint64_t members = attempt->closed;
    for (uint32_t i = 0; i < MAX_CONTENDERS; i++)
        if (members >> i & 1 && attempt->contenders[i].state != CONTENDER_LOCKING)
            return false;
    return members != 0;
}

/* The recorder is spared, and completes the trace. */
static void end_program(Steered *steered, const SharedPlan *shared)
{
    for (bool has_any = true; has_any; steered_wait(steered)) {
        g_autoptr(GArray) pids = steered_processes(shared, steered->child);
        FOR_EACH(pid_t, pid, pids)
            kill(*pid, SIGKILL);
        has_any = steered->child || pids->len > 0;
    }
}

/* Sets `*has_closed` if the program was ended because its threads had closed the cycle. */
static bool run_once(Confirming *confirming, const SharedPlan *shared, bool *has_closed,
                     GError **error)
{
    Steered *steered = &confirming->steered;
    Plan *plan = shared->plan;
    memset(&plan->attempt, 0, sizeof plan->attempt);
    g_unlink(confirming->draft);
    if (!steered_start(steered, shared, confirming->draft, error))
        return false;
    const uint64_t limit_ns = 2 * plan->end_ns + plan_hold_budget_ns(plan) + SLACK_NS;
    uint64_t run_ns = 0, closed_ns = 0;
    while (steered->child && !steered->interruption && run_ns < limit_ns &&
           closed_ns < SETTLING_NS) {
        const bool was_blocked = is_blocked_in_cycle(&plan->attempt);
        const uint64_t elapsed_ns = steered_wait(steered);
        run_ns += elapsed_ns;
        closed_ns = was_blocked && is_blocked_in_cycle(&plan->attempt) ? closed_ns + elapsed_ns : 0;
    }
    *has_closed = closed_ns > 0;
    end_program(steered, shared);
    return !steered->interruption || fail(error, "interrupted");
}

static bool check_replaceable(const char *path, GError **error)
{
    return !g_file_test(path, G_FILE_TEST_EXISTS) || file_begins_with(path, FORMAT_MAGIC) ||
           fail(error, "%s is not a trace, and is not replaced; choose another file with -o", path);
}

/* The second is deadlock-2.heddle. */
static char *keep_trace(Confirming *confirming, GError **error)
{
    g_autoptr(GString) path = g_string_new(confirming->output);
    g_autofree char *number = g_strdup_printf("-%u", ++confirming->deadlocks);
    const size_t extension = g_str_has_suffix(path->str, ".heddle") ? strlen(".heddle") : 0;
    if (confirming->deadlocks > 1)
        g_string_insert(path, (gssize)(path->len - extension), number);
    if (!check_replaceable(path->str, error))
        return NULL;
    if (g_rename(confirming->draft, path->str) == 0)
        return g_strdup(path->str);
    fail(error, "cannot write %s: %s", path->str, g_strerror(errno));
    return NULL;
}

/* The first paragraph of `deadlocks` is one that happened. */
static bool print_stacks(const char *trace, GError **error)
{
    const int fd = graphsh_output(trace, "deadlocks", false, error);
    if (fd < 0)
        return false;
    g_autoptr(GMappedFile) text = g_mapped_file_new_from_fd(fd, false, error);
    close(fd);
    if (!text)
        return false;
    const char *start = g_mapped_file_get_contents(text) ?: "";
    const char *end = g_strstr_len(start, (gssize)g_mapped_file_get_length(text), "\n\n");
    printf("%.*s\n", end ? (int)(end - start) : 0, start);
    return true;
}

static char *name_cycle(const json_t *cycle)
{
    GString *text = g_string_new(NULL);
    const json_t *locks = json_object_get(cycle, "locks");
    for (size_t i = 0; i < json_array_size(locks); i++)
        g_string_append_printf(text, "%s%s", i ? " → " : "",
                               json_string_value(json_array_get(locks, i)));
    return g_string_free(text, false);
}

static bool try_cycle(Confirming *confirming, size_t index, const json_t *cycle, GError **error)
{
    g_auto(SharedPlan) shared = {0};
    g_autofree char *words = g_strdup_printf("--cycle %zu", index);
    if (!shared_plan_open(&shared, confirming->options->input, words, error))
        return false;
    g_autofree char *name = name_cycle(cycle);
    const uint64_t runs = confirming->options->runs ?: DEFAULT_RUNS;
    bool was_reached = false;
    for (uint64_t run = 1; run <= runs; run++) {
        bool has_closed;
        json_auto_t *found = run_once(confirming, &shared, &has_closed, error)
                                 ? find_deadlocks(confirming->draft, error)
                                 : NULL;
        if (!found)
            return false;
        was_reached |= shared.plan->attempt.holds > 0;
        if (!has_actual_cycle(found))
            continue;
        g_autofree char *trace = keep_trace(confirming, error);
        if (!trace)
            return false;
        say_answer("%s: %s in run %lu, and recorded in %s", name,
                   has_closed ? "confirmed" : "a deadlock, perhaps a different one, happened", run,
                   trace);
        return print_stacks(trace, error);
    }
    say_answer("%s: not reproduced in %lu run%s%s", name, runs, plural(runs),
               was_reached ? "" : "; no thread reached the cycle's stacks");
    return true;
}

static bool make_folder(Confirming *confirming, GError **error)
{
    confirming->folder = g_strconcat(confirming->output, ".XXXXXX", NULL);
    if (!g_mkdtemp(confirming->folder))
        return fail(error, "cannot write beside %s: %s", confirming->output, g_strerror(errno));
    confirming->draft = g_build_filename(confirming->folder, "run.heddle", NULL);
    return true;
}

static bool confirm(Confirming *confirming, GError **error)
{
    const RecordOptions *options = confirming->options;
    if (!steered_prepare(&confirming->steered, "confirm", options, error) ||
        !check_replaceable(confirming->output, error))
        return false;
    json_auto_t *list = find_deadlocks(options->input, error);
    if (!list || !make_folder(confirming, error))
        return false;
    bool has_tried = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *cycle = json_array_get(list, i);
        if (is_actual(cycle) ||
            json_integer_value(json_object_get(cycle, "first_alike")) != (json_int_t)i)
            continue;
        has_tried = true;
        if (!try_cycle(confirming, i, cycle, error))
            return false;
    }
    if (is_actual(json_array_get(list, 0)))
        say_answer("%s ends in a deadlock already, which heddle replay reproduces", options->input);
    else if (!has_tried)
        say_answer("%s predicts no cycle, so nothing was tried", options->input);
    return true;
}

int confirm_main(const RecordOptions *given)
{
    g_autoptr(GError) error = NULL;
    RecordOptions options = *given;
    options.output = given->has_output ? given->output : DEFAULT_OUTPUT;
    options.has_output = true;
    g_auto(Confirming) confirming = {.options = &options, .output = options.output};
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (confirm(&confirming, &error))
        return confirming.deadlocks > 0 ? EXIT_DEADLOCKED : 0;
    const int status = say_failure(error);
    return confirming.steered.interruption ? 128 + confirming.steered.interruption : status;
}
