/* Puts every byte that went through a channel on one edge, once. A send's bytes go where its
 * deliveries went, and a read adds only the bytes that no recorded send explains. */
#include "common/id_table.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/topology/keys.h"
#include "graphsh/topology/peers.h"
#include "graphsh/topology/survey.h"

#include <unistd.h>

typedef struct {
    LifeId reader, writer; /* the last to move bytes out of it and into it, or NO_ID */
    LifeId holder;         /* the last to use it in any way */
    LifeId stream_user;    /* the one that made it its standard input or output, or NO_ID */
    bool has_other_users;  /* so may another node have, or a process that inherited it */
    PartId peer;           /* the untraced node beyond it, once that is needed */
    bool spoke_first;
} EndUse;

typedef struct {
    const Survey *survey;
    const Channels *channels;
    EndUse *uses;           /* by end */
    GHashTable *peers;      /* PartId by key */
    bool sees_all_programs; /* no trace lost events, or ran a program untraced */
} Post;

/* Bytes on their way along one edge. */
typedef struct {
    PartId from, to;
    uint64_t bytes;
    bool is_message; /* these are its first */
    bool inferred;
} Passage;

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
static Bitset *find_parents(const Lives *lives)
{
    Bitset *parents = bitset_new(lives->count);
    for (LifeId id = 0; id < lives->count; id++) {
        const Life *life = &lives->all[id];
        if (life->is_main && life->becomes == id && life->creator != NO_ID)
            bitset_add(parents, lives->all[life->creator].leader);
    }
    return parents;
}

/* A dup of either half of a pipe is put down to its reading end. */
static void see_dup(const Post *post, InvocationId id, EndId reading, const Bitset *parents)
{
    const Survey *survey = post->survey;
    const TreeCall call = tree_call(survey->lives->tree, id);
    const End *pipe = channels_end(post->channels, reading);
    const uint32_t fd = (uint32_t)call.output;
    if (pipe->kind != CHANNEL_PIPE || pipe->peer == NO_ID || !call.output || fd > STDERR_FILENO)
        return;
    EndUse *use = &post->uses[fd == STDIN_FILENO ? reading : pipe->peer];
    const LifeId user = survey->lives->all[lives_of_invocation(survey->lives, id)].leader;
    use->has_other_users |=
        bitset_has(parents, user) ||
        (use->stream_user != NO_ID &&
         nodes_of_life(survey->nodes, user) != nodes_of_life(survey->nodes, use->stream_user));
    use->stream_user = user;
}

static void find_users(const Post *post)
{
    const Lives *lives = post->survey->lives;
    for (EndId id = 0; id < channels_count(post->channels); id++)
        post->uses[id] = (EndUse){NO_ID, NO_ID, NO_ID, .stream_user = NO_ID, .peer = NO_ID};
    g_autoptr(Bitset) parents = find_parents(lives);
    for (InvocationId id = 0; id < tree_summary(lives->tree)->invocations; id++) {
        const EndId end = channels_end_of(post->channels, id);
        if (end == NO_ID)
            continue;
        EndUse *use = &post->uses[end];
        TreeCall call;
        /* A parent closes what it has handed to a child. */
        if (tree_role_of(lives->tree, id) != ROLE_CLOSE)
            use->holder = lives_of_invocation(lives, id);
        if (tree_role_of(lives->tree, id) == ROLE_DUP && post->sees_all_programs)
            see_dup(post, id, end, parents);
        if (!is_transfer(lives->tree, id, &call))
            continue;
        if (use->reader == NO_ID && use->writer == NO_ID)
            use->spoke_first = call.role == ROLE_SEND;
        *(call.role == ROLE_SEND ? &use->writer : &use->reader) = use->holder;
    }
}

typedef struct {
    LifeId life; /* or NO_ID */
    bool inferred;
} FarEnd;

/* Who is at the other end, for bytes that no delivery accounts for. Whoever made a pipe or a pair
 * may have handed it to a program that is not traced, so that alone shows nothing. stdio's calls
 * are not recorded, but the dup that gave it a pipe is. */
static FarEnd find_far_end(const Post *post, EndId id, bool reads)
{
    const EndId peer = channels_end(post->channels, id)->peer;
    if (peer == NO_ID)
        return (FarEnd){NO_ID, false};
    const EndUse *use = &post->uses[peer];
    const LifeId mover = reads ? use->reader : use->writer;
    const End *end = channels_end(post->channels, peer);
    if (mover != NO_ID || end->kind == CHANNEL_EVENTFD)
        return (FarEnd){mover, false};
    if (end->kind == CHANNEL_PIPE)
        return (FarEnd){use->has_other_users ? NO_ID : use->stream_user, true};
    if (end->opening == OPENED_AS_PAIR)
        return (FarEnd){reads ? use->writer : use->reader, false};
    return (FarEnd){use->holder, false};
}

static PartId untraced_node(const Post *post, EndId id, PartId near)
{
    EndUse *use = &post->uses[id];
    if (use->peer != NO_ID)
        return use->peer;
    Map *map = post->survey->map;
    const Part *contact = map_part(map, PART_NODE, near);
    const End *end = channels_end(post->channels, id);
    g_auto(Peer) peer = peer_describe(end, use->spoke_first, contact->process);
    const char *host = peer.is_host_bound ? contact->host : "";
    const uint64_t key = key_add_text(0, peer.name);
    use->peer = id_table_get(post->peers, key, key_add_text(0, host));
    if (use->peer == NO_ID) {
        use->peer = map_add_node(map, &(Part){.name = peer.name,
                                              .program = "",
                                              .host = host,
                                              .key = key,
                                              .loose_key = key_add_text(contact->key, peer.family),
                                              .family = peer.family,
                                              .is_untraced = true,
                                              .is_client = !use->spoke_first});
        id_table_set(post->peers, key, key_add_text(0, host), use->peer);
        map_part(map, PART_NODE, use->peer)->figures[FIGURE_INSTANCES] = 1;
        map_part(map, PART_NODE, use->peer)->figures[FIGURE_CONNECTIONS] = 0;
        map->is_supplied[FIGURE_CONNECTIONS] = true;
    }
    map_part(map, PART_NODE, use->peer)->figures[FIGURE_CONNECTIONS]++;
    return use->peer;
}

static Part *add_passage(const Post *post, EndId end, Passage passage)
{
    Map *map = post->survey->map;
    Part *edge = map_part(map, PART_EDGE, map_join(map, PART_EDGE, passage.from, passage.to));
    edge->figures[FIGURE_MESSAGES] += passage.is_message;
    edge->figures[FIGURE_BYTES] += passage.bytes;
    edge->inferred += passage.is_message && passage.inferred;
    edge->channels |= 1U << channels_end(post->channels, end)->kind;
    return edge;
}

static void count_send(const Post *post, InvocationId id, EndId end, uint64_t bytes)
{
    const Survey *survey = post->survey;
    const LifeId sender = lives_of_invocation(survey->lives, id);
    const bool is_counted = bitset_has(survey->counted, id);
    if (!is_counted && bitset_has(survey->inside, sender))
        return;
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(post->channels, id, &count);
    LifeId reader = NO_ID;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_counted && !bitset_has(survey->counted, deliveries[i].read))
            continue;
        const bool is_first = reader == NO_ID;
        const PartId from = survey_reach(survey, sender);
        reader = lives_of_invocation(survey->lives, deliveries[i].read);
        add_passage(post, end,
                    (Passage){from, survey_reach(survey, reader), deliveries[i].bytes, is_first,
                              deliveries[i].inferred});
        bytes -= MIN(bytes, deliveries[i].bytes);
    }
    if (!is_counted || bytes == 0)
        return;
    const PartId from = survey_reach(survey, sender);
    const FarEnd far = reader != NO_ID ? (FarEnd){reader, false} : find_far_end(post, end, true);
    const bool is_traced = far.life != NO_ID;
    const PartId to = is_traced ? survey_reach(survey, far.life) : untraced_node(post, end, from);
    const Passage rest = {from, to, bytes, count == 0, is_traced && far.inferred};
    add_passage(post, end, rest)->unread_bytes += is_traced ? bytes : 0;
}

static void count_read(const Post *post, InvocationId id, EndId end, uint64_t bytes)
{
    const Survey *survey = post->survey;
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(post->channels, id, &count);
    for (uint32_t i = 0; i < count; i++)
        bytes -= MIN(bytes, deliveries[i].bytes);
    if (bytes == 0)
        return;
    const PartId to = survey_reach(survey, lives_of_invocation(survey->lives, id));
    const LifeId far = find_far_end(post, end, false).life;
    const PartId from = far != NO_ID ? survey_reach(survey, far) : untraced_node(post, end, to);
    add_passage(post, end, (Passage){from, to, bytes, true, far != NO_ID})->by_reads++;
}

void survey_messages(const Survey *survey)
{
    const Channels *channels = survey->input->channels;
    if (!survey->map->is_supplied[FIGURE_MESSAGES])
        return;
    g_autofree EndUse *uses = g_new0(EndUse, channels_count(channels));
    g_autoptr(GHashTable) peers = id_table_new();
    g_autofree char *flaw = recorded_find_flaw(survey->lives->tree, GROUP_THREAD);
    const Post post = {survey, channels, uses, peers, !flaw};
    find_users(&post);
    for (InvocationId id = 0; id < survey->counted->size; id++) {
        const EndId end = channels_end_of(channels, id);
        TreeCall call;
        if (end == NO_ID || !is_transfer(survey->lives->tree, id, &call))
            continue;
        if (call.role == ROLE_SEND)
            count_send(&post, id, end, (uint64_t)MAX(call.result, 0));
        else if (bitset_has(survey->counted, id))
            count_read(&post, id, end, (uint64_t)call.result);
    }
}
