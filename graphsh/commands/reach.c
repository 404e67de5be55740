/* What a scan holds, and what its functions can lead to. */
#include "common/fail.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/render.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"
#include "graphsh/view/reach_view.h"

#include <inttypes.h>

enum { LOCKS, MEMORY, LIMIT, PICTURE };
enum { MAX_MISSED_NAMED = 10 };

typedef struct {
    const StaticGraph *graph;
    const Reach *reach;
    GPtrArray *rows; /* ReachSite */
    GPtrArray *texts;
} ReachReport;

static json_t *describe_site(const ReachReport *report, const ReachSite *site)
{
    const Scan *scan = static_graph_scan(report->graph);
    const ScanCall *call = scan_call(scan, site->call);
    g_autofree char *place = static_graph_place(report->graph, call->caller, call->address);
    g_autoptr(GArray) path = paths_to(report->reach->paths, scan, call->caller);
    json_t *names = json_array();
    FOR_EACH(const ScanFunctionId, function, path)
        json_array_append_new(names, json_string(static_graph_name(report->graph, *function)));
    return json_pack(
        "{s:s, s:s, s:s, s:s, s:s, s:s?, s:s?, s:o}", "boundary", site->boundary, "function",
        static_graph_name(report->graph, call->caller), "how", reach_how_word(site->how), "module",
        scan_module(scan, scan_function(scan, call->caller)->module)->name, "place", place,
        "object", text_or_null(call->object), "through", reach_way_words(site->way), "path", names);
}

static void print_json(const ReachReport *report)
{
    json_t *sites = json_array();
    for (guint i = 0; i < report->rows->len; i++)
        json_array_append_new(sites, describe_site(report, report->rows->pdata[i]));
    table_print_json(text_format() == FORMAT_CSV
                         ? sites
                         : json_pack("{s:o, s:I}", "sites", sites, "unresolved",
                                     (json_int_t)report->reach->paths->unresolved));
}

static void fill_site(const void *data, size_t row, Cell *cells)
{
    const ReachReport *report = data;
    const ReachSite *site = report->rows->pdata[row];
    const ScanCall *call = scan_call(static_graph_scan(report->graph), site->call);
    cells[0] = TEXT_CELL(reach_how_word(site->how));
    cells[1] = TEXT_CELL(site->boundary);
    cells[2] = text_cell_or_null(call->object);
    cells[3] = TEXT_CELL(
        table_keep(report->texts, static_graph_place(report->graph, call->caller, call->address)));
}

/* A path is told once, after the last of a function's sites. */
static const char *tell_path(const void *data, size_t row)
{
    const ReachReport *report = data;
    const Scan *scan = static_graph_scan(report->graph);
    const ReachSite *site = report->rows->pdata[row];
    const ReachSite *next = row + 1 < report->rows->len ? report->rows->pdata[row + 1] : NULL;
    const ScanFunctionId caller = scan_call(scan, site->call)->caller;
    if (site->how == REACH_SEEN || (next && !site->is_by_pointer && !next->is_by_pointer &&
                                    scan_call(scan, next->call)->caller == caller))
        return NULL;
    g_autoptr(GArray) path = paths_to(report->reach->paths, scan, caller);
    if (path->len == 1 && !site->is_by_pointer)
        return NULL;
    GString *text = g_string_new("        by ");
    FOR_EACH(const ScanFunctionId, function, path) {
        const Arrival arrival = report->reach->paths->arrivals[*function];
        if (arrival.call != NO_ID)
            g_string_append(text, " > ");
        if (arrival.call != NO_ID && arrival.step != WAY_DIRECT)
            g_string_append_printf(text, "(%s) ", reach_way_words(arrival.step));
        else if (arrival.call != NO_ID && scan_call(scan, arrival.call)->passed == *function)
            g_string_append(text, "(new thread) ");
        g_string_append(text, static_graph_name(report->graph, *function));
    }
    if (site->is_by_pointer)
        g_string_append_printf(text, " > (%s)", reach_way_words(WAY_ANY_POINTER));
    return table_keep(report->texts, g_string_free(text, false));
}

static void print_text(const ReachReport *report, const uint64_t counts[REACH_HOWS])
{
    const uint32_t unresolved = report->reach->paths->unresolved;
    if (report->rows->len > 0)
        table_print(&(Table){{{"how", 0}, {"boundary", 0}, {"object", 0}, {"called at", 0}},
                             report->rows->len,
                             fill_site,
                             report,
                             tell_path});
    text_print_line("%" PRIu64 " seen, %" PRIu64 " direct and not seen, %" PRIu64
                    " only through a pointer; %u unresolved call%s",
                    counts[REACH_SEEN], counts[REACH_DIRECT], counts[REACH_INDIRECT], unresolved,
                    plural(unresolved));
}

static void keep_wanted(Reach *reach, const char *const *options)
{
    guint kept = 0;
    FOR_EACH(const ReachSite, site, reach->sites)
        if (options[LOCKS] ? role_takes_lock(site->role)
                           : options[MEMORY] || site->groups != GROUP_MEMORY)
            g_array_index(reach->sites, ReachSite, kept++) = *site;
    g_array_set_size(reach->sites, kept);
}

static void note_unwatched(const CallTree *tree, const Reach *reach)
{
    const uint32_t watched = tree_trace_count(tree) ? recorded_groups(tree) : UINT32_MAX;
    uint32_t unwatched = 0;
    FOR_EACH(const ReachSite, site, reach->sites)
        unwatched |= site->groups & watched ? 0 : site->groups;
    for (unsigned bit = 0; GROUP_NAMES[bit]; bit++)
        if (unwatched >> bit & 1)
            text_note("The group %s was not watched, so its calls cannot have been seen.",
                      GROUP_NAMES[bit]);
}

static bool run_reach(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    const char *pattern = arguments->at[0].word;
    uint32_t limit;
    if (!figures_read_limit(options[LIMIT], &limit, error))
        return false;
    const StaticGraph *graph = static_graph_of(shell_context(shell), error);
    g_autoptr(GArray) roots = graph ? static_graph_match(graph, pattern, error) : NULL;
    if (!roots)
        return false;
    g_autoptr(Reach) reach = reach_find(graph, roots, true);
    keep_wanted(reach, options);
    if (options[PICTURE]) {
        g_autofree char *title = g_strconcat("What ", pattern, " can reach", NULL);
        json_auto_t *view = reach_view_build(graph, reach, title);
        if (!render_view(view, options[PICTURE], error))
            return false;
    }
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    uint64_t counts[REACH_HOWS] = {0};
    FOR_EACH(ReachSite, site, reach->sites)
        if (counts[site->how]++ < limit)
            g_ptr_array_add(rows, site);
    note_unwatched(shell_tree(shell), reach);
    if (rows->len < reach->sites->len)
        text_note("The first %u of each kind are listed; --limit 0 lists all.", limit);
    const ReachReport report = {graph, reach, rows, texts};
    if (text_wants_json())
        print_json(&report);
    else
        print_text(&report, counts);
    return true;
}

static bool run_scanned(Shell *shell, G_GNUC_UNUSED const Arguments *arguments, GError **error)
{
    const StaticGraph *graph = static_graph_of(shell_context(shell), error);
    if (!graph)
        return false;
    const Scan *scan = static_graph_scan(graph);
    uint64_t kinds[SCAN_CALL_KINDS] = {0}, fits[EDGE_FITS] = {0}, taken = 0;
    FOR_EACH(const ScanCall, call, scan->calls)
        kinds[call->kind]++;
    FOR_EACH(const ScanFunction, function, scan->functions)
        taken += (function->flags & SCAN_ADDRESS_TAKEN) != 0;
    FOR_EACH(const SeenEdge, edge, static_graph_seen(graph)->edges)
        if (fits[edge->fit]++ < MAX_MISSED_NAMED && edge->fit == EDGE_MISSED)
            text_note("The scan lacks the call of %s by %s, at 0x%" PRIx64 ".", edge->callee_name,
                      edge->caller_name, edge->address);
    const Field fields[] = {
        {"program", TEXT_CELL(scan_module(scan, 0)->path)},
        {"functions", INTEGER_CELL(scan->functions->len)},
        {"address_taken", INTEGER_CELL(taken)},
        {"direct_calls", INTEGER_CELL(kinds[SCAN_CALL_DIRECT] + kinds[SCAN_CALL_CHOSEN])},
        {"virtual_calls", INTEGER_CELL(kinds[SCAN_CALL_VIRTUAL])},
        {"pointer_calls", INTEGER_CELL(kinds[SCAN_CALL_POINTER])},
        {"unknown_jumps", INTEGER_CELL(kinds[SCAN_CALL_UNKNOWN])},
        {"seen_in_scan", INTEGER_CELL(fits[EDGE_IN_SCAN])},
        {"seen_at_unresolved", INTEGER_CELL(fits[EDGE_AT_UNRESOLVED])},
        {"seen_and_missed", INTEGER_CELL(fits[EDGE_MISSED])},
    };
    table_print_record(fields, G_N_ELEMENTS(fields));
    return true;
}

static const Command commands[] = {
    {.name = "reach",
     .parameters = {REQUIRED(ARG_WORD, "PATTERN")},
     .options = {[LOCKS] = {"--locks", NULL},
                 [MEMORY] = {"--memory", NULL},
                 [LIMIT] = LIMIT_OPTION,
                 [PICTURE] = {"--picture", "FILE"}},
     .run = run_reach,
     .help = "List the boundary calls that functions can lead to, and which of them were seen",
     .example = "reach main --locks --picture reach.svg"},
    {.name = "scanned",
     .run = run_scanned,
     .help = "Count a scan's functions and calls, and how many of the traces' calls it has",
     .example = "scanned"},
};
COMMAND_TOPIC("Static analysis", commands)
