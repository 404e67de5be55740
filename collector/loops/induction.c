#include "collector/loops/induction.h"

enum { MAX_TESTS = 16 };

#define LARGEST_ROOM ((Wide)1 << 52)

/* A value that is `start` in the first round, and `step` more in each later one. */
typedef struct {
    Value start;
    int64_t step;
} Counter;

typedef struct {
    Rounds rounds;
    Linear limit; /* as in SummaryLoop */
    double room;
} Finding;

typedef struct {
    Values *values;
    const ExecutedLoop *loop;
    Finding best;
} Counting;

static bool is_invariant(const Counting *counting, Value value)
{
    return !value.sum || value.sum->newest <= counting->loop->span.head;
}

static bool find_counter(const Counting *counting, Value value, unsigned bits, Counter *counter)
{
    Values *values = counting->values;
    Value start = value_constant(value.constant);
    uint64_t total = 0;
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++) {
        const Addend *term = &value.sum->terms[i];
        const Atom *atom = term->atom;
        const bool is_carried =
            atom->kind == ATOM_CARRIED && atom->rounds == counting->loop->rounds;
        int64_t step = 0;
        if (is_carried ? !carried_step(values, atom, bits, &step)
                       : !is_invariant(counting, value_of(atom)))
            return false;
        start = value_add_multiple(values, start, is_carried ? atom->operand : value_of(atom),
                                   term->factor);
        total += term->factor * (uint64_t)step;
    }
    *counter = (Counter){value_truncate(values, start, bits), sign_extended(total, bits)};
    return counter->step != INT64_MIN;
}

static bool is_better(const Finding *one, const Finding *other)
{
    const Linear mine = interval_most(&one->rounds.count);
    const Linear theirs = interval_most(&other->rounds.count);
    if (!other->rounds.is_counted || mine.is_known != theirs.is_known)
        return !other->rounds.is_counted || mine.is_known;
    if (one->limit.is_known != other->limit.is_known)
        return other->limit.is_known;
    return mine.is_known ? linear_is_better(&mine, &theirs)
                         : one->rounds.count.high < other->rounds.count.high;
}

static void offer(Counting *counting, Finding finding)
{
    Interval *count = &finding.rounds.count;
    count->high = MAX(count->high, 0);
    count->low = MIN(count->low, count->high);
    finding.rounds.is_counted = true;
    if (is_better(&finding, &counting->best))
        counting->best = finding;
}

/* The loop ends when the two sides meet. They do, wrapped or not, if the step divides the distance
 * between them. */
static void count_until_equal(Counting *counting, const Fact *test)
{
    Values *values = counting->values;
    Counter counter;
    Value distance = value_subtract(values, test->right, test->left), quotient;
    if (!find_counter(counting, value_truncate(values, distance, test->bits), test->bits,
                      &counter) ||
        counter.step == 0)
        return;
    if (counter.step > 0) {
        distance = value_multiply(values, distance, UINT64_MAX);
        counter.start = value_multiply(values, counter.start, UINT64_MAX);
    }
    const int64_t stride = ABS(counter.step);
    const Value start = value_simplify(values, counter.start, test->bits);
    const Fact *facts = counting->loop->entry_facts;
    if (!value_divide_exactly(values, start, stride, &quotient))
        return;
    Rounds rounds = {0};
    if (stride & (stride - 1)) {
        rounds.count = range_find(values, quotient, test->bits, facts).as[false];
    } else {
        rounds.tested_values = range_find(values, start, test->bits, facts).as[false];
        rounds.count = interval_divide(rounds.tested_values, stride);
        rounds.tested_values.low = 0;
        rounds.tested = value_simplify(values, distance, test->bits);
        rounds.bits = test->bits;
    }
    offer(counting, (Finding){.rounds = rounds});
}

/* A rising counter could leap past the end of its type. C forbids that for signed ones, so it is
 * worth a condition on the limit. Returns false if there can be none. */
static bool limit_overflow(const Fact *test, const Interval *limit, Wide room, Finding *finding)
{
    finding->limit = interval_most(limit);
    finding->room = (double)MIN(room, LARGEST_ROOM);
    return test->bits >= 32 && room > 0 && finding->limit.is_known && finding->limit.count > 0;
}

/* The loop ends when a counter passes a limit, which may itself change within its range. */
static void count_until_past(Counting *counting, const Fact *test, bool is_rising)
{
    Values *values = counting->values;
    const Fact *facts = counting->loop->entry_facts;
    Counter counter, fixed;
    Value limit = is_rising ? test->right : test->left;
    if (!find_counter(counting, is_rising ? test->left : test->right, test->bits, &counter) ||
        (is_rising ? counter.step <= 0 : counter.step >= 0))
        return;
    const bool is_fixed = find_counter(counting, limit, test->bits, &fixed) && fixed.step == 0;
    limit = is_fixed ? fixed.start : limit;
    const Wide stride = ABS(counter.step), leap = stride - (test->kind == FACT_LESS);
    const Interval type = interval_of_type(test->bits, test->is_signed);
    const Interval limits = range_find(values, limit, test->bits, facts).as[test->is_signed];
    const Wide excess = is_rising ? limits.high + leap - type.high : type.low - (limits.low - leap);
    Finding finding = {0};
    if (excess > 0 && !(is_rising && limit_overflow(test, &limits, type.high - leap, &finding)))
        return;
    Interval reached = limits;
    reached.high -= MAX(excess, 0);
    const Interval starts =
        range_find(values, counter.start, test->bits, facts).as[test->is_signed];
    const Value low = is_rising ? counter.start : limit, high = is_rising ? limit : counter.start;
    Interval gap = range_of_gap(values, low, high, test->bits, test->is_signed, facts);
    if (is_rising)
        gap.high = MIN(gap.high, reached.high - starts.low);
    gap = interval_plus(gap, leap);
    /* A loop that is entered beyond its limit has 0 rounds, and no fewer. */
    const double least = MAX(gap.upper.constant, is_fixed ? (double)gap.low : gap.upper.constant);
    gap.upper = linear_plus(gap.upper, MAX(-least, 0));
    /* After its start the counter moves on, to at most one leap beyond the limit. */
    Interval values_seen = interval_hull(starts, interval_plus(reached, is_rising ? leap : -leap));
    if (is_rising)
        values_seen.low = starts.low;
    else
        values_seen = (Interval){values_seen.low, starts.high, starts.upper};
    finding.rounds = (Rounds){.count = interval_divide(gap, stride),
                              .bits = test->bits,
                              .tested = is_rising ? test->left : test->right,
                              .tested_values = values_seen};
    offer(counting, finding);
}

static bool holds(const Fact *test, uint64_t left, uint64_t right)
{
    const uint64_t mask = low_mask(test->bits), bias = test->is_signed ? mask / 2 + 1 : 0;
    left = (left + bias) & mask;
    right = (right + bias) & mask;
    return test->kind == FACT_EQUAL     ? left == right
           : test->kind == FACT_UNEQUAL ? left != right
           : test->kind == FACT_LESS    ? left < right
                                        : left <= right;
}

static Value in_later_rounds(const Counting *counting, Value value)
{
    const Atom *atom = value_base(value);
    const bool is_carried =
        atom && atom->kind == ATOM_CARRIED && atom->rounds == counting->loop->rounds;
    return is_carried ? value_plus(atom->other, value.constant) : value;
}

/* Compilers turn a counter of two rounds into a flag. */
static void count_until_flag(Counting *counting, const Fact *test)
{
    const Value left = in_later_rounds(counting, test->left);
    const Value right = in_later_rounds(counting, test->right);
    if (!left.sum && !right.sum && !holds(test, left.constant, right.constant))
        offer(counting, (Finding){.rounds.count = {0, 1, {0}}});
}

/* A compiler may test an inner loop's counter, where it knows that this has reached its limit. */
static Value without_inner_counter(const Counting *counting, Value value, unsigned bits)
{
    const Atom *atom = value_base(value);
    if (!atom || atom->kind != ATOM_CARRIED || atom->birth <= counting->loop->span.head + 1)
        return value;
    const Fact *fact = counting->loop->return_facts;
    for (int left = MAX_TESTS; fact && left > 0; fact = fact->older, left--) {
        if (fact->kind != FACT_EQUAL || fact->bits < bits)
            continue;
        const Value own = value_base(fact->left) == atom ? fact->left : fact->right;
        const Value other = value_base(fact->left) == atom ? fact->right : fact->left;
        if (value_base(own) == atom)
            return value_truncate(counting->values,
                                  value_plus(other, value.constant - own.constant), bits);
    }
    return value;
}

static void count_by(Counting *counting, Fact test)
{
    test.left = without_inner_counter(counting, test.left, test.bits);
    test.right = without_inner_counter(counting, test.right, test.bits);
    count_until_flag(counting, &test);
    if (test.kind == FACT_UNEQUAL || test.kind == FACT_LESS)
        count_until_equal(counting, &test);
    if (test.kind == FACT_LESS || test.kind == FACT_AT_MOST) {
        count_until_past(counting, &test, true);
        count_until_past(counting, &test, false);
    }
}

SummaryLoop induction_count(Values *values, const ExecutedLoop *loop)
{
    Counting counting = {.values = values, .loop = loop};
    const Fact *test = loop->return_facts;
    for (int left = MAX_TESTS; test && test->rounds != loop->rounds && left > 0;
         test = test->older) {
        if (test->kind == FACT_IN_LOOP)
            continue;
        left--;
        count_by(&counting, *test);
    }
    const Finding *best = &counting.best;
    *loop->rounds = best->rounds;
    loop->rounds->count.low = 0;
    return (SummaryLoop){.head = loop->span.head,
                         .end = loop->span.end,
                         .rounds = best->rounds.is_counted ? interval_most(&best->rounds.count)
                                                           : (Linear){0},
                         .limit = best->limit,
                         .room = best->room};
}
