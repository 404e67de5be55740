#include "common/fail.h"
#include "graphsh/profile/selection.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/text.h"

enum { FROM, TO, MARK, PROCESS, THREAD, LOCK, CONNECTION, CONDITIONS };

static bool apply_conditions(Shell *shell, const char *const *options, Bitset *chosen,
                             GError **error)
{
    const CallTree *tree = shell_tree(shell);
    if ((options[FROM] || options[TO]) &&
        !selection_keep_window(chosen, tree, options[FROM], options[TO], error))
        return false;
    if (options[MARK] && !selection_keep_marked(chosen, tree, options[MARK], error))
        return false;
    if (options[PROCESS] && !selection_keep_processes(chosen, tree, options[PROCESS], error))
        return false;
    if (options[THREAD] && !selection_keep_threads(chosen, tree, options[THREAD], error))
        return false;
    if (options[LOCK] &&
        !selection_keep_lock(chosen, context_objects(shell_context(shell)), options[LOCK], error))
        return false;
    return !options[CONNECTION] ||
           selection_keep_connection(chosen, context_channels(shell_context(shell)),
                                     context_requests(shell_context(shell)), options[CONNECTION],
                                     error);
}

static bool run_select(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    const Graph *source = arguments->at[0].graph;
    const Argument *target = &arguments->at[1];
    int given = 0;
    for (size_t i = 0; i < CONDITIONS; i++)
        given += options[i] != NULL;
    if (given == 0)
        return fail(error, "select needs a condition, such as --thread 2; see `help select`");
    g_autoptr(Bitset) chosen = bitset_new(source->members->size);
    bitset_fill(chosen);
    if (!apply_conditions(shell, options, chosen, error))
        return false;
    if (tree_sample_unit(source->tree) && given > !!options[PROCESS] + !!options[THREAD])
        text_note("select: an invocation that stays keeps all its own samples, whenever they "
                  "were taken");
    variables_set(shell_variables(shell), target->scope, target->word,
                  selection_graph(source, chosen));
    return true;
}

static const Command commands[] = {
    {.name = "select",
     .parameters = {OPTIONAL(ARG_GRAPH, "S", "G"), REQUIRED(ARG_VARIABLE, "D")},
     .options = {[FROM] = {"--from", "TIME|MARK"},
                 [TO] = {"--to", "TIME|MARK"},
                 [MARK] = {"--mark", "MARK"},
                 [PROCESS] = {"--process", "PID|PROGRAM"},
                 [THREAD] = {"--thread", "NUMBER|NAME"},
                 [LOCK] = {"--lock", "NAME"},
                 [CONNECTION] = {"--connection", "ADDRESS"}},
     .run = run_select,
     .help = "Put in D the part of S that is in a time window, process or thread, or on a lock or "
             "connection",
     .example = "select Late --from 10ms --thread 1,2; top Late"},
};
COMMAND_TOPIC("Operators", commands)
