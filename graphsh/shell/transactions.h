/* A transaction is one command of the user's own, with all that it runs. It happens whole or not at
 * all, can be undone, and has the terminal to itself. */
#pragma once

#include "graphsh/shell/journal.h"
#include "graphsh/shell/snapshot.h"

enum { MAX_UNDO = 100 };

typedef struct Transactions Transactions;

/* Both arguments outlive the result. */
Transactions *transactions_new(ShellState *state, Journal *journal);
void transactions_free(Transactions *transactions);
/* From now on, each transaction says how large its results are, and Ctrl-C ends only the
 * transaction. */
void transactions_set_interactive(Transactions *transactions);

typedef bool TransactionFunction(void *owner, const void *data, GError **error);
/* Within another transaction it only calls the function. `title` is the command as typed. */
bool transactions_run(Transactions *transactions, const char *title, TransactionFunction *function,
                      void *owner, const void *data, GError **error);
/* Marks the current transaction as an operator on that variable, even if it comes to change
 * nothing. */
void transactions_set_target(Transactions *transactions, const char *variable);

/* Takes back the last transaction that was an operator or changed something. */
bool transactions_undo(Transactions *transactions, GError **error);
