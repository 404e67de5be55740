#include "graphsh/topology/growth.h"

#include "common/order.h"
#include "graphsh/topology/keys.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    const MeasuredRun *runs;
    uint32_t count;
    Map *whole;
    GHashTable *run_parts[PART_KINDS]; /* a run's PartId, by run and the whole's PartId */
} Matching;

/* In how many runs each key occurs. */
static GHashTable *count_keys(const Matching *matching)
{
    GHashTable *counts = id_table_new();
    for (uint32_t run = 0; run < matching->count; run++) {
        const Map *map = matching->runs[run].map;
        for (PartId id = 0; id < map->parts[PART_NODE]->len; id++)
            if (key_count_up(counts, map_part(map, PART_NODE, id)->key, run + 1) == 1)
                key_count_up(counts, map_part(map, PART_NODE, id)->key, 0);
    }
    return counts;
}

/* A peer whose address no other run has is matched by who talks to it, and in which order. Its
 * name then loses what differs. */
static uint64_t key_across_runs(const MapPart *node, GHashTable *key_counts, GHashTable *turns)
{
    const bool is_loose = node->is_untraced && id_table_get(key_counts, node->key, 0) == 1;
    const uint64_t key = is_loose ? node->loose_key : node->key;
    return key_add(key, key_count_up(turns, key, 0));
}

static void copy_description(Map *whole, const Map *map)
{
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        whole->is_supplied[figure] |= map->is_supplied[figure];
    whole->figures[FIGURE_WEIGHT].title = map_keep(whole, map->figures[FIGURE_WEIGHT].title);
    whole->figures[FIGURE_WEIGHT].unit = map_keep(whole, map->figures[FIGURE_WEIGHT].unit);
    whole->figures[FIGURE_WEIGHT].exponent = map->figures[FIGURE_WEIGHT].exponent;
    for (guint i = 0; i < map->notes->len; i++)
        map_note(whole, map->notes->pdata[i]);
}

/* Returns the whole's PartId for each of the run's nodes. */
static PartId *add_nodes(const Matching *matching, uint32_t run, GHashTable *key_counts,
                         GHashTable *by_key)
{
    const Map *map = matching->runs[run].map;
    Map *whole = matching->whole;
    g_autoptr(GHashTable) turns = id_table_new();
    g_autoptr(GHashTable) renamed = g_hash_table_new(g_str_hash, g_str_equal);
    PartId *ids = g_new(PartId, map->parts[PART_NODE]->len);
    const PartId first_new = whole->parts[PART_NODE]->len;
    for (PartId id = 0; id < map->parts[PART_NODE]->len; id++) {
        const MapPart *node = map_part(map, PART_NODE, id);
        const uint64_t key = key_across_runs(node, key_counts, turns);
        ids[id] = id_table_get(by_key, key, 0);
        if (ids[id] == NO_ID)
            id_table_set(by_key, key, 0, ids[id] = map_add_node(whole, node));
        MapPart *known = map_part(whole, PART_NODE, ids[id]);
        if (known->key != node->key && known->generic_name)
            map_rename(whole, ids[id], g_steal_pointer(&known->generic_name));
        if (!g_str_equal(known->host, node->host))
            known->host = "";
        known->lacks_cpu |= node->lacks_cpu;
        known->is_outside &= node->is_outside;
        g_hash_table_insert(renamed, (void *)node->name, (void *)known->name);
        id_table_set(matching->run_parts[PART_NODE], run, ids[id], id);
    }
    for (PartId id = first_new; id < whole->parts[PART_NODE]->len; id++) {
        MapPart *node = map_part(whole, PART_NODE, id);
        if (node->process)
            node->process =
                map_keep(whole, g_hash_table_lookup(renamed, node->process) ?: node->process);
    }
    return ids;
}

static void add_pairs(const Matching *matching, uint32_t run, const PartId *nodes, PartKind kind)
{
    const Map *map = matching->runs[run].map;
    for (PartId id = 0; id < map->parts[kind]->len; id++) {
        const MapPart *part = map_part(map, kind, id);
        const PartId joined = map_join(matching->whole, kind, nodes[part->from], nodes[part->to]);
        MapPart *known = map_part(matching->whole, kind, joined);
        known->channels |= part->channels;
        known->inferred = MAX(known->inferred, part->inferred);
        known->by_reads = MAX(known->by_reads, part->by_reads);
        id_table_set(matching->run_parts[kind], run, joined, id);
    }
}

/* The largest run goes first: it has the most nodes, and so the most specific names. */
static void match(const Matching *matching)
{
    g_autoptr(GHashTable) key_counts = count_keys(matching);
    g_autoptr(GHashTable) by_key = id_table_new();
    for (uint32_t run = matching->count; run-- > 0;) {
        copy_description(matching->whole, matching->runs[run].map);
        g_autofree PartId *nodes = add_nodes(matching, run, key_counts, by_key);
        add_pairs(matching, run, nodes, PART_EDGE);
        add_pairs(matching, run, nodes, PART_CREATION);
    }
}

static Formula fit_figure(const Matching *matching, PartId id, Figure figure)
{
    const FigureInfo *info = &matching->whole->figures[figure];
    g_autofree Observation *observations = g_new(Observation, matching->count);
    uint32_t count = 0;
    bool is_known = false;
    for (uint32_t run = 0; run < matching->count; run++) {
        const Map *map = matching->runs[run].map;
        const PartId own = id_table_get(matching->run_parts[info->part], run, id);
        const uint64_t value = own != NO_ID ? map_part(map, info->part, own)->figures[figure]
                               : map->is_supplied[figure] || figure == FIGURE_CONNECTIONS
                                   ? 0
                                   : FIGURE_UNKNOWN;
        if (value == FIGURE_UNKNOWN)
            continue;
        observations[count++] = (Observation){matching->runs[run].n, value};
        is_known |= own != NO_ID;
    }
    Formula formula = formula_fit(observations, count, g_str_equal(info->unit, "nanoseconds"));
    formula.exponent = info->exponent;
    map_part(matching->whole, info->part, id)->figures[figure] =
        is_known ? formula.most : FIGURE_UNKNOWN;
    return formula;
}

static int compare_runs(const void *left, const void *right)
{
    const MeasuredRun *a = left, *b = right;
    return COMPARE(a->n, b->n);
}

/* Gives every run's weights the coarsest step that any has. */
static void share_step(const MeasuredRun *runs, uint32_t count)
{
    int exponent = INT_MIN;
    for (uint32_t run = 0; run < count; run++)
        exponent = MAX(exponent, runs[run].map->figures[FIGURE_WEIGHT].exponent);
    for (uint32_t run = 0; run < count; run++) {
        Map *map = runs[run].map;
        const int finer = map->figures[FIGURE_WEIGHT].exponent - exponent;
        map->figures[FIGURE_WEIGHT].exponent = exponent;
        for (PartId id = 0; finer < 0 && id < map->parts[PART_NODE]->len; id++) {
            uint64_t *weight = &map_part(map, PART_NODE, id)->figures[FIGURE_WEIGHT];
            if (*weight != FIGURE_UNKNOWN)
                *weight = (uint64_t)round((double)*weight * exp10(finer));
        }
    }
}

Growth *growth_new(MeasuredRun *runs, uint32_t count, const char *parameter)
{
    qsort(runs, count, sizeof *runs, compare_runs);
    share_step(runs, count);
    Growth *growth = g_new(Growth, 1);
    Map *whole = map_new();
    *growth =
        (Growth){whole, map_keep(whole, parameter), runs[0].n, runs[count - 1].n, .runs = count};
    const Matching matching = {
        runs, count, whole, {id_table_new(), id_table_new(), id_table_new()}};
    match(&matching);
    for (PartKind kind = 0; kind < PART_KINDS; kind++)
        growth->formulas[kind] = g_new0(Formula, (size_t)whole->parts[kind]->len * FIGURE_KINDS);
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++)
        for (PartId id = 0; id < whole->parts[whole->figures[figure].part]->len; id++)
            *(Formula *)growth_formula(growth, id, figure) = fit_figure(&matching, id, figure);
    for (PartKind kind = 0; kind < PART_KINDS; kind++)
        g_hash_table_unref(matching.run_parts[kind]);
    return growth;
}

void growth_free(Growth *growth)
{
    if (!growth)
        return;
    for (PartKind kind = 0; kind < PART_KINDS; kind++)
        g_free(growth->formulas[kind]);
    map_free(growth->map);
    g_free(growth);
}

const Formula *growth_formula(const Growth *growth, PartId id, Figure figure)
{
    return &growth->formulas[growth->map->figures[figure].part][(size_t)id * FIGURE_KINDS + figure];
}

char *growth_describe_basis(const Growth *growth)
{
    if (growth->least_n == growth->most_n)
        return g_strdup_printf("Measured only at %s=%" PRIu64 ": too few runs to test a formula.",
                               growth->parameter, growth->most_n);
    return g_strdup_printf("Measured in %u runs, with %s from %" PRIu64 " to %" PRIu64 ".",
                           growth->runs, growth->parameter, growth->least_n, growth->most_n);
}
