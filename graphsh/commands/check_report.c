#include "graphsh/commands/check_report.h"

#include "common/fail.h"
#include "graphsh/commands/lock_report.h"
#include "graphsh/completeness/recorded.h"

enum { MAX_CONTRIBUTORS = 8 };

char *check_join_budget(const Arguments *arguments, size_t comparison)
{
    GString *text = g_string_new(arguments->at[comparison].word);
    if (arguments->at[comparison + 1].word)
        g_string_append_printf(text, " %s", arguments->at[comparison + 1].word);
    for (size_t i = 0; i < arguments->rest_count; i++)
        g_string_append_printf(text, " %s", arguments->rest[i].text);
    return g_string_free(text, false);
}

json_t *check_json_number(double value)
{
    const bool is_whole = value < 1e18 && value == (double)(json_int_t)value;
    return is_whole ? json_integer((json_int_t)value) : json_real(value);
}

json_t *check_list_contributors(const Totals *totals)
{
    g_autoptr(GArray) lines = totals_lines(totals, MAX_CONTRIBUTORS);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    size_t width = 0;
    for (guint i = 0; i < lines->len; i++) {
        const double total = g_array_index(lines, TotalsLine, i).centre.total;
        g_ptr_array_add(values, metric_format(totals->plan.metric, total, false));
        width = MAX(width, text_width(values->pdata[i]));
    }
    json_t *list = json_array();
    for (guint i = 0; i < lines->len; i++) {
        const TotalsLine *line = &g_array_index(lines, TotalsLine, i);
        g_autofree char *name = totals_line_name(totals, line, false);
        g_autofree char *brief = totals_line_name(totals, line, true);
        const char *value = values->pdata[i];
        const double percent = line->share / 100.0;
        json_array_append_new(
            list, json_pack("{ss so sf so}", "name", name, "value",
                            check_json_number(line->centre.total), "percent", percent, "shown",
                            json_sprintf("%*s%s  %6.2f%%  %s", (int)(width - text_width(value)), "",
                                         value, percent, brief)));
    }
    return list;
}

void check_report(Shell *shell, const CheckReport *report)
{
    json_auto_t *contributors = report->contributors;
    json_auto_t *fields = report->fields;
    shell_count_checks(shell, (CheckCounts){1, !report->has_passed});
    if (!text_wants_json())
        text_print_line("%s %s: %s", report->has_passed ? "passed" : "FAILED", report->text,
                        report->finding);
    for (size_t i = 0; i < json_array_size(contributors); i++) {
        json_t *contributor = json_array_get(contributors, i);
        if (!text_wants_json() && !report->has_passed)
            text_print_line("    %s", json_string_value(json_object_get(contributor, "shown")));
        json_object_del(contributor, "shown");
    }
    if (!text_wants_json())
        return;
    /* Every check has the same fields, so that they line up in CSV. */
    json_t *all = json_pack("{ss sb sn sn sn sn sn sn sn sn sn sn sb sO}", "check", report->text,
                            "passed", report->has_passed, "metric", "graph", "op", "limit", "value",
                            "unit", "percentile", "request", "requests", "outside", "complete",
                            report->is_complete, "contributors", contributors);
    json_object_update(all, fields);
    table_print_json(all);
}

static json_t *describe_deadlock(Context *context, const Deadlock *deadlock)
{
    g_autoptr(GString) text = g_string_new(deadlock_kind_name(deadlock->kind));
    for (guint i = 0; i < MIN(deadlock->steps->len, MAX_CONTRIBUTORS); i++) {
        const DeadlockStep *step = &g_array_index(deadlock->steps, DeadlockStep, i);
        g_autofree char *held =
            step->held == NO_ID ? NULL : lock_brief_name(context_objects(context), step->held);
        g_autofree char *wanted =
            step->wanted == NO_ID ? NULL : lock_brief_name(context_objects(context), step->wanted);
        g_string_append_printf(text, "%s t%u", i ? ";" : ":",
                               tree_thread(context->tree, step->thread)->number);
        if (held)
            g_string_append_printf(text, " held %s%s", held, step->waits == NO_ID ? "" : " and");
        if (step->waits != NO_ID)
            g_string_append_printf(
                text, " %s %s in %s", deadlock->kind == DEADLOCK_ORDER ? "took" : "waited for",
                wanted ?: "a thread",
                tree_function(context->tree, objects_user_of(context_objects(context), step->waits))
                    ->brief);
    }
    g_string_append(text, deadlock->steps->len > MAX_CONTRIBUTORS ? "; …" : "");
    g_string_append(text, deadlock->doubted != NO_ID ? " (unless memory was reused)" : "");
    return json_pack("{ss ss}", "name", text->str, "shown", text->str);
}

/* An address counts as one lock here, so a common outer lock rules a cycle out. */
static GArray *list_ungated(const Deadlocks *deadlocks)
{
    GArray *list = ARRAY_OF(Deadlock);
    for (guint i = 0; i < deadlocks->list->len; i++)
        if (!g_array_index(deadlocks->list, Deadlock, i).is_gated)
            g_array_append_val(list, g_array_index(deadlocks->list, Deadlock, i));
    return list;
}

static char *find_doubt(const CallTree *tree, const Deadlocks *deadlocks, const GArray *ungated)
{
    if (deadlocks->unsearched_length || deadlocks->too_deep)
        return g_strdup("the search for lock orders met a limit");
    if (deadlocks->unexplained->len > 0)
        return g_strdup("a thread was still waiting for a lock at the end (see `deadlocks`)");
    if (ungated->len < deadlocks->list->len)
        return g_strdup("a cycle is ruled out only by an outer lock whose address may have been "
                        "reused (see `deadlocks`)");
    if (deadlocks->may_cross_processes)
        return g_strdup("a trace is too old to tell shared memory from private");
    return recorded_find_flaw(tree, GROUP_LOCK);
}

static bool are_all_doubtful(const GArray *deadlocks)
{
    for (guint i = 0; i < deadlocks->len; i++)
        if (g_array_index(deadlocks, Deadlock, i).doubted == NO_ID)
            return false;
    return deadlocks->len > 0;
}

bool check_deadlocks(Shell *shell, bool as_recorded, GError **error)
{
    Context *context = shell_context(shell);
    if (!lock_check_recorded(shell, error))
        return false;
    if (!(recorded_groups(context->tree) & GROUP_LOCK))
        return fail(error, "locks were not recorded: load a trace that watched them");
    g_autoptr(Deadlocks) deadlocks = deadlocks_find(context);
    g_autoptr(GArray) list = list_ungated(deadlocks);
    g_autofree char *doubt = find_doubt(context->tree, deadlocks, list);
    if (doubt && list->len == 0 && !as_recorded)
        return fail(error,
                    "cannot tell whether there were deadlocks: none was found, but %s; give "
                    "--as-recorded to judge only what was recorded",
                    doubt);
    if (are_all_doubtful(list) && !as_recorded)
        return fail(error, "cannot tell whether there were deadlocks: each cycle that was found "
                           "has a lock whose address may have been reused (see `deadlocks`); give "
                           "--as-recorded to treat each address as one lock");
    json_t *contributors = json_array();
    guint orders = 0;
    for (guint i = 0; i < list->len; i++) {
        const Deadlock *deadlock = &g_array_index(list, Deadlock, i);
        orders += deadlock->kind == DEADLOCK_ORDER;
        if (i < MAX_CONTRIBUTORS)
            json_array_append_new(contributors, describe_deadlock(context, deadlock));
    }
    g_autofree char *finding =
        g_strdup_printf("found %u that happened, and %u lock order%s that could cause one%s%s%s",
                        list->len - orders, orders, plural(orders), doubt ? "; " : "", doubt ?: "",
                        list->len ? "; `deadlocks` has the stacks" : "");
    json_t *fields = json_pack("{ss ss si sI ss}", "metric", "deadlocks", "op", "==", "limit", 0,
                               "value", (json_int_t)list->len, "unit", "count");
    check_report(
        shell, &(CheckReport){"deadlocks", finding, list->len == 0, !doubt, fields, contributors});
    return true;
}
