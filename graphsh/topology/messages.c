#include "graphsh/topology/messages.h"

#include "graphsh/completeness/recorded.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/topology/keys.h"
#include "graphsh/topology/peers.h"

#include <unistd.h>

typedef struct {
    TaskId reader, writer; /* the last to move bytes out of it and into it, or NO_ID */
    TaskId holder;         /* the last to use it in any way */
    TaskId stream_user;    /* the one that made it its standard input or output, or NO_ID */
    bool has_other_users;  /* another node did so too, or a child may have inherited it */
    PartId peer;           /* the untraced node beyond it, once that is needed */
    bool spoke_first;
} EndUse;

typedef struct {
    const Measurement *measurement;
    const Channels *channels;
    EndUse *uses;           /* by end */
    GHashTable *peers;      /* PartId by key */
    bool sees_all_programs; /* no trace lost events, or ran a program untraced */
} Counter;

/* Bytes on their way along one edge. */
typedef struct {
    PartId from, to;
    uint64_t bytes;
    bool is_message; /* these are the first bytes of a message */
    bool inferred;
} EdgeBytes;

/* A send that never returned may have got some of its bytes through. */
static bool is_transfer(const CallTree *tree, InvocationId id, TreeCall *call)
{
    const Role role = tree_role_of(tree, id);
    if (role != ROLE_SEND && role != ROLE_RECEIVE)
        return false;
    *call = tree_call(tree, id);
    return call_moves_bytes(call) || (role == ROLE_SEND && !(call->flags & CALL_RETURNED));
}

/* The images that could have passed a descriptor on, by their leaders. */
static Bitset *find_parents(const Tasks *tasks)
{
    Bitset *parents = bitset_new(tasks->count);
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *task = &tasks->all[id];
        if (task->is_main && task->becomes == id && task->creator != NO_ID)
            bitset_add(parents, tasks->all[task->creator].leader);
    }
    return parents;
}

/* The channels attribute a dup of either end of a pipe to the reading end. */
static void see_dup(const Counter *counter, InvocationId id, EndId reading, const Bitset *parents)
{
    const Measurement *measurement = counter->measurement;
    const TreeCall call = tree_call(measurement->tree, id);
    const End *pipe = channels_end(counter->channels, reading);
    const uint32_t fd = (uint32_t)call.output;
    if (pipe->kind != CHANNEL_PIPE || pipe->peer == NO_ID || !call.output || fd > STDERR_FILENO)
        return;
    EndUse *use = &counter->uses[fd == STDIN_FILENO ? reading : pipe->peer];
    const TaskId user = measurement->tasks->all[tasks_of_invocation(measurement->tasks, id)].leader;
    use->has_other_users |=
        bitset_has(parents, user) ||
        (use->stream_user != NO_ID &&
         measurement->nodes->of_task[user] != measurement->nodes->of_task[use->stream_user]);
    use->stream_user = user;
}

static void find_users(const Counter *counter)
{
    const Tasks *tasks = counter->measurement->tasks;
    for (EndId id = 0; id < channels_count(counter->channels); id++)
        counter->uses[id] = (EndUse){NO_ID, NO_ID, NO_ID, .stream_user = NO_ID, .peer = NO_ID};
    g_autoptr(Bitset) parents = find_parents(tasks);
    const Bitset *calls = tree_calls_but_instant_locks(tasks->tree);
    BITSET_FOR_EACH(id, calls) {
        const EndId end = channels_end_of(counter->channels, id);
        if (end == NO_ID)
            continue;
        EndUse *use = &counter->uses[end];
        TreeCall call;
        /* A parent closes what it has handed to a child. */
        if (tree_role_of(tasks->tree, id) != ROLE_CLOSE)
            use->holder = tasks_of_invocation(tasks, id);
        if (tree_role_of(tasks->tree, id) == ROLE_DUP && counter->sees_all_programs)
            see_dup(counter, id, end, parents);
        if (!is_transfer(tasks->tree, id, &call))
            continue;
        if (use->reader == NO_ID && use->writer == NO_ID)
            use->spoke_first = call.role == ROLE_SEND;
        *(call.role == ROLE_SEND ? &use->writer : &use->reader) = use->holder;
    }
}

typedef struct {
    TaskId task; /* or NO_ID */
    bool inferred;
} FarEnd;

/* Who is at the other end, for bytes that no delivery accounts for. Whoever made a pipe or a pair
 * may have handed it to a program that is not traced, so that alone shows nothing. stdio's calls
 * are not recorded, but the dup that gave it a pipe is. */
static FarEnd find_far_end(const Counter *counter, EndId id, bool reads)
{
    const EndId peer = channels_end(counter->channels, id)->peer;
    if (peer == NO_ID)
        return (FarEnd){NO_ID, false};
    const EndUse *use = &counter->uses[peer];
    const TaskId mover = reads ? use->reader : use->writer;
    const End *end = channels_end(counter->channels, peer);
    const bool is_translated = end->translation == TRANSLATION_INFERRED;
    if (mover != NO_ID || end->kind == CHANNEL_EVENTFD)
        return (FarEnd){mover, is_translated};
    if (end->kind == CHANNEL_PIPE)
        return (FarEnd){use->has_other_users ? NO_ID : use->stream_user, true};
    if (end->opening == OPENED_AS_PAIR)
        return (FarEnd){reads ? use->writer : use->reader, false};
    return (FarEnd){use->holder, is_translated};
}

static PartId untraced_node(const Counter *counter, EndId id, PartId near)
{
    EndUse *use = &counter->uses[id];
    if (use->peer != NO_ID)
        return use->peer;
    Map *map = counter->measurement->map;
    const MapPart *contact = map_part(map, PART_NODE, near);
    const End *end = channels_end(counter->channels, id);
    g_auto(Peer) peer = peer_describe(end, use->spoke_first, contact->process);
    const char *host = peer.is_host_bound ? contact->host : "";
    const uint64_t key = key_add_text(0, peer.name);
    use->peer = id_table_get(counter->peers, key, key_add_text(0, host));
    if (use->peer == NO_ID) {
        use->peer =
            map_add_node(map, &(MapPart){.name = peer.name,
                                         .program = "",
                                         .host = host,
                                         .key = key,
                                         .loose_key = key_add_text(contact->key, peer.generic_name),
                                         .generic_name = peer.generic_name,
                                         .is_untraced = true,
                                         .is_client = peer_is_client(end, use->spoke_first)});
        id_table_set(counter->peers, key, key_add_text(0, host), use->peer);
        map_part(map, PART_NODE, use->peer)->figures[FIGURE_INSTANCES] = 1;
        map_part(map, PART_NODE, use->peer)->figures[FIGURE_CONNECTIONS] = 0;
        map->is_supplied[FIGURE_CONNECTIONS] = true;
    }
    MapPart *node = map_part(map, PART_NODE, use->peer);
    node->figures[FIGURE_CONNECTIONS]++;
    node->is_unpaired |= end->translation == TRANSLATION_UNDECIDED;
    return use->peer;
}

static MapPart *add_flow(const Counter *counter, EndId end, EdgeBytes flow)
{
    Map *map = counter->measurement->map;
    MapPart *edge = map_part(map, PART_EDGE, map_join(map, PART_EDGE, flow.from, flow.to));
    edge->figures[FIGURE_MESSAGES] += flow.is_message;
    edge->figures[FIGURE_BYTES] += flow.bytes;
    edge->inferred += flow.is_message && flow.inferred;
    edge->channels |= 1U << channels_end(counter->channels, end)->kind;
    return edge;
}

static void count_send(const Counter *counter, InvocationId id, EndId end, uint64_t bytes)
{
    const Measurement *measurement = counter->measurement;
    const TaskId sender = tasks_of_invocation(measurement->tasks, id);
    const bool is_counted = bitset_has(measurement->counted, id);
    if (!is_counted && bitset_has(measurement->inside, sender))
        return;
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(counter->channels, id, &count);
    TaskId reader = NO_ID;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_counted && !bitset_has(measurement->counted, deliveries[i].read))
            continue;
        const bool is_first = reader == NO_ID;
        const PartId from = measurement_reach(measurement, sender);
        reader = tasks_of_invocation(measurement->tasks, deliveries[i].read);
        add_flow(counter, end,
                 (EdgeBytes){from, measurement_reach(measurement, reader), deliveries[i].bytes,
                             is_first, deliveries[i].inferred});
        bytes -= MIN(bytes, deliveries[i].bytes);
    }
    if (!is_counted || bytes == 0)
        return;
    const PartId from = measurement_reach(measurement, sender);
    const FarEnd far = reader != NO_ID ? (FarEnd){reader, false} : find_far_end(counter, end, true);
    const bool is_traced = far.task != NO_ID;
    const PartId to =
        is_traced ? measurement_reach(measurement, far.task) : untraced_node(counter, end, from);
    const EdgeBytes rest = {from, to, bytes, count == 0, is_traced && far.inferred};
    add_flow(counter, end, rest)->unread_bytes += is_traced ? bytes : 0;
}

static void count_read(const Counter *counter, InvocationId id, EndId end, uint64_t bytes)
{
    const Measurement *measurement = counter->measurement;
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(counter->channels, id, &count);
    for (uint32_t i = 0; i < count; i++)
        bytes -= MIN(bytes, deliveries[i].bytes);
    if (bytes == 0)
        return;
    const PartId to = measurement_reach(measurement, tasks_of_invocation(measurement->tasks, id));
    const TaskId far = find_far_end(counter, end, false).task;
    const PartId from =
        far != NO_ID ? measurement_reach(measurement, far) : untraced_node(counter, end, to);
    add_flow(counter, end, (EdgeBytes){from, to, bytes, true, far != NO_ID})->by_reads++;
}

void messages_count(const Measurement *measurement, const Channels *channels)
{
    if (!measurement->map->is_supplied[FIGURE_MESSAGES])
        return;
    g_autofree EndUse *uses = g_new0(EndUse, channels_count(channels));
    g_autoptr(GHashTable) peers = id_table_new();
    g_autofree char *flaw = recorded_find_flaw(measurement->tree, GROUP_THREAD);
    const Counter counter = {measurement, channels, uses, peers, !flaw};
    find_users(&counter);
    for (InvocationId id = 0; id < measurement->counted->size; id++) {
        const EndId end = channels_end_of(channels, id);
        TreeCall call;
        if (end == NO_ID || !is_transfer(measurement->tree, id, &call))
            continue;
        if (call.role == ROLE_SEND)
            count_send(&counter, id, end, (uint64_t)MAX(call.result, 0));
        else if (bitset_has(measurement->counted, id))
            count_read(&counter, id, end, (uint64_t)call.result);
    }
}
