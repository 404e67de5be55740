#include "graphsh/shell/shell.h"

#include "graphsh/locks/holds.h"

struct Shell {
    Context context;
    ShellState state;
    LoadOptions load_options;
    LongInput long_input;
    RunningScript script;
    Journal *journal;
    Transactions *transactions;
    CheckCounts checks;
    bool has_quit;
};

Shell *shell_new(CallTree *tree)
{
    Shell *shell = g_new(Shell, 1);
    *shell = (Shell){.context = context_new(tree),
                     .state = {variables_new(), aliases_new(tree), NULL, &shell->context}};
    holds_mark_waits(&shell->context, tree);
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
    context_clear(&shell->context);
    g_free(shell);
}

const CallTree *shell_tree(const Shell *shell)
{
    return shell->context.tree;
}

Context *shell_context(Shell *shell)
{
    return &shell->context;
}

Variables *shell_variables(Shell *shell)
{
    return shell->state.variables;
}

LoadOptions *shell_load_options(Shell *shell)
{
    return &shell->load_options;
}

LongInput *shell_long_input(Shell *shell)
{
    return &shell->long_input;
}

Aliases *shell_aliases(Shell *shell)
{
    return shell->state.aliases;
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
