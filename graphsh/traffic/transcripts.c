#include "graphsh/traffic/transcripts.h"

#include "common/order.h"
#include "graphsh/traffic/addresses.h"

#include <stdlib.h>

enum {
    NS_PER_DRIFTED_NS = 10000, /* 100 ppm: two free-running crystals */
    AGREEMENTS_PER_MISS = 4,   /* a read may stop at the end of a packet or of its buffer */
    EARLY_MISSES = 2,
};

static int compare_steps(const void *left, const void *right)
{
    const TranscriptStep *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->kind, a->kind);
}

static void list_steps(Transcript *transcript, const Traffic *traffic, const uint32_t *transfers,
                       uint32_t count)
{
    const EndState *state = end_at(traffic, transcript->id);
    const TraceEnds *input = input_at(traffic, state->input);
    const uint64_t gap_ns = gaps_next(input->gaps, state->first_ns);
    transcript->until_ns = bounded_ns(MIN(input->last_start_ns, gap_ns));
    for (uint32_t i = 0; i < count; i++) {
        const Transfer *transfer = &g_array_index(traffic->transfers, Transfer, transfers[i]);
        const uint64_t time_ns = transfer_order_ns(transfer);
        if (transfer->end_ns == UINT64_MAX)
            transcript->until_ns = MIN(transcript->until_ns, bounded_ns(time_ns));
        else if (transfer->kind != TRANSFER_EMPTY && time_ns < gap_ns)
            transcript->steps[transcript->count++] = (TranscriptStep){
                .time_ns = bounded_ns(time_ns), .bytes = transfer->bytes, .kind = transfer->kind};
    }
    qsort(transcript->steps, transcript->count, sizeof(TranscriptStep), compare_steps);
}

/* Where all goes one way, each step is a turn. */
static void index_steps(Transcript *transcript)
{
    TranscriptStep *steps = transcript->steps;
    uint32_t writes = 0;
    for (uint32_t i = 0; i < transcript->count; i++)
        writes += steps[i].kind == TRANSFER_WRITE;
    const bool is_one_way = writes == 0 || writes == transcript->count;
    const TransferKind asks = transcript->is_client ? TRANSFER_WRITE : TRANSFER_READ;
    transcript->of_kind[TRANSFER_WRITE] = g_new(uint32_t, transcript->count + 1);
    transcript->of_kind[TRANSFER_READ] = transcript->of_kind[TRANSFER_WRITE] + writes;
    int64_t moved[2] = {0};
    for (uint32_t i = 0; i < transcript->count; i++) {
        TranscriptStep *step = &steps[i];
        memcpy(step->before, moved, sizeof moved);
        moved[step->kind] += step->bytes;
        step->ends_turn = is_one_way || i + 1 == transcript->count || step[1].kind != step->kind;
        step->opens_turn = is_one_way || (step->kind == asks && (i == 0 || step[-1].kind != asks));
        transcript->of_kind[step->kind][transcript->kind_counts[step->kind]++] = i;
    }
    transcript->written = moved[TRANSFER_WRITE];
}

Transcript transcript_new(const Traffic *traffic, EndId id, bool is_client,
                          const uint32_t *transfers, uint32_t count)
{
    const EndState *state = end_at(traffic, id);
    const char *client =
        state->end.peer == NO_ID ? state->end.remote : end_at(traffic, state->end.peer)->end.local;
    Transcript transcript = {.id = id,
                             .is_client = is_client,
                             .is_whole = state->end.opened_by != NO_ID,
                             .client_port =
                                 address_port_number(is_client ? state->end.local : client),
                             .opened_ns = bounded_ns(state->first_ns),
                             .steps = g_new(TranscriptStep, count + 1)};
    list_steps(&transcript, traffic, transfers, count);
    index_steps(&transcript);
    return transcript;
}

void transcript_clear(Transcript *transcript)
{
    g_free(transcript->steps);
    g_free(transcript->of_kind[TRANSFER_WRITE]);
}

uint32_t transcript_choose_anchors(const Transcript *transcript, Anchor anchors[MOST_ANCHORS])
{
    enum { TURNS = MOST_ANCHORS - 1 };
    uint32_t count = 0;
    if (transcript->is_whole && transcript->count > 0)
        anchors[count++] = (Anchor){transcript->opened_ns, transcript, NO_ID};
    for (uint32_t turn = 0, step = 0; turn < TURNS; turn++, step++) {
        step = MAX(step, transcript->count / TURNS * turn);
        while (step < transcript->count && !transcript->steps[step].opens_turn)
            step++;
        if (step < transcript->count)
            anchors[count++] = (Anchor){transcript->steps[step].time_ns, transcript, step};
    }
    return count;
}

OffsetRange offset_range_carry(OffsetRange range, int64_t from_ns, int64_t to_ns, bool one_clock)
{
    const int64_t drift_ns = one_clock ? 0 : llabs(to_ns - from_ns) / NS_PER_DRIFTED_NS;
    return (OffsetRange){range.low_ns - drift_ns, range.high_ns + drift_ns};
}

typedef struct {
    const Transcript *own, *other;
    int64_t anchor_ns;
    int64_t cut[2]; /* the own offsets at the anchor, where the two agree by construction */
    bool one_clock;
    uint32_t misses;
    TranscriptFit *fit;
} Fitting;

static int64_t end_of(const TranscriptStep *step)
{
    return step->before[step->kind] + step->bytes;
}

/* The rank, among the steps of a kind, of the one that has the byte at `offset`, or else a later.
 */
static uint32_t find_byte(const Transcript *transcript, TransferKind kind, int64_t offset)
{
    return BISECT(i, 0, transcript->kind_counts[kind],
                  end_of(&transcript->steps[transcript->of_kind[kind][i]]) <= offset);
}

/* NULL beyond the last. */
static const TranscriptStep *step_of(const Transcript *transcript, TransferKind kind, uint32_t rank)
{
    return rank < transcript->kind_counts[kind]
               ? &transcript->steps[transcript->of_kind[kind][rank]]
               : NULL;
}

static void require_order(Fitting *fitting, int64_t own_ns, int64_t other_ns, bool own_is_first)
{
    const OffsetRange range =
        offset_range_carry((OffsetRange){other_ns - own_ns, other_ns - own_ns}, own_ns,
                           fitting->anchor_ns, fitting->one_clock);
    OffsetRange *offset = &fitting->fit->offset;
    if (own_is_first)
        offset->high_ns = MIN(offset->high_ns, range.high_ns);
    else
        offset->low_ns = MAX(offset->low_ns, range.low_ns);
}

static void compare_ends(Fitting *fitting, const TranscriptStep *own, const TranscriptStep *other)
{
    const TranscriptStep *read = own->kind == TRANSFER_READ ? own : other;
    if (end_of(own) + fitting->fit->shifts[own->kind] != end_of(other))
        fitting->misses += read->ends_turn;
    else
        fitting->fit->agreements += end_of(own) != fitting->cut[own->kind];
}

static void check_step(Fitting *fitting, const TranscriptStep *step)
{
    const Transcript *other = fitting->other;
    const int64_t end = end_of(step) + fitting->fit->shifts[step->kind];
    if (end <= 0)
        return;
    if (step->kind == TRANSFER_READ) {
        const TranscriptStep *write =
            step_of(other, TRANSFER_WRITE, find_byte(other, TRANSFER_WRITE, end - 1));
        if (write) {
            require_order(fitting, step->time_ns, write->time_ns, false);
            compare_ends(fitting, step, write);
        }
        return;
    }
    uint32_t rank = find_byte(other, TRANSFER_READ, end - step->bytes);
    const TranscriptStep *read = step_of(other, TRANSFER_READ, rank);
    if (read)
        require_order(fitting, step->time_ns, read->time_ns, true);
    for (; read && end_of(read) <= end; read = step_of(other, TRANSFER_READ, ++rank))
        compare_ends(fitting, step, read);
}

/* The first read of bytes beyond all that the writer is seen to write, or NULL. `shift` leads from
 * the writer's offsets to the reader's. */
static const TranscriptStep *find_unwritten(const Transcript *reader, const Transcript *writer,
                                            int64_t shift)
{
    return step_of(reader, TRANSFER_READ,
                   find_byte(reader, TRANSFER_READ, writer->written + shift));
}

/* Such bytes were written after their writer's recording ended. */
static void check_last_reads(Fitting *fitting)
{
    const Transcript *own = fitting->own, *other = fitting->other;
    const int64_t *shifts = fitting->fit->shifts;
    const TranscriptStep *read = find_unwritten(own, other, -shifts[TRANSFER_READ]);
    if (read)
        require_order(fitting, read->time_ns, other->until_ns, false);
    read = find_unwritten(other, own, shifts[TRANSFER_WRITE]);
    if (read)
        require_order(fitting, own->until_ns, read->time_ns, true);
}

/* False if one would have moved bytes before the other's opening. */
static bool align(Fitting *fitting, const Anchor *own, const Anchor *other)
{
    if (own->step == NO_ID) {
        require_order(fitting, own->time_ns, other->time_ns, fitting->own->is_client);
        return true;
    }
    const TranscriptStep *here = &fitting->own->steps[own->step];
    const TranscriptStep *there = &fitting->other->steps[other->step];
    for (int kind = TRANSFER_WRITE; kind <= TRANSFER_READ; kind++) {
        const int64_t shift = there->before[!kind] - here->before[kind];
        if (fitting->own->is_whole ? shift > 0 : fitting->other->is_whole && shift < 0)
            return false;
        fitting->cut[kind] = here->before[kind];
        fitting->fit->shifts[kind] = shift;
    }
    return here->kind != there->kind;
}

static bool is_refuted(const Fitting *fitting)
{
    const TranscriptFit *fit = fitting->fit;
    return fit->offset.low_ns > fit->offset.high_ns ||
           fitting->misses > EARLY_MISSES + fit->agreements / AGREEMENTS_PER_MISS;
}

bool transcripts_fit(const Anchor *own, const Anchor *other, OffsetRange allowed, bool one_clock,
                     TranscriptFit *fit)
{
    const Transcript *transcript = own->transcript;
    if (own->step != NO_ID && transcript->is_whole && other->transcript->is_whole)
        return false;
    *fit = (TranscriptFit){.offset = allowed};
    Fitting fitting = {transcript, other->transcript, own->time_ns, .one_clock = one_clock,
                       .fit = fit};
    if (!align(&fitting, own, other))
        return false;
    /* Outwards from the anchor, where the clocks have drifted least. */
    uint32_t first = own->step == NO_ID ? 0 : own->step, end = first;
    while (end - first < MIN(transcript->count, MOST_FITTED_STEPS) && !is_refuted(&fitting)) {
        if (end < transcript->count)
            check_step(&fitting, &transcript->steps[end++]);
        if (first > 0)
            check_step(&fitting, &transcript->steps[--first]);
    }
    if (!is_refuted(&fitting))
        check_last_reads(&fitting);
    return !is_refuted(&fitting) && fit->agreements >= MAX(1, fitting.misses * AGREEMENTS_PER_MISS);
}
