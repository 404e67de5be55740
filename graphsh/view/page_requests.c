#include "graphsh/view/page_requests.h"

#include "graphsh/format/label.h"
#include "graphsh/profile/simplify.h"
#include "graphsh/requests/request_choice.h"
#include "graphsh/requests/request_title.h"
#include "graphsh/view/page_path.h"
#include "graphsh/view/view.h"

#include <math.h>

enum { MAX_OPERATIONS = 100, PLOT_COLUMNS = 120, PLOT_ROWS = 40 };
/* Drawing a request takes a few passes over all invocations, so a large trace has fewer drawn. */
enum { MAX_DRAWN = 24, MIN_DRAWN = 6, DRAWING_BUDGET = 100000000 };

typedef struct {
    ShapeSummary summary;
    GArray *requests; /* RequestId, the slowest first */
} PageOperation;

typedef struct {
    RequestId id;
    uint32_t operation;
    const char *reason;
} DrawnRequest;

typedef struct {
    Context *context;
    const Requests *requests;
    GArray *operations; /* PageOperation: the front door's first, each commonest first */
    uint32_t *of_shape; /* its operation, or NO_ID */
    GArray *drawn;      /* DrawnRequest */
    uint32_t most_drawn;
    uint64_t start_ns, span_ns, quickest_ns, slowest_ns;
} RequestsPage;

static void operation_clear(void *operation)
{
    g_array_unref(((PageOperation *)operation)->requests);
}

static PageOperation *operation_at(const RequestsPage *page, uint32_t index)
{
    return &g_array_index(page->operations, PageOperation, index);
}

static char *operation_key(const RequestsPage *page, RequestId id)
{
    const Request *request = requests_get(page->requests, id);
    return g_strjoin("\n", request_program(page->context->tree, request), request->operation, NULL);
}

static uint32_t *operation_of(const RequestsPage *page, RequestId id)
{
    return &page->of_shape[shapes_of(context_shapes(page->context), id)];
}

static GArray *summarise_front_door_first(Context *context, const GArray *selection)
{
    g_autoptr(GArray) summaries = selection_summarise_operations(context, selection);
    g_autoptr(GArray) front = ARRAY_OF(RequestId);
    FOR_EACH(ShapeSummary, summary, summaries)
        g_array_append_val(front, summary->typical);
    selection_keep_front_door(context, front);
    GArray *sorted = ARRAY_OF(ShapeSummary);
    g_autoptr(GArray) others = ARRAY_OF(ShapeSummary);
    FOR_EACH(ShapeSummary, summary, summaries) {
        const bool is_front = sorted->len < front->len &&
                              g_array_index(front, RequestId, sorted->len) == summary->typical;
        g_array_append_vals(is_front ? sorted : others, summary, 1);
    }
    return g_array_append_vals(sorted, others->data, others->len);
}

static void find_operations(RequestsPage *page, const GArray *slowest_first)
{
    g_autoptr(GArray) summaries = summarise_front_door_first(page->context, slowest_first);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH(ShapeSummary, summary, summaries) {
        g_hash_table_insert(numbers, operation_key(page, summary->typical),
                            GUINT_TO_POINTER(page->operations->len));
        g_array_append_vals(page->operations, &(PageOperation){*summary, ARRAY_OF(RequestId)}, 1);
    }
    FOR_EACH(RequestId, id, slowest_first) {
        uint32_t *operation = operation_of(page, *id);
        if (*operation == NO_ID) {
            g_autofree char *key = operation_key(page, *id);
            *operation = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        }
        g_array_append_val(operation_at(page, *operation)->requests, *id);
    }
}

static void choose(const RequestsPage *page, RequestId id, const char *reason)
{
    if (id == NO_ID || page->drawn->len == page->most_drawn)
        return;
    FOR_EACH(DrawnRequest, drawn, page->drawn)
        if (drawn->id == id)
            return;
    const PageOperation *operation = operation_at(page, *operation_of(page, id));
    if (operation->requests->len == 1)
        reason = "only one";
    else if (id == g_array_index(operation->requests, RequestId, 0))
        reason = "slowest";
    g_array_append_vals(page->drawn, &(DrawnRequest){id, *operation_of(page, id), reason}, 1);
}

/* Operations take turns. Each gives a typical request and its slowest, and then more of its tail.
 */
static void choose_from_operations(const RequestsPage *page)
{
    static const struct {
        uint32_t rank, percent_slower;
        const char *reason;
    } TAIL[] = {{0, 1, "p99"}, {0, 10, "p90"}, {1, 0, "2nd slowest"}, {2, 0, "3rd slowest"}};
    const uint32_t count = MIN(page->operations->len, MAX_DRAWN);
    for (uint32_t i = 0; i < count; i++) {
        choose(page, operation_at(page, i)->summary.typical, "typical");
        choose(page, g_array_index(operation_at(page, i)->requests, RequestId, 0), "slowest");
    }
    for (size_t turn = 0; turn < G_N_ELEMENTS(TAIL); turn++) {
        for (uint32_t i = 0; i < count; i++) {
            const GArray *requests = operation_at(page, i)->requests;
            const uint64_t rank =
                TAIL[turn].rank + (uint64_t)requests->len * TAIL[turn].percent_slower / 100;
            if (rank < requests->len / 2)
                choose(page, g_array_index(requests, RequestId, rank), TAIL[turn].reason);
        }
    }
}

static void choose_requests(const RequestsPage *page, const GArray *slowest_first)
{
    g_autoptr(GArray) front = g_array_copy((GArray *)slowest_first);
    selection_keep_front_door(page->context, front);
    choose(page, request_choose_typical(page->context, front), "typical");
    choose(page, request_choose_slowest(page->context, front), "slow");
    choose(page, g_array_index(slowest_first, RequestId, 0), "slowest");
    choose_from_operations(page);
}

static void find_extent(RequestsPage *page, const GArray *slowest_first)
{
    uint64_t last_ns = 0;
    page->start_ns = page->quickest_ns = UINT64_MAX;
    FOR_EACH(RequestId, id, slowest_first) {
        const Request *request = requests_get(page->requests, *id);
        page->start_ns = MIN(page->start_ns, request->start_ns);
        last_ns = MAX(last_ns, request->start_ns);
        page->quickest_ns = MIN(page->quickest_ns, MAX(request_latency_ns(request), 1));
        page->slowest_ns = MAX(page->slowest_ns, request_latency_ns(request));
    }
    page->span_ns = last_ns - page->start_ns + 1;
    page->slowest_ns = MAX(page->slowest_ns + 1, 2 * page->quickest_ns);
}

/* Arrival goes to the right, and the logarithm of latency up. */
static uint32_t cell_of(const RequestsPage *page, RequestId id)
{
    const Request *request = requests_get(page->requests, id);
    const double quickest = (double)page->quickest_ns;
    const double x = (double)(request->start_ns - page->start_ns) / (double)page->span_ns;
    const double y = log(MAX((double)request_latency_ns(request) / quickest, 1)) /
                     log((double)page->slowest_ns / quickest);
    return MIN((uint32_t)(y * PLOT_ROWS), PLOT_ROWS - 1) * PLOT_COLUMNS +
           MIN((uint32_t)(x * PLOT_COLUMNS), PLOT_COLUMNS - 1);
}

/* Pairs of a cell and how many requests of these operations lie in it. */
static json_t *list_cells(const RequestsPage *page, uint32_t first, uint32_t end)
{
    uint32_t counts[PLOT_ROWS * PLOT_COLUMNS] = {0};
    for (uint32_t i = first; i < end; i++)
        FOR_EACH(RequestId, id, operation_at(page, i)->requests)
            counts[cell_of(page, *id)]++;
    json_t *cells = json_array();
    for (size_t cell = 0; cell < G_N_ELEMENTS(counts); cell++)
        if (counts[cell] > 0)
            json_array_append_new(cells,
                                  json_pack("[I, I]", (json_int_t)cell, (json_int_t)counts[cell]));
    return cells;
}

static json_t *name_operation(const RequestsPage *page, RequestId id)
{
    const Request *request = requests_get(page->requests, id);
    const CallTree *tree = page->context->tree;
    const char *program = label_process_of(tree, request->first_read);
    return json_pack("{s:s, s:s?}", "program", program, "name", request->operation);
}

static json_t *list_operations(const RequestsPage *page)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < MIN(page->operations->len, MAX_OPERATIONS); i++) {
        const ShapeSummary *summary = &operation_at(page, i)->summary;
        json_t *json =
            json_pack("{s:I, s:I, s:I, s:I, s:s, s:o}", "count", (json_int_t)summary->count, "p50",
                      (json_int_t)summary->p50_ns, "p99", (json_int_t)summary->p99_ns, "max",
                      (json_int_t)summary->max_ns, "bounds", duration_bounds_words(summary->bounds),
                      "cells", list_cells(page, i, i + 1));
        json_object_update_new(json, name_operation(page, summary->typical));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *draw_sequence(Context *context, RequestId id)
{
    g_autoptr(Graph) graph = graph_new(context->tree);
    g_auto(Journey) journey = requests_journey(context_requests(context), id);
    journey_assign(&journey, graph);
    g_array_unref(simplify_graph(graph, context).hidden_functions);
    g_autofree char *title = request_title(context, id);
    return view_build_request(graph, context, id, title);
}

static json_t *describe_drawn(const RequestsPage *page, const DrawnRequest *drawn)
{
    const Request *request = requests_get(page->requests, drawn->id);
    g_autofree char *caveats = request_caveats(request);
    json_t *json = json_pack(
        "{s:I, s:I, s:s, s:I, s:I, s:s, s:s, s:o}", "id", (json_int_t)drawn->id, "operation",
        (json_int_t)drawn->operation, "reason", drawn->reason, "start",
        (json_int_t)(request->start_ns - page->start_ns), "latency",
        (json_int_t)request_latency_ns(request), "bounds", duration_bounds_words(request->bounds),
        "caveats", caveats, "path", page_path_list(page->context, drawn->id));
    json_object_update_new(json, name_operation(page, drawn->id));
    return json;
}

/* `sequence` is that of request `first`, or NULL. */
static void add_selection(json_t *view, Context *context, GArray *selection, RequestId first,
                          json_t *sequence)
{
    g_autoptr(GArray) operations = ARRAY_OF(PageOperation);
    g_array_set_clear_func(operations, operation_clear);
    g_autofree uint32_t *of_shape = no_ids_new(shapes_count(context_shapes(context)));
    g_autoptr(GArray) drawn = ARRAY_OF(DrawnRequest);
    const uint32_t affordable = DRAWING_BUDGET / tree_summary(context->tree)->invocations;
    RequestsPage page = {context,    context_requests(context),
                         operations, of_shape,
                         drawn,      .most_drawn = CLAMP(affordable, MIN_DRAWN, MAX_DRAWN)};
    selection_sort_slowest_first(context, selection);
    find_operations(&page, selection);
    find_extent(&page, selection);
    choose(&page, first, "explained");
    choose_requests(&page, selection);

    json_t *list = json_array(), *views = json_array();
    FOR_EACH(DrawnRequest, request, drawn) {
        json_array_append_new(list, describe_drawn(&page, request));
        json_array_append_new(views, request->id == first ? json_incref(sequence)
                                                          : draw_sequence(context, request->id));
    }
    json_t *plot = json_pack("{s:i, s:i, s:I, s:I, s:I, s:o}", "columns", PLOT_COLUMNS, "rows",
                             PLOT_ROWS, "span", (json_int_t)page.span_ns, "quickest",
                             (json_int_t)page.quickest_ns, "slowest", (json_int_t)page.slowest_ns,
                             "cells", list_cells(&page, 0, operations->len));
    json_object_set_new(view, "views", views);
    json_object_set_new(view, "requests",
                        json_pack("{s:I, s:I, s:o, s:o, s:o}", "count", (json_int_t)selection->len,
                                  "operation_count", (json_int_t)operations->len, "operations",
                                  list_operations(&page), "plot", plot, "drawn", list));
}

void page_add_requests(json_t *view, Context *context, const Graph *graph)
{
    if (tree_trace_count(context->tree) == 0)
        return;
    g_autoptr(GArray) selection = selection_of_graph(context, graph);
    if (selection->len > 0)
        add_selection(view, context, selection, NO_ID, NULL);
}

void page_add_requests_around(json_t *view, Context *context, RequestId id, json_t *sequence)
{
    g_autoptr(GArray) selection = selection_new(context, NULL);
    add_selection(view, context, selection, id, sequence);
}
