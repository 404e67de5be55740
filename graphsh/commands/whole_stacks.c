#include "graphsh/model/whole_stacks.h"
#include "graphsh/profile/finished_calls.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/search_path.h"

static bool run_keep_stacks(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    graph_keep_stacks(arguments->at[1].graph, arguments->at[0].graph->members);
    graph_inherit_kept_caveats(arguments->at[1].graph, arguments->at[0].graph,
                               script_is_shipped(shell_script(shell)->path));
    return true;
}

static bool run_drop_stacks(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                            GError **error G_GNUC_UNUSED)
{
    graph_drop_stacks(arguments->at[1].graph, arguments->at[0].graph->members);
    return true;
}

static bool run_drop_before(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    g_autoptr(Bitset) over =
        finished_calls_find(shell_tree(shell), arguments->at[0].graph->members);
    graph_drop_ended(arguments->at[1].graph, over);
    return true;
}

static const Command commands[] = {
    {.name = "keepStacks",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_keep_stacks,
     .help = "Keep in D only the stacks that pass through a member of S",
     .example = "put recv* R; keepStacks R G"},
    {.name = "dropStacks",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_drop_stacks,
     .help = "Take out of D the stacks that pass through a member of S",
     .example = "put pthread_mutex_* L; dropStacks L G"},
    {.name = "dropBefore",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_drop_before,
     .help = "Take out of D what each process had finished before its first call in S",
     .example = "put accept* A; dropBefore A G"},
};
COMMAND_TOPIC("Operators", commands)
