#include "graphsh/shell/shell.h"

#include "graphsh/model/progress.h"

struct Shell {
    const CallTree *tree;
    ShellState state;
    LoadOptions load_options;
    Causes *causes;
    Channels *channels;
    Objects *objects;
    Stalls *stalls;
    Holds *holds;
    Requests *requests;
    RunningScript script;
    Journal *journal;
    Transactions *transactions;
    CheckCounts checks;
    bool has_quit;
};

/* The progress line names the stage meanwhile. */
#define FIND_ONCE(fact, name, finding)            \
    do {                                          \
        if (fact)                                 \
            break;                                \
        const char *outer = progress_now().stage; \
        progress_begin(name, 0);                  \
        (fact) = (finding);                       \
        progress_begin(outer, 0);                 \
    } while (0)

Shell *shell_new(CallTree *tree)
{
    Shell *shell = g_new(Shell, 1);
    *shell = (Shell){.tree = tree, .state = {variables_new(), aliases_new(tree), NULL}};
    shell->journal = journal_new(shell->state.variables);
    shell->transactions = transactions_new(&shell->state, shell->journal);
    variables_set(shell->state.variables, GLOBAL_SCOPE, "GlobalGraph", graph_new_whole(tree));
    variables_set(shell->state.variables, GLOBAL_SCOPE, "G", graph_new_whole(tree));
    return shell;
}

void shell_free(Shell *shell)
{
    transactions_free(shell->transactions);
    journal_free(shell->journal);
    variables_free(shell->state.variables);
    aliases_free(shell->state.aliases);
    prices_unref(shell->state.prices);
    g_clear_pointer(&shell->requests, requests_free);
    g_clear_pointer(&shell->causes, causes_free);
    g_clear_pointer(&shell->channels, channels_free);
    g_clear_pointer(&shell->objects, objects_free);
    g_clear_pointer(&shell->holds, holds_free);
    g_clear_pointer(&shell->stalls, stalls_free);
    g_free(shell);
}

const CallTree *shell_tree(const Shell *shell)
{
    return shell->tree;
}

Variables *shell_variables(Shell *shell)
{
    return shell->state.variables;
}

LoadOptions *shell_load_options(Shell *shell)
{
    return &shell->load_options;
}

Aliases *shell_aliases(Shell *shell)
{
    return shell->state.aliases;
}

const Causes *shell_causes(Shell *shell)
{
    FIND_ONCE(shell->causes, "finding causes",
              causes_new(shell->tree, shell_objects(shell), shell_channels(shell)));
    return shell->causes;
}

const Channels *shell_channels(Shell *shell)
{
    FIND_ONCE(shell->channels, "matching messages", channels_new(shell->tree));
    return shell->channels;
}

const Objects *shell_objects(Shell *shell)
{
    FIND_ONCE(shell->objects, "finding locks and sockets", objects_new(shell->tree));
    return shell->objects;
}

const Stalls *shell_stalls(Shell *shell)
{
    FIND_ONCE(shell->stalls, "finding the recorder's stalls", stalls_new(shell->tree));
    return shell->stalls;
}

const Holds *shell_holds(Shell *shell)
{
    FIND_ONCE(shell->holds, "pairing locks with unlocks",
              holds_new(shell->tree, shell_objects(shell), shell_stalls(shell)));
    return shell->holds;
}

const Requests *shell_requests(Shell *shell)
{
    FIND_ONCE(shell->requests, "finding requests",
              requests_new(shell->tree, shell_channels(shell), shell_causes(shell),
                           shell_objects(shell)));
    return shell->requests;
}

Journal *shell_journal(Shell *shell)
{
    return shell->journal;
}

Transactions *shell_transactions(Shell *shell)
{
    return shell->transactions;
}

Prices *shell_prices(const Shell *shell)
{
    return shell->state.prices;
}

void shell_set_prices(Shell *shell, Prices *prices)
{
    Prices *old = shell->state.prices;
    shell->state.prices = prices_ref(prices);
    prices_unref(old);
}

CheckCounts shell_checks(const Shell *shell)
{
    return shell->checks;
}

void shell_count_checks(Shell *shell, CheckCounts more)
{
    shell->checks.made += more.made;
    shell->checks.failed += more.failed;
}

RunningScript *shell_script(Shell *shell)
{
    return &shell->script;
}

void shell_quit(Shell *shell)
{
    shell->has_quit = true;
}

bool shell_has_quit(const Shell *shell)
{
    return shell->has_quit;
}
