#include "graphsh/commands/topology.h"

#include "common/fail.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/render.h"
#include "graphsh/commands/static_topology.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"
#include "graphsh/shell/command.h"
#include "graphsh/topology/topology.h"
#include "graphsh/view/topology_view.h"

enum { DEPTH, BY, PICTURE, STATIC };

Map *topology_of_graph(Shell *shell, const Graph *graph, const char *depth, const char *by,
                       GError **error)
{
    guint64 levels = NODES_DEFAULT_DEPTH;
    if (depth && !g_ascii_string_to_unsigned(depth, 10, 0, NODES_MAX_DEPTH, &levels, NULL)) {
        fail(error, "--depth takes a whole number from 0 to %d, not '%s'", NODES_MAX_DEPTH, depth);
        return NULL;
    }
    g_autoptr(Weights) weights =
        by ? weights_new(graph->tree, by, shell_prices(shell), error) : NULL;
    if (by && !weights)
        return NULL;
    return topology_measure(shell_context(shell), graph, (uint32_t)levels, weights);
}

static const char *name_of(const Map *map, PartId node)
{
    return map_part(map, PART_NODE, node)->name;
}

static json_t *describe(const Map *map, PartKind kind, PartId id, FigureWriter write,
                        const void *data)
{
    const MapPart *part = map_part(map, kind, id);
    json_t *object = kind == PART_NODE ? json_pack("{s:s}", "name", part->name)
                                       : json_pack("{s:s, s:s}", "from", name_of(map, part->from),
                                                   "to", name_of(map, part->to));
    write(object, map, kind, id, data);
    g_autofree char *channels = map_list_channels(part);
    const bool has_all_cpu = !part->lacks_cpu && part->figures[FIGURE_CPU] != FIGURE_UNKNOWN;
    if (kind == PART_NODE)
        json_object_update_new(
            object,
            json_pack("{s:s?, s:s?, s:s?, s:b, s:b, s:b, s:b}", "process", part->process, "program",
                      text_or_null(part->program), "host", text_or_null(part->host), "untraced",
                      part->is_untraced && !part->is_unpaired, "unpaired", part->is_unpaired,
                      "outside", part->is_outside, "cpu_complete", has_all_cpu));
    if (kind == PART_EDGE)
        json_object_set_new(object, "channels", *channels ? json_string(channels) : json_null());
    return object;
}

void topology_print_json(json_t *whole, const Map *map, FigureWriter write, const void *data)
{
    static const char *const lists[PART_KINDS] = {"nodes", "edges", "creations"};
    static const char *const kinds[PART_KINDS] = {"node", "edge", "creation"};
    json_auto_t *object = whole;
    json_auto_t *rows = json_array();
    for (PartKind kind = 0; kind < PART_KINDS; kind++) {
        json_t *list = json_array();
        for (PartId id = 0; id < map->parts[kind]->len; id++) {
            json_t *part = describe(map, kind, id, write, data);
            json_array_append_new(list, part);
            if (text_format() != FORMAT_CSV)
                continue;
            json_t *row = json_pack("{s:s}", "kind", kinds[kind]);
            json_object_update(row, part);
            json_array_append_new(rows, row);
        }
        json_object_set_new(object, lists[kind], list);
    }
    if (map->is_supplied[FIGURE_WEIGHT])
        json_object_set_new(object, "by", json_string(map->figures[FIGURE_WEIGHT].title));
    table_print_json(json_incref(text_format() == FORMAT_CSV ? rows : object));
}

void topology_print_notes(const Map *map)
{
    for (guint i = 0; i < map->notes->len; i++)
        text_note("%s", (const char *)map->notes->pdata[i]);
}

json_t *topology_json_figure(uint64_t value, int exponent)
{
    return exponent ? json_real(amount_of_steps((double)value, exponent))
                    : json_integer((json_int_t)value);
}

static void write_numbers(json_t *object, const Map *map, PartKind kind, PartId id,
                          G_GNUC_UNUSED const void *data)
{
    const MapPart *part = map_part(map, kind, id);
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        if (map_reports(map, kind, figure))
            json_object_set_new(
                object, map->figures[figure].field,
                part->figures[figure] == FIGURE_UNKNOWN
                    ? json_null()
                    : topology_json_figure(part->figures[figure], map->figures[figure].exponent));
    if (kind == PART_EDGE)
        json_object_update_new(object,
                               json_pack("{s:I, s:I, s:I}", "inferred", (json_int_t)part->inferred,
                                         "by_reads", (json_int_t)part->by_reads, "unread_bytes",
                                         (json_int_t)part->unread_bytes));
}

typedef struct {
    const Map *map;
    PartKind kind;
    bool has_hosts;
    GString *remark; /* of the row that was asked for last */
} PartRows;

static bool has_column(const PartRows *listing, Figure figure)
{
    return listing->map->figures[figure].part == listing->kind && listing->map->is_supplied[figure];
}

static void add_remark(GString *remark, uint64_t count, const char *text)
{
    if (count > 0)
        g_string_append_printf(remark, "%s%" G_GUINT64_FORMAT " %s", remark->len ? "; " : "", count,
                               text);
}

static const char *remark_on(const PartRows *listing, const MapPart *part)
{
    if (listing->kind == PART_NODE)
        return part->is_unpaired   ? "(unpaired)"
               : part->is_untraced ? "(untraced)"
               : part->is_outside  ? "(not in this graph)"
                                   : part->process;
    g_autofree char *channels = map_list_channels(part);
    g_string_assign(listing->remark, channels);
    add_remark(listing->remark, part->by_reads, "counted by reads");
    add_remark(listing->remark, part->inferred, "inferred");
    add_remark(listing->remark, part->unread_bytes, "B with no recorded read");
    return listing->remark->str;
}

static void fill_part(const void *data, size_t row, Cell *cells)
{
    const PartRows *listing = data;
    const Map *map = listing->map;
    const MapPart *part = map_part(map, listing->kind, (PartId)row);
    *cells++ = TEXT_CELL(listing->kind == PART_NODE ? part->name : name_of(map, part->from));
    if (listing->kind != PART_NODE)
        *cells++ = TEXT_CELL(name_of(map, part->to));
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++) {
        const uint64_t value = part->figures[figure];
        if (has_column(listing, figure))
            *cells++ =
                value == FIGURE_UNKNOWN ? NULL_CELL
                : map->figures[figure].exponent
                    ? COST_CELL(amount_of_steps((double)value, map->figures[figure].exponent))
                : g_str_equal(map->figures[figure].unit, "nanoseconds") ? DURATION_CELL(value)
                                                                        : INTEGER_CELL(value);
        if (listing->kind == PART_NODE && map_is_lower_bound(map, (PartId)row, figure)) {
            g_string_truncate(listing->remark, 0);
            label_append_duration(listing->remark, value);
            cells[-1].shown = g_string_append_c(listing->remark, '+')->str;
        }
    }
    if (listing->kind != PART_CREATION)
        *cells++ = text_cell_or_null(remark_on(listing, part));
    if (listing->has_hosts)
        *cells = text_cell_or_null(part->host);
}

static bool has_several_hosts(const Map *map)
{
    const char *first = NULL;
    for (PartId id = 0; id < map->parts[PART_NODE]->len; id++) {
        const char *host = text_or_null(map_part(map, PART_NODE, id)->host);
        if (first && host && !g_str_equal(first, host))
            return true;
        first = first ? first : host;
    }
    return false;
}

static void print_table(const Map *map, PartKind kind)
{
    static const char *const firsts[PART_KINDS] = {"node", "from", "creator"};
    g_autoptr(GString) remark = g_string_new(NULL);
    const PartRows listing = {map, kind, kind == PART_NODE && has_several_hosts(map), remark};
    Table table = {.rows = map->parts[kind]->len, .fill = fill_part, .data = &listing};
    TableColumn *column = table.columns;
    *column++ = (TableColumn){firsts[kind], 0};
    if (kind != PART_NODE)
        *column++ = (TableColumn){kind == PART_EDGE ? "to" : "of", 0};
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        if (has_column(&listing, figure))
            *column++ = (TableColumn){map->figures[figure].title, COLUMN_NUMERIC};
    if (kind != PART_CREATION)
        *column++ = (TableColumn){kind == PART_NODE ? "process" : "by", 0};
    if (listing.has_hosts)
        *column = (TableColumn){"host", 0};
    if (kind != PART_NODE)
        text_print("\n");
    table_print(&table);
}

static bool has_short_cpu(const Map *map)
{
    for (PartId id = 0; id < map->parts[PART_NODE]->len; id++)
        if (map_is_lower_bound(map, id, FIGURE_CPU))
            return true;
    return false;
}

static void print_tables(const Map *map)
{
    if (has_short_cpu(map))
        text_note("+ means at least: a thread may have run on after its CPU time was last read.");
    for (PartKind kind = 0; kind < PART_KINDS; kind++)
        if (kind == PART_NODE || map->parts[kind]->len > 0)
            print_table(map, kind);
}

static bool run_topology(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    const CallTree *tree = shell_tree(shell);
    if (options[STATIC] || (tree_scan(tree) && tree_summary(tree)->threads == 0))
        return options[DEPTH] || options[BY]
                   ? fail(error, "a scan's topology takes neither --depth nor --by")
                   : static_topology_run(shell, options[PICTURE], error);
    g_autoptr(Map) map =
        topology_of_graph(shell, arguments->at[0].graph, options[DEPTH], options[BY], error);
    if (!map)
        return false;
    if (options[PICTURE]) {
        g_autofree char *title = g_strconcat(arguments->at[0].word, ": topology view", NULL);
        json_auto_t *view = topology_view_build(map, title);
        if (!render_view(view, options[PICTURE], error))
            return false;
    }
    topology_print_notes(map);
    if (text_wants_json())
        topology_print_json(json_object(), map, write_numbers, NULL);
    else
        print_tables(map);
    return true;
}

static const Command commands[] = {
    {.name = "topology",
     .parameters = {GRAPH_OR_G},
     .options = {[DEPTH] = DEPTH_OPTION,
                 [BY] = WEIGHTS_OPTION,
                 [PICTURE] = {"--picture", "FILE"},
                 [STATIC] = {"--static", NULL}},
     .run = run_topology,
     .help = "Map the kinds of thread and process: how many there are, and who talks to whom",
     .example = "topology G --picture map.svg"},
};
COMMAND_TOPIC("Reports", commands)
