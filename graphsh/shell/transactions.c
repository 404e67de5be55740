#include "graphsh/shell/transactions.h"

#include "common/fail.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/standby.h"
#include "graphsh/shell/text.h"

#include <inttypes.h>

typedef struct {
    char *title;
    Snapshot *before;
    size_t journal_length; /* before it */
} UndoEntry;

struct Transactions {
    ShellState *state;
    Journal *journal;
    GArray *done;  /* of UndoEntry, oldest first */
    Snapshot *now; /* between transactions; NULL before the first */
    unsigned depth;
    bool is_interactive, has_forgotten;
    char *target; /* of the current transaction */
};

static void undo_entry_clear(void *element)
{
    UndoEntry *entry = element;
    g_free(entry->title);
    g_clear_pointer(&entry->before, snapshot_free);
}

Transactions *transactions_new(ShellState *state, Journal *journal)
{
    Transactions *transactions = g_new(Transactions, 1);
    *transactions = (Transactions){state, journal, .done = ARRAY_OF(UndoEntry)};
    g_array_set_clear_func(transactions->done, undo_entry_clear);
    return transactions;
}

void transactions_free(Transactions *transactions)
{
    g_array_unref(transactions->done);
    g_clear_pointer(&transactions->now, snapshot_free);
    g_free(transactions->target);
    g_free(transactions);
}

void transactions_set_interactive(Transactions *transactions)
{
    transactions->is_interactive = true;
}

void transactions_set_target(Transactions *transactions, const char *variable)
{
    if (transactions->depth == 1 && !transactions->target)
        transactions->target = g_strdup(variable);
}

static void note_size(const char *name, const Graph *graph, const FrozenGraph *old, bool is_same)
{
    uint32_t members = bitset_count(graph->members), hidden = bitset_count(graph->hidden);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s: %u member%s", name, members, plural(members));
    if (old && frozen_graph_count(old) != members)
        g_string_append_printf(line, " (%+" PRId64 ")", (int64_t)members - frozen_graph_count(old));
    if (hidden > 0)
        g_string_append_printf(line, ", %u hidden", hidden);
    if (graph->links->len > 0)
        g_string_append_printf(line, ", %u link%s", graph->links->len, plural(graph->links->len));
    text_note("%s%s", line->str, is_same ? ", as before" : "");
}

/* One snapshot is of the variables as they are, and was taken just before or after the other. */
static void note_sizes(const Transactions *transactions, const Snapshot *present,
                       const Snapshot *past)
{
    if (!transactions->is_interactive)
        return;
    const Variables *variables = transactions->state->variables;
    g_autofree const char **names = variables_names(variables, GLOBAL_SCOPE);
    for (const char **name = names; *name; name++) {
        const FrozenGraph *old = snapshot_graph(past, *name);
        bool is_same = frozen_graph_is_same(snapshot_graph(present, *name), old);
        if (!is_same || g_strcmp0(*name, transactions->target) == 0)
            note_size(*name, variables_find(variables, GLOBAL_SCOPE, *name, NULL), old, is_same);
    }
}

static void keep(Transactions *transactions, const char *title, size_t journal_length)
{
    Snapshot *after = snapshot_take(transactions->state, transactions->now);
    if (!transactions->target && snapshot_is_same(after, transactions->now)) {
        snapshot_free(after);
        return;
    }
    note_sizes(transactions, after, transactions->now);
    g_array_append_vals(transactions->done,
                        &(UndoEntry){g_strdup(title), transactions->now, journal_length}, 1);
    transactions->now = after;
    if (transactions->done->len > MAX_UNDO) {
        g_array_remove_index(transactions->done, 0);
        transactions->has_forgotten = true;
    }
}

static bool run_outermost(Transactions *transactions, const char *title,
                          TransactionFunction *function, void *owner, const void *data,
                          GError **error)
{
    if (!transactions->now)
        transactions->now = snapshot_take(transactions->state, NULL);
    if (transactions->is_interactive && !standby_begin(error))
        return false;
    Journal *journal = transactions->journal;
    size_t length = journal_length(journal);
    console_begin(title);
    bool succeeded = function(owner, data, error);
    console_end_work();
    if (transactions->is_interactive)
        standby_end();
    console_end();
    if (succeeded) {
        keep(transactions, title, length);
    } else {
        snapshot_restore(transactions->now, transactions->state);
        journal_truncate(journal, MIN(length, journal_length(journal)));
    }
    g_clear_pointer(&transactions->target, g_free);
    return succeeded;
}

bool transactions_run(Transactions *transactions, const char *title, TransactionFunction *function,
                      void *owner, const void *data, GError **error)
{
    bool succeeded = ++transactions->depth == 1
                         ? run_outermost(transactions, title, function, owner, data, error)
                         : function(owner, data, error);
    transactions->depth--;
    return succeeded;
}

bool transactions_undo(Transactions *transactions, GError **error)
{
    if (transactions->depth > 1)
        return fail(error, "undo does not work in a script file");
    if (transactions->done->len == 0)
        return transactions->has_forgotten
                   ? fail(error, "only the last %d changes can be undone", MAX_UNDO)
                   : fail(error, "there is nothing to undo");
    UndoEntry *last = &g_array_index(transactions->done, UndoEntry, transactions->done->len - 1);
    snapshot_restore(last->before, transactions->state);
    journal_truncate(transactions->journal, last->journal_length);
    if (transactions->is_interactive)
        text_note("undone: %s", last->title);
    note_sizes(transactions, last->before, transactions->now);
    snapshot_free(transactions->now);
    transactions->now = g_steal_pointer(&last->before);
    g_array_set_size(transactions->done, transactions->done->len - 1);
    return true;
}
