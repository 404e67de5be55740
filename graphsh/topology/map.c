#include "graphsh/topology/map.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/causes/channels.h"
#include "graphsh/topology/naming.h"

#include <string.h>

static const FigureInfo FIGURES[FIGURE_KINDS] = {
    [FIGURE_INSTANCES] = {PART_NODE, "instances", "instances", .unit = "count"},
    [FIGURE_ALIVE] = {PART_NODE, "most_alive", "at once", .unit = "count"},
    [FIGURE_CONNECTIONS] = {PART_NODE, "connections", "connections", .unit = "count"},
    [FIGURE_CPU] = {PART_NODE, "cpu_ns", "cpu", .unit = "nanoseconds"},
    [FIGURE_WAIT] = {PART_NODE, "wait_ns", "wait", .unit = "nanoseconds"},
    [FIGURE_WEIGHT] = {PART_NODE, "weight", "weight", .unit = "count"},
    [FIGURE_MESSAGES] = {PART_EDGE, "messages", "messages", .unit = "count"},
    [FIGURE_BYTES] = {PART_EDGE, "bytes", "bytes", .unit = "bytes"},
    [FIGURE_WAKEUPS] = {PART_EDGE, "wakeups", "wake-ups", .unit = "count"},
    [FIGURE_CREATED] = {PART_CREATION, "created", "created", .unit = "count"},
};

Map *map_new(void)
{
    Map *map = g_new0(Map, 1);
    for (PartKind kind = 0; kind < PART_KINDS; kind++) {
        map->parts[kind] = ARRAY_OF(MapPart);
        map->pairs[kind] = id_table_new();
    }
    memcpy(map->figures, FIGURES, sizeof FIGURES);
    map->notes = g_ptr_array_new();
    map->names = naming_new_register();
    map->strings = g_string_chunk_new(1 << 10);
    return map;
}

void map_free(Map *map)
{
    if (!map)
        return;
    for (PartKind kind = 0; kind < PART_KINDS; kind++) {
        g_array_unref(map->parts[kind]);
        g_hash_table_unref(map->pairs[kind]);
    }
    g_ptr_array_unref(map->notes);
    g_hash_table_unref(map->names);
    g_string_chunk_free(map->strings);
    g_free(map->node_of_thread);
    g_free(map);
}

const char *map_keep(Map *map, const char *text)
{
    return text ? g_string_chunk_insert_const(map->strings, text) : NULL;
}

void map_note(Map *map, const char *sentence)
{
    const char *kept = map_keep(map, sentence);
    if (!g_ptr_array_find(map->notes, kept, NULL))
        g_ptr_array_add(map->notes, (void *)kept);
}

PartId map_add_node(Map *map, const MapPart *node)
{
    MapPart copy = *node;
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        copy.figures[figure] = FIGURE_UNKNOWN;
    copy.name = naming_register(map->names, node->name);
    copy.program = map_keep(map, node->program);
    copy.host = map_keep(map, node->host);
    copy.generic_name = map_keep(map, node->generic_name);
    copy.process = map_keep(map, node->process);
    return g_array_append_val(map->parts[PART_NODE], copy)->len - 1;
}

void map_rename(Map *map, PartId node, const char *name)
{
    map_part(map, PART_NODE, node)->name = naming_register(map->names, name);
}

PartId map_find(const Map *map, PartKind kind, PartId from, PartId to)
{
    return id_table_get(map->pairs[kind], from, to);
}

PartId map_join(Map *map, PartKind kind, PartId from, PartId to)
{
    PartId id = map_find(map, kind, from, to);
    if (id != NO_ID)
        return id;
    MapPart part = {.from = from, .to = to};
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        if (FIGURES[figure].part != kind || !map->is_supplied[figure])
            part.figures[figure] = FIGURE_UNKNOWN;
    id = g_array_append_val(map->parts[kind], part)->len - 1;
    id_table_set(map->pairs[kind], from, to, id);
    return id;
}

static int compare_ends(const void *left, const void *right)
{
    const MapPart *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

void map_sort(Map *map)
{
    for (PartKind kind = PART_EDGE; kind < PART_KINDS; kind++) {
        g_array_sort(map->parts[kind], compare_ends);
        for (PartId id = 0; id < map->parts[kind]->len; id++)
            id_table_set(map->pairs[kind], map_part(map, kind, id)->from,
                         map_part(map, kind, id)->to, id);
    }
}

char *map_list_channels(const MapPart *edge)
{
    GString *text = g_string_new(NULL);
    for (ChannelKind kind = CHANNEL_PIPE; kind <= CHANNEL_SOCKET; kind++)
        if (edge->channels & 1U << kind)
            g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", channel_name(kind));
    return g_string_free(text, false);
}
