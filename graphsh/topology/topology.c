#include "graphsh/topology/survey.h"

#include <string.h>

static PartId part_of(const Survey *survey, LifeId life)
{
    const NodeId id = nodes_of_life(survey->nodes, life);
    if (survey->parts[id] == NO_ID) {
        const Node *node = nodes_get(survey->nodes, id);
        const char *process = nodes_get(survey->nodes, node->process)->name;
        survey->parts[id] = map_add_node(
            survey->map, &(Part){.name = node->name,
                                 .program = node->program,
                                 .host = node->host,
                                 .key = node->key,
                                 .process = survey->lives->all[life].trace ? process : NULL,
                                 .is_outside = !bitset_has(survey->inside, life)});
    }
    return survey->parts[id];
}

PartId survey_reach(const Survey *survey, LifeId life)
{
    bitset_add(survey->reached, life);
    return part_of(survey, life);
}

static int compare_nodes(const Node *a, const Node *b)
{
    if (a->tier != b->tier)
        return a->tier < b->tier ? -1 : 1;
    if (a->generation != b->generation)
        return a->generation < b->generation ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_places(const void *left, const void *right, void *nodes)
{
    const NodeId a = nodes_of_life(nodes, *(const LifeId *)left);
    const NodeId b = nodes_of_life(nodes, *(const LifeId *)right);
    const NodeId process_a = nodes_get(nodes, a)->process, process_b = nodes_get(nodes, b)->process;
    if (process_a != process_b)
        return compare_nodes(nodes_get(nodes, process_a), nodes_get(nodes, process_b));
    if (a == process_a || b == process_b)
        return (b == process_b) - (a == process_a);
    return compare_nodes(nodes_get(nodes, a), nodes_get(nodes, b));
}

/* A client comes before its server, a process before its threads, and a creator before what it
 * made. Which thread happened to start first has no say. */
static void add_nodes(const Survey *survey)
{
    g_autoptr(Bitset) seen = bitset_new(nodes_count(survey->nodes));
    g_autoptr(GArray) firsts = g_array_new(false, false, sizeof(LifeId));
    BITSET_FOR_EACH(life, survey->inside) {
        if (!bitset_has(seen, nodes_of_life(survey->nodes, life)))
            g_array_append_val(firsts, life);
        bitset_add(seen, nodes_of_life(survey->nodes, life));
    }
    g_array_sort_with_data(firsts, compare_places, (void *)survey->nodes);
    for (guint i = 0; i < firsts->len; i++)
        part_of(survey, g_array_index(firsts, LifeId, i));
}

static uint64_t *figure_of(const Survey *survey, LifeId life, Figure figure)
{
    return &map_part(survey->map, PART_NODE, part_of(survey, life))->figures[figure];
}

static void add_to(uint64_t *figure, uint64_t amount)
{
    *figure = *figure == FIGURE_UNKNOWN ? amount : *figure + amount;
}

static void weigh_nodes(const Survey *survey, const Weights *weights, Figure figure)
{
    const CallTree *tree = survey->lives->tree;
    if (!weights)
        return;
    survey->map->is_supplied[figure] = true;
    BITSET_FOR_EACH(life, survey->inside)
        if (figure != FIGURE_WAIT || survey->lives->all[life].trace)
            add_to(figure_of(survey, life, figure), 0);
    BITSET_FOR_EACH(id, survey->counted) {
        const uint64_t weight =
            tree_is_boundary(tree, id) || tree_is_sampled(tree, id) ? weights_of(weights, id) : 0;
        if (weight > 0)
            add_to(figure_of(survey, lives_of_invocation(survey->lives, id), figure), weight);
    }
}

static void count_wakeups(const Survey *survey)
{
    const Lives *lives = survey->lives;
    for (InvocationId id = 0; id < survey->counted->size; id++) {
        const Cause cause = causes_find(survey->input->causes, id);
        if (cause.kind != CAUSE_SIGNAL && cause.kind != CAUSE_POST && cause.kind != CAUSE_FUTEX)
            continue;
        const LifeId waker = lives_of_invocation(lives, cause.cause);
        if (!bitset_has(survey->counted, bitset_has(survey->inside, waker) ? cause.cause : id))
            continue;
        const PartId from = survey_reach(survey, waker);
        const PartId to = survey_reach(survey, lives_of_invocation(lives, id));
        Part *edge = map_part(survey->map, PART_EDGE, map_join(survey->map, PART_EDGE, from, to));
        add_to(&edge->figures[FIGURE_WAKEUPS], 1);
        edge->inferred += cause.inferred;
    }
}

typedef struct {
    uint64_t time_ns;
    LifeId life;
    int change;
} Moment;

static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left, *b = right;
    return a->time_ns != b->time_ns ? (a->time_ns < b->time_ns ? -1 : 1) : a->change - b->change;
}

static void count_alive(const Survey *survey)
{
    g_autoptr(GArray) moments = g_array_new(false, false, sizeof(Moment));
    BITSET_FOR_EACH(id, survey->reached) {
        const Life *life = &survey->lives->all[id];
        const Moment span[] = {{life->start_ns, id, 1},
                               {MAX(life->end_ns, life->start_ns + 1), id, -1}};
        if (life->trace)
            g_array_append_vals(moments, span, 2);
    }
    g_array_sort(moments, compare_moments);
    g_autofree int64_t *alive = g_new0(int64_t, nodes_count(survey->nodes));
    for (guint i = 0; i < moments->len; i++) {
        const Moment *moment = &g_array_index(moments, Moment, i);
        const int64_t now = alive[nodes_of_life(survey->nodes, moment->life)] += moment->change;
        uint64_t *most = figure_of(survey, moment->life, FIGURE_ALIVE);
        add_to(most, 0);
        *most = MAX(*most, (uint64_t)MAX(now, 0));
    }
}

static void count_lives(const Survey *survey)
{
    Map *map = survey->map;
    /* A node that the graph has some threads of is made of those alone. */
    BITSET_FOR_EACH(id, survey->reached)
        if (!map_part(map, PART_NODE, part_of(survey, id))->is_outside)
            bitset_remove(survey->reached, id);
    bitset_unite(survey->reached, survey->inside);
    BITSET_FOR_EACH(id, survey->reached)
        add_to(figure_of(survey, id, FIGURE_INSTANCES), 1);
    count_alive(survey);
    BITSET_FOR_EACH(id, survey->inside) {
        const Life *life = &survey->lives->all[id];
        map_part(map, PART_NODE, part_of(survey, id))->lacks_cpu |= !life->has_all_cpu;
        if (life->cpu_ns > 0)
            add_to(figure_of(survey, id, FIGURE_CPU), life->cpu_ns);
        const PartId creator = life->creator == NO_ID
                                   ? NO_ID
                                   : survey->parts[nodes_of_life(survey->nodes, life->creator)];
        if (creator == NO_ID)
            continue;
        const PartId creation = map_join(map, PART_CREATION, creator, part_of(survey, id));
        map_part(map, PART_CREATION, creation)->figures[FIGURE_CREATED]++;
    }
}

static void note_trace(Map *map, const Trace *trace)
{
    static const struct {
        Group group;
        Figure figure;
        const char *lack;
    } groups[] = {
        {GROUP_SOCKET, FIGURE_MESSAGES, "A trace lacks --watch socket, and so messages."},
        {GROUP_LOCK, FIGURE_WAKEUPS, "A trace lacks --watch lock, and so wake-ups."},
        {GROUP_THREAD, FIGURE_CREATED, "A trace lacks --watch thread, and so creating stacks."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        if (trace_host(trace)->groups & groups[i].group)
            map->is_supplied[groups[i].figure] = true;
        else
            map_note(map, groups[i].lack);
    }
    map->is_supplied[FIGURE_BYTES] = map->is_supplied[FIGURE_MESSAGES];
    map->is_supplied[FIGURE_ALIVE] = map->is_supplied[FIGURE_CPU] = true;
    map->is_supplied[FIGURE_CREATED] = true;
    if (trace_summary(trace)->lost > 0 || !trace_summary(trace)->complete)
        map_note(map, "A recording lacks events, so counts may be too low.");
}

static void describe_input(const Survey *survey)
{
    Map *map = survey->map;
    const Lives *lives = survey->lives;
    map->is_supplied[FIGURE_INSTANCES] = true;
    for (guint i = 0; i < lives->traces->len; i++)
        note_trace(map, lives->traces->pdata[i]);
    if (lives->count > 0 && !lives->all[lives->count - 1].trace)
        map_note(map, "Imported stacks show no creation, message or wake-up; their threads are "
                      "grouped by start routine and name.");
    const Weights *weights = survey->input->weights;
    if (weights) {
        map->figures[FIGURE_WEIGHT].title = map_keep(map, weights_title(weights));
        map->figures[FIGURE_WEIGHT].unit = map_keep(map, weights_unit(weights).unit);
    }
    if (weights && weights_cost_unit(weights)) {
        g_autofree char *title = g_strdup_printf("cost (%s)", weights_cost_unit(weights));
        g_autofree char *note = g_strdup_printf("The figures are %s.", weights_title(weights));
        map->figures[FIGURE_WEIGHT].title = map_keep(map, title);
        map->figures[FIGURE_WEIGHT].unit = "count";
        map->figures[FIGURE_WEIGHT].exponent = weights_exponent(weights);
        if (!g_str_equal(weights_title(weights), weights_name(weights)))
            map_note(map, note);
    }
}

Map *topology_measure(const TopologyInput *input)
{
    const CallTree *tree = input->graph->tree;
    g_autoptr(Nodes) nodes = nodes_new(tree, input->channels, input->depth);
    const Lives *lives = nodes_lives(nodes);
    g_autoptr(Bitset) counted = weights_counted(input->graph);
    g_autoptr(Bitset) inside = lives_within(lives, counted);
    g_autoptr(Bitset) reached = bitset_new(lives->count);
    g_autofree PartId *parts = g_new(PartId, nodes_count(nodes));
    for (NodeId id = 0; id < nodes_count(nodes); id++)
        parts[id] = NO_ID;
    const Survey survey = {input, nodes, lives, map_new(), counted, inside, reached, parts};

    describe_input(&survey);
    if (bitset_count(counted) < counted->size && lives->traces->len > 0)
        map_note(survey.map, "The graph is filtered, but CPU time is that of whole threads.");
    add_nodes(&survey);
    survey_messages(&survey);
    count_wakeups(&survey);
    count_lives(&survey);
    g_autoptr(Weights) waits = weights_new(tree, "wait", NULL, NULL);
    weigh_nodes(&survey, waits, FIGURE_WAIT);
    weigh_nodes(&survey, input->weights, FIGURE_WEIGHT);
    map_sort(survey.map);
    return survey.map;
}
