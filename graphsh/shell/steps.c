#include "graphsh/shell/steps.h"

#include "common/fail.h"
#include "graphsh/format/words.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/journal.h"
#include "graphsh/shell/snapshot.h"
#include "graphsh/shell/standby.h"

#include <inttypes.h>

typedef struct {
    char *title;
    Snapshot *before;
    size_t journal_length; /* before it */
} Step;

struct Steps {
    Shell *shell;
    GArray *done;  /* of Step, oldest first */
    Snapshot *now; /* between steps; NULL before the first */
    unsigned depth;
    bool is_interactive, has_forgotten;
    char *target; /* of the current step */
};

static void step_clear(void *element)
{
    Step *step = element;
    g_free(step->title);
    g_clear_pointer(&step->before, snapshot_free);
}

Steps *steps_new(Shell *shell)
{
    Steps *steps = g_new(Steps, 1);
    *steps = (Steps){.shell = shell, .done = g_array_new(false, false, sizeof(Step))};
    g_array_set_clear_func(steps->done, step_clear);
    return steps;
}

void steps_free(Steps *steps)
{
    g_array_unref(steps->done);
    g_clear_pointer(&steps->now, snapshot_free);
    g_free(steps->target);
    g_free(steps);
}

void steps_set_interactive(Steps *steps)
{
    steps->is_interactive = true;
}

void steps_set_target(Steps *steps, const char *variable)
{
    if (steps->depth == 1 && !steps->target)
        steps->target = g_strdup(variable);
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
    shell_note("%s%s", line->str, is_same ? ", as before" : "");
}

/* One snapshot is of the variables as they are, and was taken just before or after the other. */
static void note_sizes(const Steps *steps, const Snapshot *present, const Snapshot *past)
{
    if (!steps->is_interactive)
        return;
    const Variables *variables = shell_variables(steps->shell);
    g_autofree const char **names = variables_names(variables, GLOBAL_SCOPE);
    for (const char **name = names; *name; name++) {
        const FrozenGraph *old = snapshot_graph(past, *name);
        bool is_same = frozen_graph_is_same(snapshot_graph(present, *name), old);
        if (!is_same || g_strcmp0(*name, steps->target) == 0)
            note_size(*name, variables_find(variables, GLOBAL_SCOPE, *name, NULL), old, is_same);
    }
}

static void keep(Steps *steps, const char *title, size_t journal_length)
{
    Snapshot *after = snapshot_take(steps->shell, steps->now);
    if (!steps->target && snapshot_is_same(after, steps->now)) {
        snapshot_free(after);
        return;
    }
    note_sizes(steps, after, steps->now);
    g_array_append_vals(steps->done, &(Step){g_strdup(title), steps->now, journal_length}, 1);
    steps->now = after;
    if (steps->done->len > MAX_UNDO_STEPS) {
        g_array_remove_index(steps->done, 0);
        steps->has_forgotten = true;
    }
}

static bool run_outermost(Steps *steps, const char *title, StepFunction *function, const void *data,
                          GError **error)
{
    if (!steps->now)
        steps->now = snapshot_take(steps->shell, NULL);
    if (steps->is_interactive && !standby_begin(error))
        return false;
    Journal *journal = shell_journal(steps->shell);
    size_t length = journal_length(journal);
    console_begin(title);
    bool succeeded = function(steps->shell, data, error);
    console_end_work();
    if (steps->is_interactive)
        standby_end();
    console_end();
    if (succeeded) {
        keep(steps, title, length);
    } else {
        snapshot_restore(steps->now, steps->shell);
        journal_truncate(journal, MIN(length, journal_length(journal)));
    }
    g_clear_pointer(&steps->target, g_free);
    return succeeded;
}

bool steps_run(Steps *steps, const char *title, StepFunction *function, const void *data,
               GError **error)
{
    bool succeeded = ++steps->depth == 1 ? run_outermost(steps, title, function, data, error)
                                         : function(steps->shell, data, error);
    steps->depth--;
    return succeeded;
}

bool steps_undo(Steps *steps, GError **error)
{
    if (steps->depth > 1)
        return fail(error, "undo does not work in a script file");
    if (steps->done->len == 0)
        return steps->has_forgotten
                   ? fail(error, "only the last %d changes can be undone", MAX_UNDO_STEPS)
                   : fail(error, "there is nothing to undo");
    Step *last = &g_array_index(steps->done, Step, steps->done->len - 1);
    snapshot_restore(last->before, steps->shell);
    journal_truncate(shell_journal(steps->shell), last->journal_length);
    if (steps->is_interactive)
        shell_note("undone: %s", last->title);
    note_sizes(steps, last->before, steps->now);
    snapshot_free(steps->now);
    steps->now = g_steal_pointer(&last->before);
    g_array_set_size(steps->done, steps->done->len - 1);
    return true;
}
