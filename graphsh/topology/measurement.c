#include "graphsh/topology/measurement.h"

PartId measurement_part(const Measurement *measurement, TaskId task)
{
    const NodeId id = measurement->nodes->of_task[task];
    if (measurement->parts[id] == NO_ID) {
        const Node *node = nodes_get(measurement->nodes, id);
        const char *process = nodes_get(measurement->nodes, node->process)->name;
        measurement->parts[id] =
            map_add_node(measurement->map,
                         &(MapPart){.name = node->name,
                                    .program = node->program,
                                    .host = node->host,
                                    .key = node->key,
                                    .process = measurement->tasks->all[task].trace ? process : NULL,
                                    .is_outside = !bitset_has(measurement->inside, task)});
    }
    return measurement->parts[id];
}

PartId measurement_reach(const Measurement *measurement, TaskId task)
{
    bitset_add(measurement->reached, task);
    return measurement_part(measurement, task);
}
