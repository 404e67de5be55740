#include "graphsh/topology/topology.h"

#include "common/order.h"
#include "graphsh/topology/messages.h"

#include <string.h>

static int compare_nodes(const Node *a, const Node *b)
{
    return COMPARE(a->tier, b->tier) ?: COMPARE(a->generation, b->generation) ?: strcmp(a->name, b->name);
}

static int compare_listed_order(const void *left, const void *right, void *data)
{
    const Nodes *nodes = data;
    const NodeId a = nodes->of_task[*(const TaskId *)left];
    const NodeId b = nodes->of_task[*(const TaskId *)right];
    const NodeId process_a = nodes_get(nodes, a)->process, process_b = nodes_get(nodes, b)->process;
    if (process_a != process_b)
        return compare_nodes(nodes_get(nodes, process_a), nodes_get(nodes, process_b));
    if (a == process_a || b == process_b)
        return (b == process_b) - (a == process_a);
    return compare_nodes(nodes_get(nodes, a), nodes_get(nodes, b));
}

/* A client comes before its server, a process before its threads, and a creator before what it
 * made. Which thread happened to start first makes no difference. */
static void add_nodes(const Measurement *measurement)
{
    g_autoptr(Bitset) seen = bitset_new(nodes_count(measurement->nodes));
    g_autoptr(GArray) firsts = ARRAY_OF(TaskId);
    BITSET_FOR_EACH(task, measurement->inside) {
        if (!bitset_has(seen, measurement->nodes->of_task[task]))
            g_array_append_val(firsts, task);
        bitset_add(seen, measurement->nodes->of_task[task]);
    }
    g_array_sort_with_data(firsts, compare_listed_order, (void *)measurement->nodes);
    for (guint i = 0; i < firsts->len; i++)
        measurement_part(measurement, g_array_index(firsts, TaskId, i));
}

static uint64_t *figure_of(const Measurement *measurement, TaskId task, Figure figure)
{
    return &map_part(measurement->map, PART_NODE, measurement_part(measurement, task))
                ->figures[figure];
}

static void add_to(uint64_t *figure, uint64_t amount)
{
    *figure = *figure == FIGURE_UNKNOWN ? amount : *figure + amount;
}

static void weigh_nodes(const Measurement *measurement, const Weights *weights, Figure figure)
{
    const CallTree *tree = measurement->tree;
    if (!weights)
        return;
    measurement->map->is_supplied[figure] = true;
    BITSET_FOR_EACH(task, measurement->inside)
        if (figure != FIGURE_WAIT || measurement->tasks->all[task].trace)
            add_to(figure_of(measurement, task, figure), 0);
    BITSET_FOR_EACH(id, measurement->counted) {
        const uint64_t weight = tree_ends_stack(tree, id) ? weights_of(weights, id) : 0;
        if (weight > 0)
            add_to(figure_of(measurement, tasks_of_invocation(measurement->tasks, id), figure),
                   weight);
    }
}

static void count_wakeups(const Measurement *measurement, const Causes *causes)
{
    const Tasks *tasks = measurement->tasks;
    for (InvocationId id = 0; id < measurement->counted->size; id++) {
        const Cause cause = causes_find(causes, id);
        if (cause.kind != CAUSE_SIGNAL && cause.kind != CAUSE_POST && cause.kind != CAUSE_FUTEX)
            continue;
        const TaskId waker = tasks_of_invocation(tasks, cause.cause);
        if (!bitset_has(measurement->counted,
                        bitset_has(measurement->inside, waker) ? cause.cause : id))
            continue;
        const PartId from = measurement_reach(measurement, waker);
        const PartId to = measurement_reach(measurement, tasks_of_invocation(tasks, id));
        MapPart *edge =
            map_part(measurement->map, PART_EDGE, map_join(measurement->map, PART_EDGE, from, to));
        add_to(&edge->figures[FIGURE_WAKEUPS], 1);
        edge->inferred += cause.inferred;
    }
}

typedef struct {
    uint64_t time_ns;
    TaskId task;
    int delta;
} AliveChange;

static int compare_changes(const void *left, const void *right)
{
    const AliveChange *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: a->delta - b->delta;
}

static void count_alive(const Measurement *measurement)
{
    g_autoptr(GArray) changes = ARRAY_OF(AliveChange);
    BITSET_FOR_EACH(id, measurement->reached) {
        const Task *task = &measurement->tasks->all[id];
        const AliveChange span[] = {{task->start_ns, id, 1},
                                    {MAX(task->end_ns, task->start_ns + 1), id, -1}};
        if (task->trace)
            g_array_append_vals(changes, span, 2);
    }
    g_array_sort(changes, compare_changes);
    g_autofree int64_t *alive = g_new0(int64_t, nodes_count(measurement->nodes));
    for (guint i = 0; i < changes->len; i++) {
        const AliveChange *change = &g_array_index(changes, AliveChange, i);
        const int64_t now = alive[measurement->nodes->of_task[change->task]] += change->delta;
        uint64_t *most = figure_of(measurement, change->task, FIGURE_ALIVE);
        add_to(most, 0);
        *most = MAX(*most, (uint64_t)MAX(now, 0));
    }
}

static void count_tasks(const Measurement *measurement)
{
    Map *map = measurement->map;
    /* If the graph has only some of a node's threads, only those are counted. */
    BITSET_FOR_EACH(id, measurement->reached)
        if (!map_part(map, PART_NODE, measurement_part(measurement, id))->is_outside)
            bitset_remove(measurement->reached, id);
    bitset_unite(measurement->reached, measurement->inside);
    BITSET_FOR_EACH(id, measurement->reached)
        add_to(figure_of(measurement, id, FIGURE_INSTANCES), 1);
    count_alive(measurement);
    BITSET_FOR_EACH(id, measurement->inside) {
        const Task *task = &measurement->tasks->all[id];
        map_part(map, PART_NODE, measurement_part(measurement, id))->lacks_cpu |=
            !task->has_all_cpu;
        if (task->cpu_ns > 0)
            add_to(figure_of(measurement, id, FIGURE_CPU), task->cpu_ns);
        const PartId creator = task->creator == NO_ID
                                   ? NO_ID
                                   : measurement->parts[measurement->nodes->of_task[task->creator]];
        if (creator == NO_ID)
            continue;
        const PartId creation =
            map_join(map, PART_CREATION, creator, measurement_part(measurement, id));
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
        {GROUP_SOCKET, FIGURE_MESSAGES,
         "A trace was recorded without --watch socket, so its messages are missing."},
        {GROUP_LOCK, FIGURE_WAKEUPS,
         "A trace was recorded without --watch lock, so its wake-ups are missing."},
        {GROUP_THREAD, FIGURE_CREATED,
         "A trace was recorded without --watch thread, so the stacks that created its threads are "
         "missing."},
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
        map_note(map, "A recording lost events, so counts may be too low.");
}

static void describe_input(const Measurement *measurement, const Weights *weights)
{
    Map *map = measurement->map;
    const Tasks *tasks = measurement->tasks;
    map->is_supplied[FIGURE_INSTANCES] = true;
    for (guint i = 0; i < tasks->traces->len; i++)
        note_trace(map, tasks->traces->pdata[i]);
    if (tasks->count > 0 && !tasks->all[tasks->count - 1].trace)
        map_note(map, "Imported stacks show no creation, message or wake-up; their threads are "
                      "grouped by start routine and name.");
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

static void locate_threads(const Measurement *measurement)
{
    const Tasks *tasks = measurement->tasks;
    const uint32_t count = tree_summary(measurement->tree)->threads;
    PartId *nodes = measurement->map->node_of_thread = g_new(PartId, count);
    for (TreeThreadId id = 0; id < count; id++)
        nodes[id] =
            measurement
                ->parts[measurement->nodes->of_task[tasks->all[tasks->of_thread[id]].becomes]];
}

Map *topology_measure(Context *context, const Graph *graph, uint32_t depth, const Weights *weights)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Nodes) nodes = nodes_new(tree, context_channels(context), depth);
    const Tasks *tasks = nodes->tasks;
    g_autoptr(Bitset) counted = weights_counted(graph);
    g_autoptr(Bitset) inside = tasks_within(tasks, counted);
    g_autoptr(Bitset) reached = bitset_new(tasks->count);
    g_autofree PartId *parts = no_ids_new(nodes_count(nodes));
    const Measurement measurement = {tree,    nodes,  tasks,   map_new(),
                                     counted, inside, reached, parts};

    describe_input(&measurement, weights);
    if (bitset_count(counted) < counted->size && tasks->traces->len > 0)
        map_note(measurement.map, "The graph is filtered, but CPU time is that of whole threads.");
    add_nodes(&measurement);
    messages_count(&measurement, context_channels(context));
    count_wakeups(&measurement, context_causes(context));
    count_tasks(&measurement);
    g_autoptr(Weights) waits = weights_new(tree, "wait", NULL, NULL);
    weigh_nodes(&measurement, waits, FIGURE_WAIT);
    weigh_nodes(&measurement, weights, FIGURE_WEIGHT);
    locate_threads(&measurement);
    map_sort(measurement.map);
    return measurement.map;
}
