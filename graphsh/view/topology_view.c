/* The topology view: a box for each abstract node, and an arrow for each pair that talks. */
#include "graphsh/view/topology_view.h"

#include "common/order.h"
#include "graphsh/format/amounts.h"
#include "graphsh/topology/formula_text.h"
#include "graphsh/topology/topology.h"
#include "graphsh/view/view.h"

#include <inttypes.h>
#include <math.h>

/* Beyond these, labelled arrows between frames take dot minutes, and nobody can follow them. */
enum { MAX_NODES = 60, MAX_ARROWS = 120 };

typedef struct {
    Picture *picture;
    const Map *map;
    const Growth *growth;  /* or NULL */
    const uint64_t *at;    /* or NULL */
    BoxId *boxes;          /* by node; NO_ID if it is not drawn */
    uint32_t thread_count; /* of the tree, if its boxes are to list their threads */
} MapView;

/* The drawn nodes of one process or host. */
typedef struct {
    uint32_t boxes;
    int group, frame; /* -1 until it has one */
} Cluster;

static uint64_t value_of(const MapView *view, PartId id, Figure figure)
{
    return map_part(view->map, view->map->figures[figure].part, id)->figures[figure];
}

static uint64_t amount_of(const MapView *view, PartId id, Figure figure)
{
    return value_of(view, id, figure) == FIGURE_UNKNOWN ? 0 : value_of(view, id, figure);
}

static char *spell(const MapView *view, PartId id, Figure figure)
{
    const char *unit = view->map->figures[figure].unit;
    if (!view->growth)
        return formula_text_amount(amount_of_steps((double)value_of(view, id, figure),
                                                   view->map->figures[figure].exponent),
                                   unit);
    const Formula *formula = growth_formula(view->growth, id, figure);
    const char *shown_unit = figure == FIGURE_BYTES ? NULL : unit;
    if (!formula_holds(formula)) {
        g_autofree char *interval = formula_text_interval(formula, shown_unit);
        return g_strconcat("[", interval, "]", NULL);
    }
    g_autofree char *expression =
        formula_text_expression(formula, view->growth->parameter, shown_unit);
    g_autofree char *error = formula_text_verdict(formula);
    g_autofree char *text = formula->kind == FIT_EXACT
                                ? g_strdup(expression)
                                : g_strconcat("~", expression, " ", error, NULL);
    g_autofree char *there = view->at ? formula_text_at(formula, *view->at, shown_unit) : NULL;
    const bool varies = formula_at(formula, 1) != formula_at(formula, 2) ||
                        formula_at(formula, 2) != formula_at(formula, 3);
    return there && varies ? g_strconcat(text, " → ", there, NULL) : g_steal_pointer(&text);
}

/* "12 messages", "cpu 3.10 ms" or "messages: 2*n"; nothing for a figure that is 0. */
static void add_line(const MapView *view, GPtrArray *lines, PartId id, Figure figure)
{
    if (amount_of(view, id, figure) == 0)
        return;
    const char *title = view->map->figures[figure].title;
    g_autofree char *text = spell(view, id, figure);
    const bool is_short = map_is_lower_bound(view->map, id, figure);
    const bool is_one = value_of(view, id, figure) == 1 && g_str_has_suffix(title, "s");
    if (view->growth)
        g_ptr_array_add(lines, g_strconcat(title, is_short ? ", at least: " : ": ", text, NULL));
    else if (figure == FIGURE_BYTES)
        g_ptr_array_add(lines, g_steal_pointer(&text));
    else if (figure >= FIGURE_CPU && figure <= FIGURE_WEIGHT)
        g_ptr_array_add(lines, g_strconcat(title, " ", text, is_short ? " or more" : "", NULL));
    else
        g_ptr_array_add(lines,
                        g_strdup_printf("%s %.*s", text, (int)strlen(title) - is_one, title));
}

static char *tooltip_of(const MapView *view, PartKind kind, PartId id, const char *heading)
{
    GString *text = g_string_new(heading);
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++) {
        const FigureInfo *info = &view->map->figures[figure];
        if (info->part != kind || value_of(view, id, figure) == FIGURE_UNKNOWN)
            continue;
        g_autofree char *value =
            view->growth             ? formula_text_whole(growth_formula(view->growth, id, figure),
                                                          view->growth->parameter, info->unit)
            : figure == FIGURE_BYTES ? g_strdup_printf("%" PRIu64, value_of(view, id, figure))
                                     : spell(view, id, figure);
        g_string_append_printf(text, "\n%s: %s", info->title, value);
    }
    return g_string_free(text, false);
}

static int compare_loads(const void *left, const void *right, void *loads)
{
    const uint64_t a = ((const uint64_t *)loads)[*(const PartId *)left];
    const uint64_t b = ((const uint64_t *)loads)[*(const PartId *)right];
    return COMPARE(b, a);
}

/* The `limit` of `count` with the greatest loads. A load of 0 is never chosen. */
static Bitset *choose_heaviest(uint64_t *loads, uint32_t count, uint32_t limit)
{
    g_autoptr(GArray) order = ARRAY_OF(PartId);
    for (PartId id = 0; id < count; id++)
        if (loads[id] > 0)
            g_array_append_val(order, id);
    g_array_sort_with_data(order, compare_loads, loads);
    Bitset *chosen = bitset_new(count);
    for (guint i = 0; i < MIN(order->len, limit); i++)
        bitset_add(chosen, g_array_index(order, PartId, i));
    return chosen;
}

static uint64_t traffic_of(const MapView *view, PartId edge)
{
    return amount_of(view, edge, FIGURE_MESSAGES) + amount_of(view, edge, FIGURE_WAKEUPS);
}

static Bitset *choose_nodes(const MapView *view)
{
    const Map *map = view->map;
    const uint32_t count = map->parts[PART_NODE]->len;
    g_autofree uint64_t *loads = g_new(uint64_t, count);
    for (PartId id = 0; id < count; id++)
        loads[id] = 1 + amount_of(view, id, FIGURE_INSTANCES);
    for (PartId id = 0; id < map->parts[PART_EDGE]->len; id++) {
        loads[map_part(map, PART_EDGE, id)->from] += traffic_of(view, id);
        loads[map_part(map, PART_EDGE, id)->to] += traffic_of(view, id);
    }
    if (count > MAX_NODES)
        picture_tell_left_out(
            view->picture, json_sprintf("The %d busiest of %u nodes are drawn.", MAX_NODES, count));
    return choose_heaviest(loads, count, MAX_NODES);
}

static Cluster *cluster_of(GHashTable *clusters, const char *name)
{
    Cluster *cluster = g_hash_table_lookup(clusters, name);
    if (!cluster) {
        cluster = g_new(Cluster, 1);
        *cluster = (Cluster){0, -1, -1};
        g_hash_table_insert(clusters, (void *)name, cluster);
    }
    return cluster;
}

typedef struct {
    GHashTable *processes, *hosts; /* Cluster by name */
    int frames, groups;
} Clusters;

static void open_frame(const MapView *view, Clusters *clusters, Cluster *cluster, const char *label,
                       int outer)
{
    if (cluster->frame >= 0)
        return;
    cluster->frame = clusters->frames++;
    picture_append(view->picture, "frames",
                   json_pack("{s:s, s:i}", "label", label, "within", outer));
}

/* A process of one node needs no frame, nor does the only host. */
static void place(const MapView *view, Clusters *clusters, const MapPart *node, json_t *box)
{
    int frame = -1;
    if (*node->host && g_hash_table_size(clusters->hosts) > 1) {
        g_autofree char *label = g_strconcat("host ", node->host, NULL);
        Cluster *host = cluster_of(clusters->hosts, node->host);
        open_frame(view, clusters, host, label, -1);
        frame = host->frame;
    }
    if (node->process) {
        Cluster *process = cluster_of(clusters->processes, node->process);
        if (process->boxes > 1 || !g_str_equal(node->process, node->name)) {
            g_autofree char *label = g_strconcat("process ", node->process, NULL);
            open_frame(view, clusters, process, label, frame);
            frame = process->frame;
        }
        if (process->group < 0) {
            process->group = clusters->groups++;
            picture_append(view->picture, "groups", json_string(""));
        }
        json_object_set_new(box, "group", json_integer(process->group));
    }
    json_object_set_new(box, "frame", json_integer(frame));
}

/* "server: unseen end of pipe" is no part of the server, and must not look like one. */
static char *label_of_peer(const MapPart *node, GPtrArray *lines)
{
    const char *colon = g_strrstr(node->name, ": ");
    if (!colon)
        return label_shorten(node->name);
    g_autofree char *user = g_strndup(node->name, (size_t)(colon - node->name));
    g_autofree char *brief = label_shorten(user);
    g_ptr_array_add(lines, g_strconcat("used by ", brief, NULL));
    return label_shorten(colon + strlen(": "));
}

/* Its frame says which process it is in. Where it was made goes on lines of its own. */
static char *label_of(const MapPart *node, GPtrArray *lines)
{
    if (node->is_untraced)
        return label_of_peer(node, lines);
    g_autofree char *prefix = g_strconcat(node->process ? node->process : "", ": ", NULL);
    g_auto(GStrv) pieces = g_strsplit(
        node->name + (g_str_has_prefix(node->name, prefix) ? strlen(prefix) : 0), " from ", -1);
    for (size_t i = 1; pieces[0] && pieces[i]; i++) {
        g_autofree char *place = label_shorten(pieces[i]);
        g_ptr_array_add(lines, g_strconcat("from ", place, NULL));
    }
    return label_shorten(pieces[0] ? pieces[0] : "");
}

/* Every write to an eventfd has 8 bytes. */
static void add_edge_lines(const MapView *view, GPtrArray *lines, PartId id)
{
    const MapPart *edge = map_part(view->map, PART_EDGE, id);
    const guint first = lines->len;
    add_line(view, lines, id, FIGURE_MESSAGES);
    if (lines->len > first) {
        g_autofree char *channels = map_list_channels(edge);
        g_autofree char *count = g_ptr_array_steal_index(lines, first);
        const char *noun = strstr(count, "message");
        g_ptr_array_add(lines,
                        g_strdup_printf("%.*s%s %s", (int)(noun - count), count, channels, noun));
        if (edge->by_reads > 0)
            g_ptr_array_add(lines, g_strdup("counted by reads"));
    }
    if (edge->channels != 1U << CHANNEL_EVENTFD)
        add_line(view, lines, id, FIGURE_BYTES);
    add_line(view, lines, id, FIGURE_WAKEUPS);
}

/* One thread's messages to itself go in its box, where a loop would get in other arrows' way. */
static bool is_self_message(const MapView *view, PartId edge)
{
    const MapPart *part = map_part(view->map, PART_EDGE, edge);
    return part->from == part->to && value_of(view, part->from, FIGURE_INSTANCES) == 1;
}

static void add_self_messages(const MapView *view, GPtrArray *lines, PartId node)
{
    const PartId edge = map_find(view->map, PART_EDGE, node, node);
    if (edge == NO_ID || !is_self_message(view, edge))
        return;
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(g_free);
    add_edge_lines(view, own, edge);
    g_ptr_array_add(own, NULL);
    g_autofree char *text = g_strjoinv(", ", (char **)own->pdata);
    g_ptr_array_add(lines, g_strconcat("to itself: ", text, NULL));
}

static json_t *list_threads(const MapView *view, PartId node)
{
    json_t *threads = json_array();
    for (TreeThreadId id = 0; id < view->thread_count; id++)
        if (view->map->node_of_thread[id] == node)
            json_array_append_new(threads, json_integer(id));
    return threads;
}

static void draw_node(const MapView *view, Clusters *clusters, PartId id)
{
    const MapPart *node = map_part(view->map, PART_NODE, id);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *label = label_of(node, lines);
    g_autofree char *instances = spell(view, id, FIGURE_INSTANCES);
    g_autofree char *alive =
        amount_of(view, id, FIGURE_ALIVE) ? spell(view, id, FIGURE_ALIVE) : NULL;
    for (Figure figure = g_strcmp0(alive, instances) ? FIGURE_ALIVE : FIGURE_CONNECTIONS;
         figure <= FIGURE_WEIGHT; figure++)
        if (figure != FIGURE_CONNECTIONS || amount_of(view, id, figure) > 1)
            add_line(view, lines, id, figure);
    add_self_messages(view, lines, id);
    json_t *more = json_pack("{s:b}", "faint", node->is_untraced || node->is_outside);
    if (!g_str_equal(instances, "1") && !node->is_untraced)
        json_object_set_new(more, "times", json_string(instances));
    if (view->thread_count > 0)
        json_object_set_new(more, "thread_ids", list_threads(view, id));
    place(view, clusters, node, more);
    g_autofree char *tooltip = tooltip_of(view, PART_NODE, id, node->name);
    const char *heading =
        node->is_outside    ? "not in this graph"
        : node->is_unpaired ? "unpaired"
        : node->is_untraced && !strstr(label, "untraced") && !strstr(label, "unseen") ? "untraced"
                                                                                      : NULL;
    view->boxes[id] = picture_add_box(
        view->picture, &(PictureBox){heading, label, NULL, tooltip, lines, NO_ID, .more = more});
}

static void draw_nodes(const MapView *view)
{
    g_autoptr(Bitset) chosen = choose_nodes(view);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Clusters clusters = {processes, hosts, 0, 0};
    BITSET_FOR_EACH(id, chosen) {
        const MapPart *node = map_part(view->map, PART_NODE, id);
        if (node->process)
            cluster_of(processes, node->process)->boxes++;
        if (*node->host)
            cluster_of(hosts, node->host)->boxes++;
    }
    for (PartId id = 0; id < chosen->size; id++)
        view->boxes[id] = NO_ID;
    /* The layout puts earlier boxes higher. */
    for (int clients = 1; clients >= 0; clients--)
        BITSET_FOR_EACH(id, chosen)
            if (map_part(view->map, PART_NODE, id)->is_client == clients)
                draw_node(view, &clusters, id);
}

static void draw_arrow(const MapView *view, PartKind kind, PartId id, double weight)
{
    const MapPart *part = map_part(view->map, kind, id);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    if (kind == PART_EDGE)
        add_edge_lines(view, lines, id);
    else if (value_of(view, id, FIGURE_CREATED) != value_of(view, part->to, FIGURE_INSTANCES))
        add_line(view, lines, id, FIGURE_CREATED);
    json_t *texts = json_array();
    for (guint i = 0; i < lines->len; i++)
        json_array_append_new(texts, json_string(lines->pdata[i]));
    g_autofree char *ends = g_strconcat(map_part(view->map, PART_NODE, part->from)->name, " → ",
                                        map_part(view->map, PART_NODE, part->to)->name, NULL);
    g_autofree char *tooltip = tooltip_of(view, kind, id, ends);
    const char *style = kind == PART_CREATION                       ? "dashed"
                        : part->inferred > traffic_of(view, id) / 2 ? "open-dashed"
                                                                    : "solid";
    picture_append(view->picture, "arrows",
                   json_pack("{s:i, s:i, s:s, s:s, s:o, s:f}", "from", (int)view->boxes[part->from],
                             "to", (int)view->boxes[part->to], "style", style, "tooltip", tooltip,
                             "lines", texts, "weight", weight));
}

static uint64_t bytes_of(const MapView *view, PartKind kind, PartId id)
{
    return kind == PART_EDGE ? amount_of(view, id, FIGURE_BYTES) : 0;
}

/* Returns how many it left out. */
static uint32_t draw_arrows(const MapView *view, PartKind kind)
{
    const uint32_t count = view->map->parts[kind]->len;
    g_autofree uint64_t *loads = g_new0(uint64_t, count);
    uint64_t most = 1, most_bytes = 1;
    uint32_t in_boxes = 0;
    for (PartId id = 0; id < count; id++) {
        const MapPart *part = map_part(view->map, kind, id);
        if (view->boxes[part->from] == NO_ID || view->boxes[part->to] == NO_ID)
            continue;
        if (kind == PART_EDGE && is_self_message(view, id))
            in_boxes++;
        else
            loads[id] = kind == PART_EDGE ? MAX(1, traffic_of(view, id)) : 1;
        most = MAX(most, loads[id]);
        most_bytes = MAX(most_bytes, bytes_of(view, kind, id));
    }
    g_autoptr(Bitset) chosen = choose_heaviest(loads, count, MAX_ARROWS);
    BITSET_FOR_EACH(id, chosen)
        draw_arrow(view, kind, id,
                   sqrt(fmax((double)(loads[id] - 1) / (double)most,
                             (double)bytes_of(view, kind, id) / (double)most_bytes)));
    return count - in_boxes - bitset_count(chosen);
}

static void draw(MapView view)
{
    g_autofree BoxId *boxes = g_new(BoxId, view.map->parts[PART_NODE]->len);
    view.boxes = boxes;
    for (guint i = 0; i < view.map->notes->len; i++)
        picture_append(view.picture, "notes", json_string(view.map->notes->pdata[i]));
    picture_set_meaning(view.picture, "solid",
                        "messages and wake-ups: a wider arrow has more of them, or more bytes");
    picture_set_meaning(view.picture, "open-dashed",
                        "messages and wake-ups whose other end is mostly inferred");
    picture_set_meaning(view.picture, "dashed", "created");
    picture_set_meaning(view.picture, "times", "N threads or processes, whose times are summed");
    draw_nodes(&view);
    const uint32_t left_out = draw_arrows(&view, PART_CREATION);
    picture_explain_missing_arrows(view.picture, left_out + draw_arrows(&view, PART_EDGE));
}

void view_draw_topology(Picture *picture, const Graph *graph, Context *context,
                        const Weights *weights)
{
    g_autoptr(Map) map = topology_measure(context, graph, NODES_DEFAULT_DEPTH, weights);
    draw((MapView){picture, map, .thread_count = tree_summary(graph->tree)->threads});
}

json_t *topology_view_build(const Map *map, const char *title)
{
    Picture *picture = picture_new(NULL, "network", title);
    draw((MapView){picture, .map = map});
    return picture_finish(picture);
}

json_t *topology_view_build_growth(const Growth *growth, const uint64_t *at, const char *title)
{
    Picture *picture = picture_new(NULL, "network", title);
    g_autofree char *basis = growth_describe_basis(growth);
    picture_append(picture, "notes", json_string(basis));
    picture_append(
        picture, "notes",
        json_string(
            "~ is approximate, with its worst error. [a..b] was observed, and has no formula."));
    if (at)
        picture_append(picture, "notes",
                       json_sprintf("→ is extrapolated to %s=%" PRIu64 ", not measured.",
                                    growth->parameter, *at));
    draw((MapView){picture, growth->map, growth, .at = at});
    return picture_finish(picture);
}
