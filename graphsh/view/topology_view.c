/* The topology view: a box for each abstract node, and an arrow for each pair that talks. */
#include "graphsh/view/topology_view.h"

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
    const Growth *growth; /* or NULL */
    const uint64_t *at;   /* or NULL */
    BoxId *boxes;         /* by node; NO_ID if it is not drawn */
} Sketch;

/* Of the nodes that are drawn. */
typedef struct {
    uint32_t boxes;
    int group, frame; /* -1 until it has one */
} Family;

static uint64_t value_of(const Sketch *sketch, PartId id, Figure figure)
{
    return map_part(sketch->map, sketch->map->figures[figure].part, id)->figures[figure];
}

static uint64_t amount_of(const Sketch *sketch, PartId id, Figure figure)
{
    return value_of(sketch, id, figure) == FIGURE_UNKNOWN ? 0 : value_of(sketch, id, figure);
}

static char *spell(const Sketch *sketch, PartId id, Figure figure)
{
    const char *unit = sketch->map->figures[figure].unit;
    if (!sketch->growth)
        return formula_text_amount(amount_of_steps((double)value_of(sketch, id, figure),
                                                   sketch->map->figures[figure].exponent),
                                   unit);
    const Formula *formula = growth_formula(sketch->growth, id, figure);
    const char *shown_unit = figure == FIGURE_BYTES ? NULL : unit;
    if (!formula_holds(formula)) {
        g_autofree char *interval = formula_text_interval(formula, shown_unit);
        return g_strconcat("[", interval, "]", NULL);
    }
    g_autofree char *expression =
        formula_text_expression(formula, sketch->growth->parameter, shown_unit);
    g_autofree char *error = formula_text_verdict(formula);
    g_autofree char *text = formula->kind == FIT_EXACT
                                ? g_strdup(expression)
                                : g_strconcat("~", expression, " ", error, NULL);
    g_autofree char *there = sketch->at ? formula_text_at(formula, *sketch->at, shown_unit) : NULL;
    const bool varies = formula_at(formula, 1) != formula_at(formula, 2) ||
                        formula_at(formula, 2) != formula_at(formula, 3);
    return there && varies ? g_strconcat(text, " → ", there, NULL) : g_steal_pointer(&text);
}

/* "12 messages", "cpu 3.10 ms" or "messages: 2*n"; nothing for a figure that is 0. */
static void add_line(const Sketch *sketch, GPtrArray *lines, PartId id, Figure figure)
{
    if (amount_of(sketch, id, figure) == 0)
        return;
    const char *title = sketch->map->figures[figure].title;
    g_autofree char *text = spell(sketch, id, figure);
    const bool is_short = map_is_lower_bound(sketch->map, id, figure);
    const bool is_one = value_of(sketch, id, figure) == 1 && g_str_has_suffix(title, "s");
    if (sketch->growth)
        g_ptr_array_add(lines, g_strconcat(title, is_short ? ", at least: " : ": ", text, NULL));
    else if (figure == FIGURE_BYTES)
        g_ptr_array_add(lines, g_steal_pointer(&text));
    else if (figure >= FIGURE_CPU && figure <= FIGURE_WEIGHT)
        g_ptr_array_add(lines, g_strconcat(title, " ", text, is_short ? " or more" : "", NULL));
    else
        g_ptr_array_add(lines,
                        g_strdup_printf("%s %.*s", text, (int)strlen(title) - is_one, title));
}

static char *tooltip_of(const Sketch *sketch, PartKind kind, PartId id, const char *heading)
{
    GString *text = g_string_new(heading);
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++) {
        const FigureInfo *info = &sketch->map->figures[figure];
        if (info->part != kind || value_of(sketch, id, figure) == FIGURE_UNKNOWN)
            continue;
        g_autofree char *value =
            sketch->growth ? formula_text_whole(growth_formula(sketch->growth, id, figure),
                                                sketch->growth->parameter, info->unit)
            : figure == FIGURE_BYTES ? g_strdup_printf("%" PRIu64, value_of(sketch, id, figure))
                                     : spell(sketch, id, figure);
        g_string_append_printf(text, "\n%s: %s", info->title, value);
    }
    return g_string_free(text, false);
}

static int compare_loads(const void *left, const void *right, void *loads)
{
    const uint64_t a = ((const uint64_t *)loads)[*(const PartId *)left];
    const uint64_t b = ((const uint64_t *)loads)[*(const PartId *)right];
    return (a < b) - (a > b);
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

static uint64_t traffic_of(const Sketch *sketch, PartId edge)
{
    return amount_of(sketch, edge, FIGURE_MESSAGES) + amount_of(sketch, edge, FIGURE_WAKEUPS);
}

static Bitset *choose_nodes(const Sketch *sketch)
{
    const Map *map = sketch->map;
    const uint32_t count = map->parts[PART_NODE]->len;
    g_autofree uint64_t *loads = g_new(uint64_t, count);
    for (PartId id = 0; id < count; id++)
        loads[id] = 1 + amount_of(sketch, id, FIGURE_INSTANCES);
    for (PartId id = 0; id < map->parts[PART_EDGE]->len; id++) {
        loads[map_part(map, PART_EDGE, id)->from] += traffic_of(sketch, id);
        loads[map_part(map, PART_EDGE, id)->to] += traffic_of(sketch, id);
    }
    if (count > MAX_NODES)
        picture_tell_left_out(sketch->picture, json_sprintf("The %d busiest of %u nodes are drawn.",
                                                            MAX_NODES, count));
    return choose_heaviest(loads, count, MAX_NODES);
}

static Family *family_of(GHashTable *families, const char *name)
{
    Family *family = g_hash_table_lookup(families, name);
    if (!family) {
        family = g_new(Family, 1);
        *family = (Family){0, -1, -1};
        g_hash_table_insert(families, (void *)name, family);
    }
    return family;
}

typedef struct {
    GHashTable *processes, *hosts; /* Family by name */
    int frames, groups;
} Families;

static void open_frame(const Sketch *sketch, Families *families, Family *family, const char *label,
                       int outer)
{
    if (family->frame >= 0)
        return;
    family->frame = families->frames++;
    picture_append(sketch->picture, "frames",
                   json_pack("{s:s, s:i}", "label", label, "within", outer));
}

/* A process of one node needs no frame, nor does the only host. */
static void place(const Sketch *sketch, Families *families, const MapPart *node, json_t *box)
{
    int frame = -1;
    if (*node->host && g_hash_table_size(families->hosts) > 1) {
        g_autofree char *label = g_strconcat("host ", node->host, NULL);
        Family *host = family_of(families->hosts, node->host);
        open_frame(sketch, families, host, label, -1);
        frame = host->frame;
    }
    if (node->process) {
        Family *process = family_of(families->processes, node->process);
        if (process->boxes > 1 || !g_str_equal(node->process, node->name)) {
            g_autofree char *label = g_strconcat("process ", node->process, NULL);
            open_frame(sketch, families, process, label, frame);
            frame = process->frame;
        }
        if (process->group < 0) {
            process->group = families->groups++;
            picture_append(sketch->picture, "groups", json_string(""));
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
static void add_edge_lines(const Sketch *sketch, GPtrArray *lines, PartId id)
{
    const MapPart *edge = map_part(sketch->map, PART_EDGE, id);
    const guint first = lines->len;
    add_line(sketch, lines, id, FIGURE_MESSAGES);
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
        add_line(sketch, lines, id, FIGURE_BYTES);
    add_line(sketch, lines, id, FIGURE_WAKEUPS);
}

/* One thread's messages to itself go in its box, where a loop would get in other arrows' way. */
static bool is_soliloquy(const Sketch *sketch, PartId edge)
{
    const MapPart *part = map_part(sketch->map, PART_EDGE, edge);
    return part->from == part->to && value_of(sketch, part->from, FIGURE_INSTANCES) == 1;
}

static void add_soliloquy(const Sketch *sketch, GPtrArray *lines, PartId node)
{
    const PartId edge = map_find(sketch->map, PART_EDGE, node, node);
    if (edge == NO_ID || !is_soliloquy(sketch, edge))
        return;
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(g_free);
    add_edge_lines(sketch, own, edge);
    g_ptr_array_add(own, NULL);
    g_autofree char *text = g_strjoinv(", ", (char **)own->pdata);
    g_ptr_array_add(lines, g_strconcat("to itself: ", text, NULL));
}

static void draw_node(const Sketch *sketch, Families *families, PartId id)
{
    const MapPart *node = map_part(sketch->map, PART_NODE, id);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *label = label_of(node, lines);
    g_autofree char *instances = spell(sketch, id, FIGURE_INSTANCES);
    g_autofree char *alive =
        amount_of(sketch, id, FIGURE_ALIVE) ? spell(sketch, id, FIGURE_ALIVE) : NULL;
    for (Figure figure = g_strcmp0(alive, instances) ? FIGURE_ALIVE : FIGURE_CONNECTIONS;
         figure <= FIGURE_WEIGHT; figure++)
        if (figure != FIGURE_CONNECTIONS || amount_of(sketch, id, figure) > 1)
            add_line(sketch, lines, id, figure);
    add_soliloquy(sketch, lines, id);
    json_t *more = json_pack("{s:b}", "faint", node->is_untraced || node->is_outside);
    if (!g_str_equal(instances, "1") && !node->is_untraced)
        json_object_set_new(more, "times", json_string(instances));
    place(sketch, families, node, more);
    g_autofree char *tooltip = tooltip_of(sketch, PART_NODE, id, node->name);
    const char *heading =
        node->is_outside ? "not in this graph"
        : node->is_untraced && !strstr(label, "untraced") && !strstr(label, "unseen") ? "untraced"
                                                                                      : NULL;
    sketch->boxes[id] = picture_add_box(
        sketch->picture, &(PictureBox){heading, label, NULL, tooltip, lines, NO_ID, .more = more});
}

static void draw_nodes(const Sketch *sketch)
{
    g_autoptr(Bitset) chosen = choose_nodes(sketch);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Families families = {processes, hosts, 0, 0};
    BITSET_FOR_EACH(id, chosen) {
        const MapPart *node = map_part(sketch->map, PART_NODE, id);
        if (node->process)
            family_of(processes, node->process)->boxes++;
        if (*node->host)
            family_of(hosts, node->host)->boxes++;
    }
    for (PartId id = 0; id < chosen->size; id++)
        sketch->boxes[id] = NO_ID;
    /* The layout puts earlier boxes higher. */
    for (int clients = 1; clients >= 0; clients--)
        BITSET_FOR_EACH(id, chosen)
            if (map_part(sketch->map, PART_NODE, id)->is_client == clients)
                draw_node(sketch, &families, id);
}

static void draw_arrow(const Sketch *sketch, PartKind kind, PartId id, double weight)
{
    const MapPart *part = map_part(sketch->map, kind, id);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    if (kind == PART_EDGE)
        add_edge_lines(sketch, lines, id);
    else if (value_of(sketch, id, FIGURE_CREATED) != value_of(sketch, part->to, FIGURE_INSTANCES))
        add_line(sketch, lines, id, FIGURE_CREATED);
    json_t *texts = json_array();
    for (guint i = 0; i < lines->len; i++)
        json_array_append_new(texts, json_string(lines->pdata[i]));
    g_autofree char *ends = g_strconcat(map_part(sketch->map, PART_NODE, part->from)->name, " → ",
                                        map_part(sketch->map, PART_NODE, part->to)->name, NULL);
    g_autofree char *tooltip = tooltip_of(sketch, kind, id, ends);
    const char *style = kind == PART_CREATION                         ? "dashed"
                        : part->inferred > traffic_of(sketch, id) / 2 ? "open-dashed"
                                                                      : "solid";
    picture_append(sketch->picture, "arrows",
                   json_pack("{s:i, s:i, s:s, s:s, s:o, s:f}", "from",
                             (int)sketch->boxes[part->from], "to", (int)sketch->boxes[part->to],
                             "style", style, "tooltip", tooltip, "lines", texts, "weight", weight));
}

static uint64_t bytes_of(const Sketch *sketch, PartKind kind, PartId id)
{
    return kind == PART_EDGE ? amount_of(sketch, id, FIGURE_BYTES) : 0;
}

/* Returns how many it left out. */
static uint32_t draw_arrows(const Sketch *sketch, PartKind kind)
{
    const uint32_t count = sketch->map->parts[kind]->len;
    g_autofree uint64_t *loads = g_new0(uint64_t, count);
    uint64_t most = 1, most_bytes = 1;
    uint32_t in_boxes = 0;
    for (PartId id = 0; id < count; id++) {
        const MapPart *part = map_part(sketch->map, kind, id);
        if (sketch->boxes[part->from] == NO_ID || sketch->boxes[part->to] == NO_ID)
            continue;
        if (kind == PART_EDGE && is_soliloquy(sketch, id))
            in_boxes++;
        else
            loads[id] = kind == PART_EDGE ? MAX(1, traffic_of(sketch, id)) : 1;
        most = MAX(most, loads[id]);
        most_bytes = MAX(most_bytes, bytes_of(sketch, kind, id));
    }
    g_autoptr(Bitset) chosen = choose_heaviest(loads, count, MAX_ARROWS);
    BITSET_FOR_EACH(id, chosen)
        draw_arrow(sketch, kind, id,
                   sqrt(fmax((double)(loads[id] - 1) / (double)most,
                             (double)bytes_of(sketch, kind, id) / (double)most_bytes)));
    return count - in_boxes - bitset_count(chosen);
}

static void draw(Sketch sketch)
{
    g_autofree BoxId *boxes = g_new(BoxId, sketch.map->parts[PART_NODE]->len);
    sketch.boxes = boxes;
    for (guint i = 0; i < sketch.map->notes->len; i++)
        picture_append(sketch.picture, "notes", json_string(sketch.map->notes->pdata[i]));
    picture_set_meaning(sketch.picture, "solid",
                        "messages and wake-ups: wider for more, or for more bytes");
    picture_set_meaning(sketch.picture, "open-dashed",
                        "messages and wake-ups whose other end is mostly inferred");
    picture_set_meaning(sketch.picture, "dashed", "created");
    picture_set_meaning(sketch.picture, "times", "N threads or processes, whose times are summed");
    draw_nodes(&sketch);
    const uint32_t left_out = draw_arrows(&sketch, PART_CREATION);
    picture_explain_missing_arrows(sketch.picture, left_out + draw_arrows(&sketch, PART_EDGE));
}

void view_draw_topology(Picture *picture, const Graph *graph, Context *context,
                        const Weights *weights)
{
    g_autoptr(Map) map = topology_measure(context, graph, NODES_DEFAULT_DEPTH, weights);
    draw((Sketch){picture, .map = map});
}

json_t *topology_view_build(const Map *map, const char *title)
{
    Picture *picture = picture_new(NULL, "network", title);
    draw((Sketch){picture, .map = map});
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
    draw((Sketch){picture, growth->map, growth, .at = at});
    return picture_finish(picture);
}
