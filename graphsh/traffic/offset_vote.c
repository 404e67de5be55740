#include "graphsh/traffic/offset_vote.h"

#include "common/order.h"

enum {
    MOST_VOTERS = 64,
    LEAST_VOTERS = 4,
    ENOUGH_STEPS = 1024, /* of the voters together */
    MOST_TRIED = 2048,   /* anchors on either side of one that a guess at the offset suggests */
    MOST_LONG_FITS = 64, /* of one anchor, beyond which its messages are too regular to vote */
    BITS_OF_WALL_CLOCK = 12,
    WALL_CLOCK_ERROR_NS = 2000000, /* between hosts that NTP keeps */
};

/* One end of a vote's range. */
typedef struct {
    int64_t offset_ns;
    int64_t bits; /* negative at the upper end */
    int64_t other_ns;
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
    const int64_t bits =
        fit->agreements * BITS_PER_AGREEMENT + (ballot->index == BY_PORT ? BITS_OF_PORT : 0);
    const VoteEdge edges[] = {{range.low_ns, bits, range.high_ns},
                              {range.high_ns, -bits, range.low_ns}};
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
        if (ballot->voters++ == 0)
            ballot->time_ns = voter->steps[voter->is_whole ? 0 : voter->count / 3].time_ns;
        steps += MIN(voter->count, MOST_FITTED_STEPS);
        const guint earlier_edges = ballot->edges->len;
        Anchor anchors[MOST_ANCHORS];
        for (uint32_t a = transcript_choose_anchors(voter, anchors); a-- > 0;)
            vote_from(ballot, &anchors[a]);
        ballot->fitting_voters += ballot->edges->len > earlier_edges;
    }
}

static int compare_edges(const void *left, const void *right)
{
    const VoteEdge *a = left, *b = right;
    return COMPARE(a->offset_ns, b->offset_ns) ?: COMPARE(b->bits, a->bits);
}

typedef struct {
    uint32_t edge; /* after which the count holds */
    int64_t offset_ns, bits;
} Tally;

static Tally find_winner(const Ballot *ballot)
{
    const VoteEdge *edges = (const VoteEdge *)ballot->edges->data;
    Tally winner = {0};
    int64_t bits = 0;
    for (uint32_t i = 0; i + 1 < ballot->edges->len; i++) {
        bits += edges[i].bits;
        const bool is_possible =
            !ballot->one_clock || (edges[i].offset_ns <= 0 && edges[i + 1].offset_ns >= 0);
        if (is_possible && bits > winner.bits)
            winner = (Tally){i, ballot->one_clock ? 0 : edges[i].offset_ns, bits};
    }
    return winner;
}

/* The most that any offset gets from the votes that are against the winner. */
static int64_t count_runner_up(const Ballot *ballot, Tally winner)
{
    int64_t bits = 0, most = 0;
    FOR_EACH(const VoteEdge, edge, ballot->edges) {
        if (MIN(edge->offset_ns, edge->other_ns) > winner.offset_ns ||
            MAX(edge->offset_ns, edge->other_ns) < winner.offset_ns)
            bits += edge->bits;
        most = MAX(most, bits);
    }
    return most;
}

/* The offsets around the winner that have at least so many bits. */
static OffsetRange find_range(const Ballot *ballot, Tally winner, int64_t least_bits)
{
    const VoteEdge *edges = (const VoteEdge *)ballot->edges->data;
    uint32_t low = winner.edge, high = winner.edge + 1;
    for (int64_t bits = winner.bits; (bits -= edges[low].bits) >= least_bits;)
        low--;
    for (int64_t bits = winner.bits; (bits += edges[high].bits) >= least_bits;)
        high++;
    return (OffsetRange){edges[low].offset_ns, edges[high].offset_ns};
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
    g_array_sort(edges, compare_edges);
    const Tally winner = find_winner(&ballot);
    if (winner.bits == 0)
        return VOTE_UNRELATED;

    const int64_t lead = winner.bits - count_runner_up(&ballot, winner);
    if (lead >= (winner.bits + 3) / 4) {
        /* Votes that are for it by chance may have moved the winner a little. */
        const OffsetRange range = ballot.one_clock
                                      ? (OffsetRange){0}
                                      : find_range(&ballot, winner, winner.bits - lead / 4);
        const bool suits_wall_clocks =
            range.low_ns - WALL_CLOCK_ERROR_NS <= ballot.wall_offset_ns &&
            ballot.wall_offset_ns <= range.high_ns + WALL_CLOCK_ERROR_NS;
        const int64_t bits = lead + (suits_wall_clocks ? BITS_OF_WALL_CLOCK : 0) +
                             (link->is_named ? CONVINCING_BITS : 0);
        const uint64_t chances = (uint64_t)link->clients->ends->len * rivals;
        place_link(&ballot, range, link);
        if (bits >= CONVINCING_BITS + g_bit_storage(chances) - 1)
            return VOTE_LINKED;
    }
    return ballot.fitting_voters * 2 > ballot.voters ? VOTE_UNDECIDED : VOTE_UNRELATED;
}
