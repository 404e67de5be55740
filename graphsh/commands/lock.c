/* One lock in detail. */
#include "graphsh/commands/lock_report.h"
#include "graphsh/format/label.h"
#include "graphsh/model/names.h"
#include "graphsh/shell/command.h"

typedef struct {
    const LockReport *report;
    const GArray *shares;
    ShareKind kind;
    bool names_processes;
} Breakdown;

static void fill_share(const void *data, size_t row, Cell *cells)
{
    const Breakdown *breakdown = data;
    Context *context = breakdown->report->context;
    const LockShare *share = lock_share_at(breakdown->shares, row);
    GString *text = breakdown->report->text;
    if (breakdown->kind == SHARES_BY_FUNCTION) {
        const TreeFunction *function = tree_function(context->tree, share->id);
        g_string_printf(text, *function->module ? "%s (%s)" : "%s%s", function->brief,
                        function->module);
    } else if (breakdown->kind == SHARES_BY_THREAD) {
        g_autofree char *label = label_thread(tree_thread(context->tree, share->id));
        g_string_assign(text, label);
        if (breakdown->names_processes)
            g_string_append_printf(text, " in pid %u", tree_thread(context->tree, share->id)->pid);
    } else {
        g_autofree char *name = lock_brief_name(context_objects(context), share->id);
        g_string_printf(text, "%s, id %u", name, share->id);
    }
    cells = lock_fill_figures(cells, &share->figures);
    *cells++ = DURATION_CELL(share->figures.max_hold_ns);
    *cells = TEXT_CELL(text->str);
}

static void print_breakdown(const LockReport *report, const LockTotal *total, ShareKind kind,
                            uint32_t limit)
{
    static const char *const headings[] = {"thread", "function", "lock"};
    g_autoptr(GArray) shares = lock_usage_shares(report->usage, total, kind);
    const bool is_shared =
        object_is_in_shared_memory(objects_get(context_objects(report->context), total->lock));
    text_print("\n");
    table_print(&(Table){.columns = {{"acquired", COLUMN_NUMERIC},
                                     {"contended", COLUMN_NUMERIC},
                                     {"wait_ns", COLUMN_NUMERIC},
                                     {"hold_ns", COLUMN_NUMERIC},
                                     {"max_hold_ns", COLUMN_NUMERIC},
                                     {headings[kind], 0}},
                         .rows = MIN(shares->len, limit),
                         .fill = fill_share,
                         .data = &(Breakdown){report, shares, kind, is_shared}});
    if (shares->len > limit)
        text_print_line("and %u more, which --all lists", shares->len - limit);
}

static void print_shared_place(const LockReport *report, const LockTotal *total,
                               const SharedPlace *place)
{
    g_autoptr(GArray) threads = lock_usage_shares(report->usage, total, SHARES_BY_THREAD);
    g_autoptr(GArray) pids = lock_pids(report->context->tree, threads);
    const bool is_anonymous = !*place->path || g_str_equal(place->path, "/dev/zero");
    text_print_line("shared     at offset 0x%" G_GINT64_MODIFIER "x of %s, taken by %u process%s",
                    place->offset, is_anonymous ? "anonymous memory" : place->path, pids->len,
                    pids->len == 1 ? "" : "es");
}

static void print_requests(const LockReport *report, ObjectId lock)
{
    const uint32_t requests = report->sharing.requests[lock];
    if (!objects_may_be_several(context_objects(report->context), lock)) {
        text_print_line("requests   %u", requests);
        return;
    }
    text_print_line("           No recorded call initialised or destroyed it, so its address may "
                    "have been reused.");
    text_print_line("requests   %u at this address%s", requests,
                    requests < 2                               ? ""
                    : bitset_has(report->sharing.shared, lock) ? ", and some shared one lock"
                                                               : ", not known to share one lock");
}

static void print_detail(const LockReport *report, const char *wanted, uint32_t limit)
{
    const LockTotal *total = lock_usage_get(report->usage, 0);
    const LockFigures *figures = &total->figures;
    const Object *object = objects_get(context_objects(report->context), total->lock);
    g_autofree char *name = lock_name(context_objects(report->context), total->lock);
    g_autofree char *wait = label_duration(figures->wait_ns);
    g_autofree char *max_wait = label_duration(figures->max_wait_ns);
    g_autofree char *hold = label_duration(figures->hold_ns);
    g_autofree char *max_hold = label_duration(figures->max_hold_ns);
    if (total->locks > 1) {
        text_print_line("%u locks that match %s", total->locks, wanted);
    } else {
        text_print_line("%s", name);
        text_print_line("id         %u, at 0x%" G_GINT64_MODIFIER "x in pid %u, named by %s",
                        total->lock, object->address,
                        lock_first_thread(report->context, total->lock)->pid,
                        object_naming_name(object->naming));
        if (object_is_in_shared_memory(object))
            print_shared_place(report, total, &object->shared);
        print_requests(report, total->lock);
    }
    text_print_line("acquired   %u, of which %u by the end of a condition wait", figures->acquired,
                    figures->retaken);
    text_print_line("contended  %u", figures->contended);
    text_print_line("failed     %u", figures->failed);
    text_print_line("wait       %s in all, %s at most", wait, max_wait);
    text_print_line("hold       %s in all, %s at most", hold, max_hold);
    print_breakdown(report, total, SHARES_BY_FUNCTION, limit);
    print_breakdown(report, total, SHARES_BY_THREAD, limit);
    if (total->locks > 1)
        print_breakdown(report, total, SHARES_BY_LOCK, limit);
}

/* Leaves in `groups` the lock with that id, or those whose name matches, short or whole. */
static void select_locks(const Objects *objects, const char *wanted, bool as_one, uint32_t *groups)
{
    guint64 number = 0;
    const bool is_id = g_ascii_string_to_unsigned(wanted, 10, 0, UINT64_MAX, &number, NULL);
    g_autoptr(GPatternSpec) glob = g_pattern_spec_new(wanted);
    for (ObjectId id = 0; id < objects_count(objects); id++) {
        g_autofree char *name = is_id ? NULL : lock_name(objects, id);
        g_autofree char *brief = is_id ? NULL : name_shorten(name);
        const bool matches = is_id ? id == number
                                   : g_pattern_spec_match_string(glob, name) ||
                                         g_pattern_spec_match_string(glob, brief);
        groups[id] = !matches ? NO_ID : as_one ? 0 : id;
    }
}

static bool run_lock(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *wanted = arguments->at[0].word;
    g_auto(LockReport) report = {.text = g_string_new(NULL)};
    report.context = shell_context(shell);
    if (!lock_check_recorded(shell, error))
        return false;
    requests_prepare(report.context);
    g_autofree uint32_t *groups = lock_groups_single(context_objects(report.context));
    select_locks(context_objects(report.context), wanted, !text_wants_json(), groups);
    lock_report_fill(&report, arguments->at[1].graph, groups);
    if (text_wants_json())
        lock_report_print_json(&report);
    else if (lock_usage_count(report.usage) > 0)
        print_detail(&report, wanted, arguments->options[0] ? UINT32_MAX : LOCK_REPORT_ROWS);
    else
        text_print_line("No member of %s takes a lock with the id or name %s.",
                        arguments->at[1].word, wanted);
    return true;
}

static const Command commands[] = {
    {.name = "lock",
     .parameters = {REQUIRED(ARG_WORD, "ID|NAME"), GRAPH_OR_G},
     .options = {{"--all", NULL}},
     .run = run_lock,
     .help = "Show one lock, or all that match a glob, by function and by thread",
     .example = "lock \"lock in *\""},
};
COMMAND_TOPIC("Locks", commands)
