#include "graphsh/traffic/offset_vote.h"

#include "common/order.h"

enum {
    MOST_VOTERS = 256,
    LEAST_VOTERS = 4,
    ENOUGH_STEPS = 1024, /* of the voters together */
    MOST_TRIED = 1024,   /* anchors on either side of one that a guess at the offset suggests */
    MOST_LONG_FITS = 64, /* of one anchor, beyond which its messages are too regular to vote */
    BITS_OF_WALL_CLOCK = 12,
    WALL_CLOCK_ERROR_NS = 2000000, /* between hosts that NTP keeps */
};

/* One end of a vote's range. */
typedef struct {
    int64_t offset_ns, other_ns;
    int32_t bits; /* negative at the upper end */
    uint32_t voter;
    int64_t total; /* of all votes, from here up to the next edge */
} VoteEdge;

/* The ends of the group that has less traffic vote, as most of their peers may be in the other. */
typedef struct {
    EndGroup *own, *other;
    AnchorIndex index;
    bool one_clock;
    int64_t time_ns;          /* for which votes are cast, by the own clock */
    int64_t wall_offset_ns;   /* that the wall clocks suggest */
    int64_t middle_offset_ns; /* if the two recordings were made together */
    GArray *edges;
    uint32_t voters, fitting_voters;
    int64_t most_bits; /* that one offset could get */
    uint64_t tried;
} Ballot;

static uint64_t wall_time_of_zero(const Traffic *traffic, const EndGroup *group)
{
    const TraceEnds *input = input_at(traffic, group->first->input);
    return trace_host(input->trace)->realtime_ns - input->origin_ns;
}

static int64_t middle_of(const EndGroup *group)
{
    return (group->from_ns + group->to_ns) / 2;
}

static void add_vote(Ballot *ballot, const Anchor *anchor, const TranscriptFit *fit)
{
    const OffsetRange range =
        offset_range_carry(fit->offset, anchor->time_ns, ballot->time_ns, ballot->one_clock);
    /* In mid-stream a port says which connection it is, but not which bytes. */
    const int32_t bits = (int32_t)MIN(fit->agreements, MOST_FITTED_STEPS) * BITS_PER_AGREEMENT +
                         (ballot->index == BY_PORT && anchor->step == NO_ID ? BITS_OF_PORT : 0);
    const VoteEdge edges[] = {{range.low_ns, range.high_ns, bits, .voter = ballot->voters},
                              {range.high_ns, range.low_ns, -bits, .voter = ballot->voters}};
    g_array_append_vals(ballot->edges, edges, G_N_ELEMENTS(edges));
}

static void vote_from(Ballot *ballot, const Anchor *anchor)
{
    const AnchorRun run = end_group_find_anchors(ballot->other, anchor, ballot->index);
    const uint32_t guesses[] = {anchor_run_find(run, anchor->time_ns + ballot->wall_offset_ns),
                                anchor_run_find(run, anchor->time_ns + ballot->middle_offset_ns)};
    const guint first_edge = ballot->edges->len;
    uint32_t long_fits = 0;
    for (uint32_t pass = 0, at = 0; pass < 2; pass++) {
        const uint32_t guess = pass ? MAX(guesses[0], guesses[1]) : MIN(guesses[0], guesses[1]);
        for (at = MAX(at, guess - MIN(guess, MOST_TRIED));
             at < MIN(run.count, guess + MOST_TRIED) && long_fits <= MOST_LONG_FITS; at++) {
            TranscriptFit fit;
            ballot->tried++;
            if (!transcripts_fit(anchor, &run.all[at], (OffsetRange){-UNBOUNDED_NS, UNBOUNDED_NS},
                                 ballot->one_clock, &fit))
                continue;
            add_vote(ballot, anchor, &fit);
            long_fits += fit.agreements >= MOST_FITTED_STEPS / 8;
        }
    }
    if (long_fits > MOST_LONG_FITS)
        g_array_set_size(ballot->edges, first_edge);
}

/* The votes from that edge on are one end's. They all get the weight of its best fit, but for those
 * that come nowhere near it, as where only the ends of two recordings would overlap. */
static void weigh_voter(Ballot *ballot, guint first)
{
    VoteEdge *edges = (VoteEdge *)ballot->edges->data;
    int32_t bits = 0;
    for (guint i = first; i < ballot->edges->len; i++)
        bits = MAX(bits, edges[i].bits);
    guint kept = first;
    for (guint i = first; i < ballot->edges->len; i++)
        if (ABS(edges[i].bits) >= bits / 4) {
            edges[kept] = edges[i];
            edges[kept++].bits = edges[i].bits > 0 ? bits : -bits;
        }
    g_array_set_size(ballot->edges, kept);
    ballot->most_bits += bits;
    ballot->fitting_voters += bits > 0;
}

static bool has_counterpart(const Ballot *ballot, const Transcript *transcript)
{
    Anchor anchors[MOST_ANCHORS];
    for (uint32_t i = transcript_choose_anchors(transcript, anchors); i-- > 0;)
        if (end_group_find_anchors(ballot->other, &anchors[i], ballot->index).count > 0)
            return true;
    return false;
}

/* The voters are neighbours, so that the clocks drift little between them. */
static void cast_votes(Ballot *ballot)
{
    const Transcript *all = (const Transcript *)ballot->own->transcripts->data;
    const uint32_t count = ballot->own->transcripts->len;
    const uint32_t first = (count - MIN(count, MOST_VOTERS)) / 2;
    uint32_t steps = 0;
    for (uint32_t i = 0; i < count && ballot->voters < MOST_VOTERS &&
                         (ballot->voters < LEAST_VOTERS || steps < ENOUGH_STEPS);
         i++) {
        const Transcript *voter = &all[(first + i) % count];
        if (!has_counterpart(ballot, voter))
            continue;
        if (ballot->voters == 0)
            ballot->time_ns = voter->steps[voter->is_whole ? 0 : voter->count / 3].time_ns;
        steps += MIN(voter->count, MOST_FITTED_STEPS);
        const guint earlier_edges = ballot->edges->len;
        Anchor anchors[MOST_ANCHORS];
        for (uint32_t a = transcript_choose_anchors(voter, anchors); a-- > 0;)
            vote_from(ballot, &anchors[a]);
        weigh_voter(ballot, earlier_edges);
        ballot->voters++;
    }
}

static int compare_edges(const void *left, const void *right)
{
    const VoteEdge *a = left, *b = right;
    return COMPARE(a->offset_ns, b->offset_ns) ?: COMPARE(b->bits, a->bits);
}

/* Fills in each edge's total, without the votes that touch `left_out`, if that is given. An
 * end has one peer, so it counts once however many fit. Otherwise a busy moment would win. */
static void count_votes(Ballot *ballot, const OffsetRange *left_out)
{
    uint32_t fits[MOST_VOTERS] = {0};
    int64_t total = 0;
    FOR_EACH(VoteEdge, edge, ballot->edges) {
        if (!left_out || MIN(edge->offset_ns, edge->other_ns) > left_out->high_ns ||
            MAX(edge->offset_ns, edge->other_ns) < left_out->low_ns) {
            const uint32_t others = edge->bits > 0 ? fits[edge->voter]++ : --fits[edge->voter];
            total += others ? 0 : edge->bits;
        }
        edge->total = total;
    }
}

/* The edge with the highest total, or NULL if all are 0. */
static const VoteEdge *find_best(const Ballot *ballot, bool only_at_zero)
{
    const VoteEdge *best = NULL;
    FOR_EACH(const VoteEdge, edge, ballot->edges)
        if (edge->total > (best ? best->total : 0) &&
            (!only_at_zero || (edge->offset_ns <= 0 && edge[1].offset_ns >= 0)))
            best = edge;
    return best;
}

/* From the first offset to the last that has at least so many bits, which is above 0. */
static OffsetRange find_range(const Ballot *ballot, int64_t least_bits)
{
    OffsetRange range = {UNBOUNDED_NS, -UNBOUNDED_NS};
    FOR_EACH(const VoteEdge, edge, ballot->edges)
        if (edge->total >= least_bits)
            range = (OffsetRange){MIN(range.low_ns, edge->offset_ns), edge[1].offset_ns};
    return range;
}

/* By how many bits the winner leads every offset that other fits give, or 0 if that is not clear.
 * It is if the lead is a quarter of the winner's, or makes up most of what the runner-up lacks. */
static int64_t find_lead(Ballot *ballot, OffsetRange *range)
{
    g_array_sort(ballot->edges, compare_edges);
    count_votes(ballot, NULL);
    const VoteEdge *winner = find_best(ballot, ballot->one_clock);
    if (!winner)
        return 0;
    const int64_t bits = winner->total;
    const VoteEdge *beyond = winner;
    while (beyond->total >= bits)
        beyond++;
    const OffsetRange peak = {winner->offset_ns, beyond->offset_ns};
    count_votes(ballot, &peak);
    const VoteEdge *runner_up = find_best(ballot, false);
    const int64_t rival_bits = runner_up ? runner_up->total : 0, lead = bits - rival_bits;
    if (lead <= 0 || lead * 4 < MIN(bits, 3 * (ballot->most_bits - rival_bits)))
        return 0;
    /* Fits that are there by chance may have moved the winner a little. */
    count_votes(ballot, NULL);
    *range = ballot->one_clock ? (OffsetRange){0} : find_range(ballot, bits - lead / 4);
    return lead;
}

static void place_link(const Ballot *ballot, OffsetRange range, GroupLink *link)
{
    link->offset = range;
    link->time_ns = ballot->time_ns;
    if (ballot->own->is_client)
        return;
    link->offset = (OffsetRange){-range.high_ns, -range.low_ns};
    link->time_ns += range.low_ns > -UNBOUNDED_NS ? range.low_ns : range.high_ns;
}

VoteResult offset_vote(const Traffic *traffic, GroupLink *link, AnchorIndex index, uint32_t rivals,
                       uint64_t *tried)
{
    const bool clients_vote = link->clients->transfers <= link->servers->transfers;
    g_autoptr(GArray) edges = ARRAY_OF(VoteEdge);
    Ballot ballot = {.own = clients_vote ? link->clients : link->servers,
                     .other = clients_vote ? link->servers : link->clients,
                     .index = index,
                     .one_clock = group_link_has_one_clock(link),
                     .edges = edges};
    if (!ballot.one_clock) {
        const int64_t apart_ns = (int64_t)(wall_time_of_zero(traffic, ballot.own) -
                                           wall_time_of_zero(traffic, ballot.other));
        ballot.wall_offset_ns = CLAMP(apart_ns, -UNBOUNDED_NS, UNBOUNDED_NS);
        ballot.middle_offset_ns = middle_of(ballot.other) - middle_of(ballot.own);
    }
    cast_votes(&ballot);
    *tried += ballot.tried;
    OffsetRange range = {0};
    int64_t bits = find_lead(&ballot, &range);
    if (bits > 0 && range.low_ns - WALL_CLOCK_ERROR_NS <= ballot.wall_offset_ns &&
        ballot.wall_offset_ns <= range.high_ns + WALL_CLOCK_ERROR_NS)
        bits += BITS_OF_WALL_CLOCK;
    if (bits > 0 && link->is_named)
        bits += CONVINCING_BITS;
    const uint64_t chances = (uint64_t)link->clients->ends->len * rivals;
    if (bits < CONVINCING_BITS + g_bit_storage(chances) - 1)
        return ballot.fitting_voters * 2 > ballot.voters ? VOTE_UNDECIDED : VOTE_UNRELATED;
    place_link(&ballot, range, link);
    return VOTE_LINKED;
}
