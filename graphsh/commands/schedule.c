/* Writes the plan that `heddle replay` or `heddle confirm` follows. */
#include "graphsh/steering/schedule.h"

#include "common/fail.h"
#include "graphsh/commands/lock_list.h"
#include "graphsh/commands/lock_report.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/output_file.h"
#include "graphsh/steering/cycle_plan.h"

enum { OPTION_LOCKS, OPTION_CYCLE };

static bool fill_replay(PlanFile *plan, Context *context, const char *list, GError **error)
{
    g_autoptr(Bitset) locks = list ? lock_list_read(context, list, error) : NULL;
    if ((list && !locks) || !schedule_fill(plan, context, locks, error))
        return false;
    if (tree_has_own_locks(context->tree) && objects_have_own_locks(context_objects(context)))
        text_note("the program's own lock functions are not held to their order");
    return true;
}

static bool fill_cycle(PlanFile *plan, Context *context, const char *word, GError **error)
{
    g_autoptr(Deadlocks) deadlocks = deadlocks_find(context);
    guint64 index = 0;
    if (!g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT, &index, NULL) ||
        index >= deadlocks->list->len ||
        g_array_index(deadlocks->list, Deadlock, index).kind != DEADLOCK_ORDER)
        return fail(error, "--cycle needs the index of a lock order in `deadlocks`, from 0");
    return cycle_plan_fill(plan, context->tree, &g_array_index(deadlocks->list, Deadlock, index),
                           error);
}

static bool run_schedule(Shell *shell, const Arguments *arguments, GError **error)
{
    const CallTree *tree = shell_tree(shell);
    bool has_other_input = tree_trace_count(tree) != 1;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        has_other_input |= !tree_thread(tree, id)->trace;
    if (has_other_input)
        return fail(error, "a plan needs one trace from heddle record, and no other input");
    g_autoptr(PlanFile) plan = plan_file_new(tree_trace(tree, 0));
    const char *locks = arguments->options[OPTION_LOCKS], *cycle = arguments->options[OPTION_CYCLE];
    if (locks && cycle)
        return fail(error, "give --locks or --cycle, but not both");
    if (!(cycle ? fill_cycle(plan, shell_context(shell), cycle, error)
                : fill_replay(plan, shell_context(shell), locks, error)))
        return false;
    g_autoptr(OutputFile) file = output_file_open(arguments->at[0].word, error);
    if (!file)
        return false;
    plan_file_write(plan, output_file_stream(file));
    return output_file_commit(file, error);
}

static const Command commands[] = {
    {.name = "schedule",
     .parameters = {REQUIRED(ARG_FILE, "FILE")},
     .options = {{"--locks", "FILE"}, {"--cycle", "N"}},
     .run = run_schedule,
     .help =
         "Write the plan by which heddle steers a program; `heddle replay` and `confirm` run this",
     .example = "schedule server.plan"},
};
COMMAND_TOPIC("Locks", commands)
