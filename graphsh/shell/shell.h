/* What a command can ask of the shell that runs it. */
#pragma once

#include "graphsh/import/load.h"
#include "graphsh/model/aliases.h"
#include "graphsh/model/context.h"
#include "graphsh/profile/prices.h"
#include "graphsh/shell/long_input.h"
#include "graphsh/shell/transactions.h"

typedef struct Shell Shell;

/* The tree outlives the shell. */
Shell *shell_new(CallTree *tree);
void shell_free(Shell *shell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shell, shell_free)

const CallTree *shell_tree(const Shell *shell);
Context *shell_context(Shell *shell);
Variables *shell_variables(Shell *shell);
Aliases *shell_aliases(Shell *shell);
LoadOptions *shell_load_options(Shell *shell); /* for the files that commands load */
LongInput *shell_long_input(Shell *shell);     /* its traces are NULL if all is loaded */
Journal *shell_journal(Shell *shell);
Transactions *shell_transactions(Shell *shell);

/* The cost model in force, or NULL. The shell takes a reference of its own. */
Prices *shell_prices(const Shell *shell);
void shell_set_prices(Shell *shell, Prices *prices);

/* Neither `undo` nor an error takes a check back. */
typedef struct {
    uint32_t made, failed;
} CheckCounts;

CheckCounts shell_checks(const Shell *shell);
void shell_count_checks(Shell *shell, CheckCounts more);

/* The innermost script that is running. All is zero if there is none. */
typedef struct {
    const char *path; /* NULL for standard input */
    ScopeId scope;
    bool error_has_location; /* a script that this one ran has put its file and line in the error */
} RunningScript;

RunningScript *shell_script(Shell *shell);

/* No further command is run after this. */
void shell_quit(Shell *shell);
bool shell_has_quit(const Shell *shell);
