#include "graphsh/view/reach_view.h"

#include "graphsh/view/picture.h"

enum { MAX_FUNCTIONS = 40, MAX_LINES = 6 };

typedef struct {
    Picture *picture;
    const StaticGraph *graph;
    const Paths *paths;
    GHashTable *lines; /* by function: a GPtrArray of its boundaries */
    GArray *drawn;     /* ScanFunctionId, a caller before its callees; the index is the box */
    uint8_t *hows;     /* by function: the best ReachHow at or beneath it */
} ReachView;

static GPtrArray *lines_of(const ReachView *view, ScanFunctionId function)
{
    return g_hash_table_lookup(view->lines, GUINT_TO_POINTER(function));
}

static void add_line(GPtrArray *lines, const ReachSite *site, const ScanCall *call)
{
    static const char *const marks[REACH_HOWS] = {"✓", "○", "?"};
    char *line =
        g_strdup_printf("%s %s%s%s", marks[site->how], site->boundary + strspn(site->boundary, ":"),
                        *call->object ? " " : "", call->object);
    if (g_ptr_array_find_with_equal_func(lines, line, g_str_equal, NULL))
        g_free(line);
    else
        g_ptr_array_add(lines, line);
}

/* Returns false if there is no room for its path. */
static bool add_site(ReachView *view, const ReachSite *site)
{
    const Scan *scan = static_graph_scan(view->graph);
    const ScanCall *call = scan_call(scan, site->call);
    g_autoptr(GArray) path = paths_to(view->paths, scan, call->caller);
    guint count = view->drawn->len;
    FOR_EACH(const ScanFunctionId, function, path)
        count += !lines_of(view, *function);
    if (count > MAX_FUNCTIONS)
        return false;
    FOR_EACH(const ScanFunctionId, function, path) {
        if (!lines_of(view, *function)) {
            g_hash_table_insert(view->lines, GUINT_TO_POINTER(*function),
                                g_ptr_array_new_with_free_func(g_free));
            g_array_append_val(view->drawn, *function);
            view->hows[*function] = REACH_HOWS;
        }
        view->hows[*function] = MIN(view->hows[*function], (uint8_t)site->how);
    }
    add_line(lines_of(view, call->caller), site, call);
    return true;
}

static void draw_function(const ReachView *view, ScanFunctionId function)
{
    const char *name = static_graph_name(view->graph, function);
    g_auto(NameParts) parts = label_split(name);
    g_autofree char *scope = parts.scope ? label_shorten(parts.scope) : NULL;
    g_autofree char *method = label_shorten(parts.method);
    GPtrArray *lines = lines_of(view, function);
    g_autoptr(GString) tooltip = g_string_new(name);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(tooltip, "\n%s", (const char *)lines->pdata[i]);
    if (lines->len > MAX_LINES) {
        char *rest = g_strdup_printf("+%u more", lines->len - MAX_LINES + 1);
        g_ptr_array_set_size(lines, MAX_LINES - 1);
        g_ptr_array_add(lines, rest);
    }
    picture_add_box(
        view->picture,
        &(PictureBox){scope, method, NULL, tooltip->str, lines, NO_ID,
                      .more = json_pack("{s:b}", "faint", view->hows[function] == REACH_INDIRECT)});
}

static void draw_arrival(const ReachView *view, BoxId box)
{
    const Scan *scan = static_graph_scan(view->graph);
    const ScanFunctionId *drawn = (const ScanFunctionId *)view->drawn->data;
    const Arrival arrival = view->paths->arrivals[drawn[box]];
    if (arrival.call == NO_ID)
        return;
    const ScanCall *call = scan_call(scan, arrival.call);
    BoxId from = 0;
    while (drawn[from] != call->caller)
        from++;
    const bool starts =
        scan_call_role(scan, call) == ROLE_THREAD_CREATE && call->passed == drawn[box];
    const char *words = reach_way_words(arrival.step);
    picture_append(view->picture, "arrows",
                   json_pack("{s:i, s:i, s:s, s:[s*]}", "from", (int)from, "to", (int)box, "style",
                             starts  ? "dashed"
                             : words ? "open-dashed"
                                     : "solid",
                             "lines", words));
}

json_t *reach_view_build(const StaticGraph *graph, const Reach *reach, const char *title)
{
    g_autoptr(GHashTable) lines =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) drawn = ARRAY_OF(ScanFunctionId);
    g_autofree uint8_t *hows = g_malloc(static_graph_scan(graph)->functions->len + 1);
    ReachView view = {picture_new(NULL, "network", title), graph, reach->paths, lines, drawn, hows};
    uint32_t left_out = 0, counts[REACH_HOWS] = {0};
    FOR_EACH(const ReachSite, site, reach->sites) {
        const bool fits = left_out == 0 && add_site(&view, site);
        counts[site->how] += fits;
        left_out += !fits;
    }
    FOR_EACH(const ScanFunctionId, function, drawn)
        draw_function(&view, *function);
    for (BoxId box = 0; box < drawn->len; box++)
        draw_arrival(&view, box);
    picture_set_meaning(view.picture, "solid", "calls");
    picture_set_meaning(view.picture, "dashed", "starts a thread");
    picture_set_meaning(view.picture, "open-dashed", "may call through a pointer");
    if (counts[REACH_SEEN])
        picture_add_key(view.picture, "✓", "seen in the trace");
    if (counts[REACH_DIRECT])
        picture_add_key(view.picture, "○", "reachable by direct calls, and not seen");
    if (counts[REACH_INDIRECT])
        picture_add_key(view.picture, "?", "reachable only through a pointer");
    picture_append(view.picture, "notes",
                   json_sprintf("One path to each function is drawn. Unresolved calls: %u.",
                                reach->paths->unresolved));
    if (left_out)
        picture_tell_left_out(view.picture,
                              json_sprintf("%u of %u boundary calls are left out: those with the "
                                           "least certain and longest paths.",
                                           left_out, reach->sites->len));
    return picture_finish(view.picture);
}
