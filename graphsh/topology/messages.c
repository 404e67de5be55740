/* Puts every byte that went through a channel on one edge, once. A send's bytes go where its
 * deliveries went, and a read adds only the bytes that no recorded send explains. */
#include "collector/trace/id_table.h"
#include "graphsh/topology/keys.h"
#include "graphsh/topology/peers.h"
#include "graphsh/topology/survey.h"

typedef struct {
    LifeId reader, writer; /* the last to move bytes out of it and into it, or NO_ID */
    LifeId holder;         /* the last to use it in any way */
    PartId peer;           /* the untraced node beyond it, once that is needed */
    bool spoke_first;
} EndUse;

typedef struct {
    const Survey *survey;
    const Channels *channels;
    EndUse *uses;      /* by end */
    GHashTable *peers; /* PartId by key */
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

static void find_users(const Post *post)
{
    const Lives *lives = post->survey->lives;
    for (EndId id = 0; id < channels_count(post->channels); id++)
        post->uses[id] = (EndUse){NO_ID, NO_ID, NO_ID, NO_ID, false};
    for (InvocationId id = 0; id < tree_summary(lives->tree)->invocations; id++) {
        const EndId end = channels_end_of(post->channels, id);
        if (end == NO_ID)
            continue;
        EndUse *use = &post->uses[end];
        TreeCall call;
        /* A parent closes what it has handed to a child. */
        if (tree_role_of(lives->tree, id) != ROLE_CLOSE)
            use->holder = lives_of_invocation(lives, id);
        if (!is_transfer(lives->tree, id, &call))
            continue;
        if (use->reader == NO_ID && use->writer == NO_ID)
            use->spoke_first = call.role == ROLE_SEND;
        *(call.role == ROLE_SEND ? &use->writer : &use->reader) = use->holder;
    }
}

/* Who is at the other end, for bytes that no delivery accounts for. Whoever made a pipe or a pair
 * may have handed it to a program that is not traced, so that alone shows nothing. */
static LifeId find_far_life(const Post *post, EndId id, bool reads)
{
    const EndId peer = channels_end(post->channels, id)->peer;
    if (peer == NO_ID)
        return NO_ID;
    const EndUse *use = &post->uses[peer];
    const LifeId mover = reads ? use->reader : use->writer;
    const End *end = channels_end(post->channels, peer);
    if (mover != NO_ID || end->kind == CHANNEL_PIPE || end->kind == CHANNEL_EVENTFD)
        return mover;
    if (end->opening == OPENED_AS_PAIR)
        return reads ? use->writer : use->reader;
    return use->holder;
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
    const LifeId far = reader != NO_ID ? reader : find_far_life(post, end, true);
    const PartId to = far != NO_ID ? survey_reach(survey, far) : untraced_node(post, end, from);
    add_passage(post, end, (Passage){from, to, bytes, count == 0, false})->unread_bytes +=
        far != NO_ID ? bytes : 0;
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
    const LifeId far = find_far_life(post, end, false);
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
    const Post post = {survey, channels, uses, peers};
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
