#include "graphsh/traffic/candidates.h"

#include "graphsh/traffic/peeling.h"

enum {
    MOST_RIVALS = 1024,      /* anchors that are tried beside one */
    TELLING_AGREEMENTS = 24, /* which ends of different connections do not reach by chance */
};

typedef struct {
    int64_t shifts[2]; /* as the client's fit has them */
    bool is_aligned;   /* it fits with no other shifts */
} Alignment;

/* Of a group that has links. */
typedef struct {
    uint32_t side;         /* in the peeling */
    uint32_t without_peer; /* its ends that are neither paired nor have a candidate */
    uint64_t reached;      /* the ends in the groups that it is linked to */
} GroupState;

struct Candidates {
    Traffic *traffic;
    AnchorIndex index;
    Peeling *peeling;
    GArray *alignments; /* by pair in the peeling */
    GHashTable *groups; /* GroupState by EndGroup */
};

Candidates *candidates_new(Traffic *traffic, AnchorIndex index)
{
    Candidates *candidates = g_new(Candidates, 1);
    *candidates = (Candidates){traffic, index, peeling_new(traffic->ends->len), ARRAY_OF(Alignment),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return candidates;
}

void candidates_free(Candidates *candidates)
{
    peeling_free(candidates->peeling);
    g_array_unref(candidates->alignments);
    g_hash_table_unref(candidates->groups);
    g_free(candidates);
}

static const End *end_of(const Candidates *candidates, const Transcript *transcript)
{
    return &end_at(candidates->traffic, transcript->id)->end;
}

static bool is_paired(const Candidates *candidates, const Transcript *transcript)
{
    return end_of(candidates, transcript)->translation == TRANSLATION_INFERRED;
}

static bool has_one_listener(const Traffic *traffic, const EndGroup *group)
{
    EndId listener = NO_ID;
    FOR_EACH(const EndId, id, group->ends) {
        const EndState *state = end_at(traffic, *id);
        if (state->end.opened_by == NO_ID)
            continue;
        if (listener != NO_ID && state->listener != listener)
            return false;
        listener = state->listener;
    }
    return true;
}

/* A connect may return while it is in progress, but it is over once a byte moves. */
static OpeningSpan opening_of(const Traffic *traffic, const Transcript *transcript)
{
    if (!transcript->is_whole)
        return (OpeningSpan){-UNBOUNDED_NS, UNBOUNDED_NS};
    return transcript->is_client
               ? (OpeningSpan){transcript->opened_ns, transcript->steps->time_ns}
               : (OpeningSpan){bounded_ns(end_at(traffic, transcript->id)->accept_start_ns),
                               transcript->opened_ns};
}

static GroupState *state_of(Candidates *candidates, const EndGroup *group)
{
    GroupState *state = g_hash_table_lookup(candidates->groups, group);
    if (state)
        return state;
    state = g_new0(GroupState, 1);
    state->side =
        peeling_add_side(candidates->peeling,
                         candidates->index == BY_TIME &&
                             (group->is_client || has_one_listener(candidates->traffic, group)));
    FOR_EACH(const Transcript, transcript, group->transcripts)
        if (!is_paired(candidates, transcript)) {
            peeling_add_end(candidates->peeling, transcript->id, state->side,
                            opening_of(candidates->traffic, transcript));
            state->without_peer++;
        }
    g_hash_table_insert(candidates->groups, (void *)group, state);
    return state;
}

/* An end need have no peer in `other` if it was used outside that group's recording. */
static void excuse_unrecorded(Candidates *candidates, const EndGroup *group, const EndGroup *other,
                              OffsetRange offset)
{
    state_of(candidates, group)->reached += other->transcripts->len;
    const int64_t offset_ns = CLAMP(0, offset.low_ns, offset.high_ns);
    FOR_EACH(const Transcript, transcript, group->transcripts) {
        const int64_t first_ns = transcript->opened_ns + offset_ns;
        const int64_t last_ns = transcript->steps[transcript->count - 1].time_ns + offset_ns;
        if (transcript->is_whole ? first_ns < other->from_ns || last_ns > other->to_ns
                                 : last_ns < other->from_ns || first_ns > other->to_ns)
            peeling_excuse(candidates->peeling, transcript->id);
    }
}

/* When the server's like step may have been, by the client's clock: between the client's last write
 * and its next read. */
static OffsetRange find_window(const Anchor *anchor)
{
    const Transcript *client = anchor->transcript;
    OffsetRange window = {-UNBOUNDED_NS, UNBOUNDED_NS};
    uint32_t step = anchor->step == NO_ID ? 0 : anchor->step;
    if (anchor->step == NO_ID || client->steps[step].kind == TRANSFER_WRITE)
        window.low_ns = anchor->time_ns;
    while (step < client->count && client->steps[step].kind == TRANSFER_WRITE)
        step++;
    if (step < client->count)
        window.high_ns = client->steps[step].time_ns;
    return window;
}

static void add_fit(Candidates *candidates, const GroupLink *link, EndId client, EndId server,
                    const TranscriptFit *fit)
{
    Peeling *peeling = candidates->peeling;
    state_of(candidates, link->clients)->without_peer -= !peeling_has_pair(peeling, client);
    state_of(candidates, link->servers)->without_peer -= !peeling_has_pair(peeling, server);
    const bool is_telling = candidates->index == BY_PORT || fit->agreements >= TELLING_AGREEMENTS;
    const uint32_t pair = peeling_add_pair(peeling, client, server, is_telling);
    const Alignment found = {{fit->shifts[0], fit->shifts[1]}, true};
    if (pair == candidates->alignments->len)
        g_array_append_val(candidates->alignments, found);
    Alignment *known = &g_array_index(candidates->alignments, Alignment, pair);
    known->is_aligned &= memcmp(known->shifts, found.shifts, sizeof found.shifts) == 0;
}

static void add_fits(Candidates *candidates, const GroupLink *link, const Anchor *anchor)
{
    const bool one_clock = group_link_has_one_clock(link);
    const AnchorRun run = end_group_find_anchors(link->servers, anchor, candidates->index);
    const OffsetRange offset =
        offset_range_carry(link->offset, link->time_ns, anchor->time_ns, one_clock);
    OffsetRange window = find_window(anchor);
    window = offset_range_carry(window, window.low_ns, window.high_ns, one_clock);
    const uint32_t likely =
        anchor_run_find(run, anchor->time_ns + CLAMP(0, offset.low_ns, offset.high_ns));
    const uint32_t first = anchor_run_find(run, window.low_ns + offset.low_ns);
    const uint32_t end = anchor_run_find(run, window.high_ns + offset.high_ns + 1);
    for (uint32_t at = MAX(first, likely - MIN(likely, MOST_RIVALS));
         at < MIN(end, likely + MOST_RIVALS); at++) {
        const Transcript *server = run.all[at].transcript;
        TranscriptFit fit;
        const EndId peer = end_of(candidates, server)->peer;
        if ((peer == NO_ID || peer == anchor->transcript->id) &&
            transcripts_fit(anchor, &run.all[at], offset, one_clock, &fit))
            add_fit(candidates, link, anchor->transcript->id, server->id, &fit);
    }
    if (end > likely + MOST_RIVALS && candidates->index == BY_TIME)
        peeling_excuse(candidates->peeling, anchor->transcript->id);
}

void candidates_add(Candidates *candidates, const GroupLink *link)
{
    excuse_unrecorded(candidates, link->clients, link->servers, link->offset);
    excuse_unrecorded(candidates, link->servers, link->clients,
                      (OffsetRange){-link->offset.high_ns, -link->offset.low_ns});
    FOR_EACH(const Transcript, client, link->clients->transcripts) {
        Anchor anchors[MOST_ANCHORS];
        const uint32_t count =
            is_paired(candidates, client) ? 0 : transcript_choose_anchors(client, anchors);
        for (uint32_t i = 0; i < count; i++)
            add_fits(candidates, link, &anchors[i]);
    }
}

bool candidates_account_for(const Candidates *candidates, const EndGroup *group)
{
    const GroupState *state = g_hash_table_lookup(candidates->groups, group);
    if (!state)
        return false;
    const uint32_t count = group->transcripts->len, few = count / 10;
    return state->without_peer <= few && state->reached + few >= count;
}

static void take_pair(void *data, uint32_t pair, EndId client, EndId server)
{
    const Candidates *candidates = data;
    const Alignment *alignment = &g_array_index(candidates->alignments, Alignment, pair);
    for (int is_server = 0; is_server < 2; is_server++) {
        EndState *state = end_at(candidates->traffic, is_server ? server : client);
        if (state->end.peer == NO_ID)
            state->end.translation = TRANSLATION_INFERRED;
        state->end.peer = is_server ? client : server;
        state->has_shift = alignment->is_aligned;
        state->shift =
            is_server ? -alignment->shifts[TRANSFER_WRITE] : alignment->shifts[TRANSFER_READ];
    }
}

void candidates_choose(Candidates *candidates)
{
    for (EndId id = 0; id < candidates->traffic->ends->len; id++)
        if (peeling_has_pair(candidates->peeling, id) &&
            end_at(candidates->traffic, id)->end.peer == NO_ID)
            end_at(candidates->traffic, id)->end.translation = TRANSLATION_UNDECIDED;
    peeling_choose(candidates->peeling, take_pair, candidates);
}
