/* Writes the plan that `heddle replay` follows. */
#include "graphsh/steering/schedule.h"

#include "common/fail.h"
#include "graphsh/commands/lock_list.h"
#include "graphsh/commands/lock_report.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/output_file.h"

enum { OPTION_LOCKS };

static bool fill_replay(PlanFile *plan, Context *context, const char *list, GError **error)
{
    g_autoptr(Bitset) locks = list ? lock_list_read(context, list, error) : NULL;
    if ((list && !locks) || !schedule_fill(plan, context, locks, error))
        return false;
    if (tree_has_own_locks(context->tree) && objects_have_own_locks(context_objects(context)))
        text_note("the program's own lock functions are not held to their order");
    return true;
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
    if (!fill_replay(plan, shell_context(shell), arguments->options[OPTION_LOCKS], error))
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
     .options = {{"--locks", "FILE"}},
     .run = run_schedule,
     .help = "Write the plan by which heddle steers a program; `heddle replay` runs this itself",
     .example = "schedule server.plan"},
};
COMMAND_TOPIC("Locks", commands)
