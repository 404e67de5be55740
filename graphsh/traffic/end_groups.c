#include "graphsh/traffic/end_groups.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/traffic/addresses.h"

enum { MOST_COMPARED_SIZES = 64 };

static void free_group(void *data)
{
    EndGroup *group = data;
    g_array_unref(group->ends);
    g_clear_pointer(&group->transcripts, g_array_unref);
    g_clear_pointer(&group->turn_sizes, g_hash_table_unref);
    for (AnchorIndex index = 0; index < INDEX_COUNT; index++)
        for (int is_turn = 0; is_turn < 2; is_turn++)
            g_clear_pointer(&group->anchors[index][is_turn], g_array_unref);
    g_free(group);
}

/* How many such ends have each local address, by network. */
static GHashTable *count_local_addresses(const Traffic *traffic, EndFilter *is_wanted)
{
    GHashTable *counts = id_table_new();
    FOR_EACH(const EndState, state, traffic->ends) {
        if (!is_wanted(traffic, state) || state->end.opening != OPENED_UNSEEN)
            continue;
        const uint64_t local = text_key(traffic, state->end.local);
        const uint32_t count = id_table_get(counts, network_key(state), local);
        id_table_set(counts, network_key(state), local, count == NO_ID ? 1 : count + 1);
    }
    return counts;
}

/* Where the opening was not recorded, a client is known by a high port that it has to itself. */
static bool is_client(const Traffic *traffic, const EndState *state, GHashTable *local_counts)
{
    if (state->end.opening != OPENED_UNSEEN)
        return state->end.opening == OPENED_BY_CONNECT;
    return address_has_high_port(state->end.local) &&
           (!address_has_high_port(state->end.remote) ||
            id_table_get(local_counts, network_key(state), text_key(traffic, state->end.local)) ==
                1);
}

static uint64_t group_key(const Traffic *traffic, const End *end, bool of_client)
{
    if (of_client)
        return text_key(traffic, end->remote);
    g_autofree char *interface = address_interface(end->remote);
    g_autofree char *both = g_strconcat(end->local, " ", interface, NULL);
    return text_key(traffic, both);
}

static void add_end(EndGroup *group, const Traffic *traffic, EndId id)
{
    const TraceEnds *input = input_at(traffic, end_at(traffic, id)->input);
    g_array_append_val(group->ends, id);
    group->from_ns =
        MAX(group->from_ns, bounded_ns(input->origin_ns + trace_summary(input->trace)->start_ns));
    group->to_ns = MIN(group->to_ns, bounded_ns(input->end_ns));
}

static int compare_groups(const void *left, const void *right)
{
    const EndState *a = (*(EndGroup *const *)left)->first, *b = (*(EndGroup *const *)right)->first;
    return COMPARE(a->input, b->input) ?: COMPARE(a->first_ns, b->first_ns);
}

/* Ends are paired before the clocks are aligned, and again afterwards. Both times must agree, so
 * the order cannot depend on how the traces' calls are interleaved. */
static void put_in_order(GPtrArray *side)
{
    g_ptr_array_sort(side, compare_groups);
    for (guint i = 0; i < side->len; i++)
        ((EndGroup *)side->pdata[i])->number = i;
}

EndGroups end_groups_new(const Traffic *traffic, EndFilter *is_wanted)
{
    EndGroups groups = {.traffic = traffic,
                        .members = bitset_new(traffic->ends->len),
                        .clients = g_ptr_array_new_with_free_func(free_group),
                        .servers = g_ptr_array_new_with_free_func(free_group)};
    g_autoptr(GHashTable) local_counts = count_local_addresses(traffic, is_wanted);
    g_autoptr(GHashTable) numbers = id_table_new();
    for (EndId id = 0; id < traffic->ends->len; id++) {
        const EndState *state = end_at(traffic, id);
        if (!is_wanted(traffic, state))
            continue;
        bitset_add(groups.members, id);
        const bool of_client = is_client(traffic, state, local_counts);
        GPtrArray *side = of_client ? groups.clients : groups.servers;
        const uint64_t key = group_key(traffic, &state->end, of_client);
        uint32_t number = id_table_get(numbers, network_key(state), key);
        if (number == NO_ID) {
            number = side->len;
            const EndGroup group = {number, of_client, state, ARRAY_OF(EndId),
                                    .to_ns = UNBOUNDED_NS};
            g_ptr_array_add(side, g_memdup2(&group, sizeof group));
            id_table_set(numbers, network_key(state), key, number);
        }
        add_end(side->pdata[number], traffic, id);
    }
    put_in_order(groups.clients);
    put_in_order(groups.servers);
    return groups;
}

void end_groups_clear(EndGroups *groups)
{
    g_ptr_array_unref(groups->clients);
    g_ptr_array_unref(groups->servers);
    g_free(groups->members);
    g_free(groups->transfers);
    g_free(groups->bounds);
}

static size_t bucket_of_member(const void *members, const Transfer *transfer)
{
    return transfer->kind != TRANSFER_EMPTY && bitset_has(members, transfer->end) ? transfer->end
                                                                                  : SIZE_MAX;
}

static void count_side(const EndGroups *groups, GPtrArray *side)
{
    for (guint i = 0; i < side->len; i++) {
        EndGroup *group = side->pdata[i];
        FOR_EACH(const EndId, id, group->ends)
            for (uint32_t at = groups->bounds[*id]; at < groups->bounds[*id + 1]; at++) {
                group->transfers++;
                group->bytes +=
                    g_array_index(groups->traffic->transfers, Transfer, groups->transfers[at])
                        .bytes;
            }
    }
}

void end_groups_count_transfers(EndGroups *groups)
{
    if (groups->bounds)
        return;
    const uint32_t ends = groups->traffic->ends->len;
    groups->bounds = g_new0(uint32_t, ends + 1);
    groups->transfers = transfers_fill_buckets(groups->traffic, bucket_of_member, groups->members,
                                               groups->bounds, ends);
    count_side(groups, groups->clients);
    count_side(groups, groups->servers);
}

static int compare_openings(const void *left, const void *right)
{
    const Transcript *a = left, *b = right;
    return COMPARE(a->opened_ns, b->opened_ns);
}

void end_group_read(EndGroups *groups, EndGroup *group)
{
    if (group->transcripts)
        return;
    end_groups_count_transfers(groups);
    group->transcripts = ARRAY_OF(Transcript);
    g_array_set_clear_func(group->transcripts, (GDestroyNotify)transcript_clear);
    group->are_all_whole = true;
    FOR_EACH(const EndId, id, group->ends) {
        const uint32_t *bound = &groups->bounds[*id];
        Transcript transcript = transcript_new(groups->traffic, *id, group->is_client,
                                               groups->transfers + bound[0], bound[1] - bound[0]);
        if (transcript.count == 0) {
            transcript_clear(&transcript);
            continue;
        }
        group->are_all_whole &= transcript.is_whole;
        g_array_append_val(group->transcripts, transcript);
    }
    g_array_sort(group->transcripts, compare_openings);
}

static int compare_times(const void *left, const void *right)
{
    const Anchor *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

static int compare_ports(const void *left, const void *right)
{
    const Anchor *a = left, *b = right;
    return COMPARE(a->transcript->client_port, b->transcript->client_port) ?: compare_times(a, b);
}

static GArray *list_anchors(const EndGroup *group, AnchorIndex index, bool of_turns)
{
    GArray *anchors = ARRAY_OF(Anchor);
    FOR_EACH(const Transcript, transcript, group->transcripts) {
        if (!of_turns && transcript->is_whole)
            g_array_append_vals(anchors, &(Anchor){transcript->opened_ns, transcript, NO_ID}, 1);
        for (uint32_t i = 0; of_turns && i < transcript->count; i++)
            if (transcript->steps[i].opens_turn)
                g_array_append_vals(anchors, &(Anchor){transcript->steps[i].time_ns, transcript, i},
                                    1);
    }
    g_array_sort(anchors, index == BY_PORT ? compare_ports : compare_times);
    return anchors;
}

AnchorRun end_group_find_anchors(EndGroup *group, const Anchor *own, AnchorIndex index)
{
    const bool is_turn = own->step != NO_ID;
    if (is_turn && own->transcript->is_whole && group->are_all_whole)
        return (AnchorRun){0};
    GArray **anchors = &group->anchors[index][is_turn];
    if (!*anchors)
        *anchors = list_anchors(group, index, is_turn);
    const Anchor *all = (const Anchor *)(*anchors)->data;
    const uint32_t count = (*anchors)->len;
    if (index == BY_TIME || count == 0)
        return (AnchorRun){all, count};
    const uint16_t port = own->transcript->client_port;
    const uint32_t first = BISECT(i, 0, count, all[i].transcript->client_port < port);
    const uint32_t end = BISECT(i, first, count, all[i].transcript->client_port == port);
    return (AnchorRun){all + first, end - first};
}

uint32_t anchor_run_find(AnchorRun run, int64_t time_ns)
{
    return BISECT(i, 0, run.count, run.all[i].time_ns < time_ns);
}

/* Each is the bytes that went each way from one turn's opening to the next. */
static void add_turn_sizes(GHashTable *sizes, const Transcript *transcript)
{
    uint32_t moved[2] = {0};
    for (uint32_t i = 0; i < transcript->count; i++) {
        const TranscriptStep *step = &transcript->steps[i];
        moved[step->kind ^ transcript->is_client] += step->bytes;
        if (i + 1 < transcript->count && !step[1].opens_turn)
            continue;
        g_hash_table_add(sizes, GSIZE_TO_POINTER((uint64_t)moved[0] * 0x9e3779b1 + moved[1]));
        moved[0] = moved[1] = 0;
    }
}

static GHashTable *turn_sizes_of(EndGroup *group)
{
    if (!group->turn_sizes) {
        group->turn_sizes = g_hash_table_new(NULL, NULL);
        FOR_EACH(const Transcript, transcript, group->transcripts)
            add_turn_sizes(group->turn_sizes, transcript);
    }
    return group->turn_sizes;
}

bool end_groups_share_sizes(EndGroup *a, EndGroup *b)
{
    const bool a_has_fewer =
        g_hash_table_size(turn_sizes_of(a)) < g_hash_table_size(turn_sizes_of(b));
    GHashTableIter fewer;
    g_hash_table_iter_init(&fewer, (a_has_fewer ? a : b)->turn_sizes);
    void *size = NULL;
    for (int i = 0; i < MOST_COMPARED_SIZES && g_hash_table_iter_next(&fewer, &size, NULL); i++)
        if (g_hash_table_contains((a_has_fewer ? b : a)->turn_sizes, size))
            return true;
    return false;
}
