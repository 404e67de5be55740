/* What a command can ask of the shell that runs it. */
#pragma once

#include "graphsh/budgets/prices.h"
#include "graphsh/causes/causes.h"
#include "graphsh/import/load.h"
#include "graphsh/locks/holds.h"
#include "graphsh/model/aliases.h"
#include "graphsh/requests/requests.h"

#include <jansson.h>

typedef struct Shell Shell;
typedef struct Journal Journal;
typedef struct Script Script;
typedef struct Steps Steps;
typedef struct Variables Variables;

/* The tree outlives the shell. */
Shell *shell_new(CallTree *tree);
void shell_free(Shell *shell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shell, shell_free)

const CallTree *shell_tree(const Shell *shell);
Variables *shell_variables(Shell *shell);
const Causes *shell_causes(Shell *shell);     /* found when first asked for */
const Channels *shell_channels(Shell *shell); /* likewise */
const Objects *shell_objects(Shell *shell);   /* likewise */
const Stalls *shell_stalls(Shell *shell);     /* likewise */
const Holds *shell_holds(Shell *shell);       /* likewise */
const Requests *shell_requests(Shell *shell); /* likewise */
Aliases *shell_aliases(Shell *shell);
LoadOptions *shell_load_options(Shell *shell); /* for the files that commands load */
Journal *shell_journal(Shell *shell);
Steps *shell_steps(Shell *shell);

/* The cost model in force, or NULL. The shell takes a reference of its own. */
Prices *shell_prices(const Shell *shell);
void shell_set_prices(Shell *shell, Prices *prices);

/* Neither `undo` nor an error takes a check back. */
typedef struct {
    uint32_t made, failed;
} CheckCounts;

CheckCounts shell_checks(const Shell *shell);
void shell_count_checks(Shell *shell, CheckCounts more);

/* The innermost script that is running, or NULL. script.c keeps it. */
Script *shell_script(const Shell *shell);
void shell_set_script(Shell *shell, Script *script);

/* For JSON or CSV, a reporting command prints one value or table, and nothing else to stdout. */
bool shell_wants_json(const Shell *shell);
/* Prints a value on one line of stdout, or as CSV, and takes it over. */
void shell_print_json(json_t *value);
/* Prints a remark that is no result as one line of stderr, with control characters escaped. */
void shell_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void shell_note_error(const GError *error);

/* A path under the folder that holds bin/, built or installed: "bin/heddle-viz". The caller
 * frees it. */
char *shell_installed_path(const char *relative);

/* No further command is run after this. */
void shell_quit(Shell *shell);
bool shell_has_quit(const Shell *shell);
