#include "graphsh/commands/requests.h"

#include "common/fail.h"
#include "common/order.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/request_notes.h"
#include "graphsh/commands/slowest_search.h"
#include "graphsh/format/words.h"
#include "graphsh/requests/function_requests.h"
#include "graphsh/shell/command.h"

enum { SHAPES, OPERATION, THROUGH, SLOWEST, LIMIT };

static bool keep_through(Shell *shell, const char *text, GArray *selection, GError **error)
{
    g_autoptr(Pattern) pattern = pattern_parse(text, error);
    if (!pattern)
        return false;
    const Graph *all = variables_find(shell_variables(shell), GLOBAL_SCOPE, "GlobalGraph", error);
    g_autoptr(Bitset) matches = all ? pattern_select_or_original(pattern, all, error) : NULL;
    if (!matches)
        return false;
    selection_keep_through(shell_context(shell), selection, matches);
    if (selection->len == 0)
        text_note("no request made a recorded call through '%s'", text);
    return true;
}

static GArray *select_requests(Shell *shell, const char *const *options, GError **error)
{
    Context *context = shell_context(shell);
    const char *misfit = request_notes_find_misfit(context);
    if (misfit)
        text_note("%s", misfit);
    g_autoptr(GArray) selection = selection_new(context, options[OPERATION]);
    if (selection->len == 0 && requests_count(context_requests(context)) > 0) {
        g_autofree char *note = request_notes_unmatched_operation(context, options[OPERATION]);
        text_note("%s", note);
    }
    if (options[THROUGH] && !keep_through(shell, options[THROUGH], selection, error))
        return NULL;
    return g_steal_pointer(&selection);
}

static int compare_slowest_first(const void *left, const void *right)
{
    const ShapeSummary *a = left, *b = right;
    return COMPARE(b->max_ns, a->max_ns);
}

static bool lists_slowest(const Arguments *arguments)
{
    return arguments->options[SLOWEST] && !arguments->options[SHAPES];
}

static bool search_requests(const LongInput *input, const char *const *options, uint32_t limit,
                            GError **error)
{
    enum { MOST = 100000 };
    if (options[LIMIT] && limit > MOST)
        return fail(error, "in a trace this long, --limit can be at most %d", MOST);
    const SlowestQuery query = {.limit = options[LIMIT] ? limit : FIGURES_DEFAULT_ROWS,
                                .operation = options[OPERATION],
                                .through = options[THROUGH]};
    g_autoptr(GArray) found = slowest_search(input, &query, error);
    if (!found)
        return false;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    FOR_EACH(const FoundRequest, request, found)
        g_ptr_array_add(rows, request->row);
    request_tables_print_rows(rows);
    return true;
}

static bool run_requests(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    uint32_t limit = UINT32_MAX;
    if (options[LIMIT] && !figures_read_limit(options[LIMIT], &limit, error))
        return false;
    if (shell_long_input(shell)->traces)
        return search_requests(shell_long_input(shell), options, limit, error);
    g_autoptr(GArray) selection = select_requests(shell, options, error);
    if (!selection)
        return false;
    Context *context = shell_context(shell);
    if (!options[SHAPES]) {
        if (options[SLOWEST])
            selection_sort_slowest_first(context, selection);
        request_tables_print_requests(context, selection, limit);
        if (text_wants_json() || selection->len == 0)
            return true;
        text_print("\n");
    }
    g_autoptr(GArray) summaries = selection_summarise(context, selection);
    if (options[SLOWEST])
        g_array_sort(summaries, compare_slowest_first);
    request_tables_print_shapes(context, summaries, limit);
    return true;
}

bool request_check_id(Shell *shell, RequestId id, GError **error)
{
    uint32_t count = requests_count(context_requests(shell_context(shell)));
    if (count == 0)
        return fail(error, "%s", request_notes_find_misfit(shell_context(shell)));
    return id < count || fail(error, "there is no request %u; the last is %u", id, count - 1);
}

bool request_parse_id(Shell *shell, const char *word, const char *expected, RequestId *id,
                      GError **error)
{
    guint64 number = 0;
    const bool is_number = g_ascii_string_to_unsigned(word, 10, 0, UINT32_MAX, &number, NULL);
    *id = (RequestId)number;
    return is_number ? request_check_id(shell, *id, error)
                     : fail(error, "%s, not '%s'", expected, word);
}

bool request_parse_in_graph(Shell *shell, const char *word, const Graph *graph, const char *name,
                            RequestId *id, GError **error)
{
    if (!request_parse_id(shell, word, "--request must be a request's number", id, error))
        return false;
    return request_ends_in(requests_get(context_requests(shell_context(shell)), *id), graph) ||
           fail(error, "%s does not have the end of request %u; make it with `follow %u`", name,
                *id, *id);
}

void request_note_doubts(Shell *shell, RequestId id)
{
    g_autoptr(GString) doubts = g_string_new(NULL);
    request_notes_append_doubts(requests_get(context_requests(shell_context(shell)), id), doubts);
    if (doubts->len > 0)
        text_note("request %u: %s", id, g_strchomp(doubts->str));
}

static bool run_follow(Shell *shell, const Arguments *arguments, GError **error)
{
    if (!request_check_id(shell, arguments->at[0].count, error))
        return false;
    request_note_doubts(shell, arguments->at[0].count);
    g_auto(Journey) journey =
        requests_journey(context_requests(shell_context(shell)), arguments->at[0].count);
    journey_assign(&journey, arguments->at[1].graph);
    return true;
}

static void note_roots(const CallTree *tree, const Bitset *roots)
{
    uint32_t count = 0, unwatched = 0, entries = 0;
    BITSET_FOR_EACH(id, roots) {
        count++;
        unwatched += !tree_is_boundary(tree, id);
        entries += tree_role_of(tree, id) == ROLE_FUNCTION && !tree_is_probed(tree, id);
    }
    text_note("requestAt: %u request%s", count, plural(count));
    if (unwatched > 0)
        text_note(
            "requestAt: %u only seen on stacks: their times are lower bounds, calls in a row "
            "may count as one, and calls that crossed no boundary are missing; record with --at",
            unwatched);
    if (entries > 0)
        text_note("requestAt: %u seen by a breakpoint, which records no return: their times are "
                  "lower bounds",
                  entries);
}

static bool run_request_at(Shell *shell, const Arguments *arguments, GError **error)
{
    Context *context = shell_context(shell);
    if (!arguments->at[0].pattern) {
        context_set_request_roots(context, NULL);
        return true;
    }
    if (!function_requests_choose(context, arguments->at[0].word, error))
        return false;
    note_roots(context->tree, context_request_roots(context));
    return true;
}

static const Command commands[] = {
    {.name = "requests",
     .options = {[SHAPES] = {"--shapes", NULL},
                 [OPERATION] = {"--operation", "GLOB"},
                 [THROUGH] = {"--through", "PATTERN"},
                 [SLOWEST] = {"--slowest", NULL},
                 [LIMIT] = LIMIT_OPTION},
     .run = run_requests,
     .can_search = lists_slowest,
     .help = "List the requests that servers answered, then their shapes with latencies",
     .example = "requests --slowest --limit 5"},
    {.name = "requestAt",
     .parameters = {OPTIONAL(ARG_PATTERN, "PATTERN", NULL)},
     .run = run_request_at,
     .changes_session = true,
     .help = "Make each invocation of these functions a request; with none, go back to messages",
     .example = "requestAt main; requests"},
    {.name = "follow",
     .parameters = {REQUIRED(ARG_COUNT, "ID"), REQUIRED(ARG_NEW_GRAPH, "D")},
     .run = run_follow,
     .help = "Put in D all that was done for one request, with its messages and hand-offs",
     .example = "follow 0 R; tree R"},
};
COMMAND_TOPIC("Requests", commands)
