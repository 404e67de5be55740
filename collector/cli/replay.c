/* Runs a program again, with its threads taking each lock in the recorded order. */
#include "collector/cli/commands.h"
#include "collector/cli/steered.h"
#include "collector/os/graphsh.h"
#include "collector/os/say.h"
#include "collector/steering/processes.h"
#include "collector/steering/progress.h"
#include "common/fail.h"

enum { DEFAULT_PATIENCE_S = 5 };

static char *spell_options(const char *locks)
{
    g_autofree char *path = locks ? quote_for_graphsh(locks) : NULL;
    return path ? g_strconcat("--locks ", path, NULL) : g_strdup("");
}

static bool has_daemon(const SharedPlan *shared)
{
    g_autoptr(GArray) pids = steered_processes(shared, 0);
    return pids->len > 0;
}

static bool replay(Steered *steered, const RecordOptions *options, GError **error)
{
    g_auto(SharedPlan) shared = {0};
    g_autofree char *words = spell_options(options->chosen_locks);
    if (!steered_prepare(steered, "replay", options, error) ||
        !shared_plan_open(&shared, options->input, words, error))
        return false;
    shared.plan->keeps_going = options->keeps_going;
    if (!steered_start(steered, &shared, options->has_output ? options->output : NULL, error))
        return false;
    inheritance_release(&steered->inheritance);
    const double patience_s = options->patience_s > 0 ? options->patience_s : DEFAULT_PATIENCE_S;
    ReplayProgress progress = {shared.plan, options->input,
                               .patience_ns = (uint64_t)(1e9 * patience_s)};
    /* A daemon is followed for as long as it has steps to take. */
    while (steered->child || (!progress.is_over && !steered->interruption && has_daemon(&shared)))
        replay_progress_look(&progress, steered_wait(steered));
    if (replay_progress_finish(&progress))
        return true;
    steered->status = EXIT_OWN_FAILURE;
    return fail(error, "nothing was replayed: no program of %s was run", options->input);
}

int replay_main(const RecordOptions *options)
{
    g_autoptr(GError) error = NULL;
    g_auto(Steered) steered = {0};
    if (!replay(&steered, options, &error))
        say_failure(error);
    return steered.status;
}
