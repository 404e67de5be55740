#include "collector/loops/ranges.h"

enum { MAX_QUESTIONS = 300, MAX_DEPTH = 12, MAX_FACTS = 48 };
enum { SMALL_CONSTANT = 4096 }; /* a bound up to this is preferred to one in the arguments */

#define LARGEST_FACTOR ((int64_t)1 << 44)

typedef struct {
    Values *values;
    int questions_left, depth;
} Search;

static Range find(Search *search, Value value, unsigned bits, const Fact *facts);

Interval interval_of_type(unsigned bits, bool is_signed)
{
    const Wide size = (Wide)1 << bits, low = is_signed ? -size / 2 : 0;
    return (Interval){low, low + size - 1, {0}};
}

static Range range_of_type(unsigned bits)
{
    return (Range){{interval_of_type(bits, false), interval_of_type(bits, true)}};
}

Linear interval_most(const Interval *interval)
{
    const Linear constant = linear_plus(linear_constant(0), (double)interval->high);
    if (interval->high <= SMALL_CONSTANT || interval->low == interval->high)
        return constant;
    const Linear *upper = &interval->upper;
    if (upper->is_known && upper->constant <= LINEAR_LARGEST_CONSTANT &&
        (upper->count > 0 || upper->constant < (double)interval->high))
        return *upper;
    return (double)interval->high <= LINEAR_LARGEST_CONSTANT ? constant : (Linear){0};
}

Interval interval_plus(Interval interval, Wide constant)
{
    return (Interval){interval.low + constant, interval.high + constant,
                      linear_plus(interval.upper, (double)constant)};
}

static Wide divide_down(Wide dividend, Wide divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

Interval interval_divide(Interval interval, Wide divisor)
{
    return (Interval){divide_down(interval.low, divisor), divide_down(interval.high, divisor),
                      linear_scale(interval.upper, 1 / (double)divisor)};
}

static Interval interval_times(Interval interval, int64_t factor)
{
    if (factor > 0)
        return (Interval){interval.low * factor, interval.high * factor,
                          linear_scale(interval_most(&interval), (double)factor)};
    return (Interval){interval.high * factor, interval.low * factor, {0}};
}

static Interval interval_add(Interval left, Interval right)
{
    return (Interval){left.low + right.low, left.high + right.high,
                      linear_add(interval_most(&left), interval_most(&right))};
}

Interval interval_hull(Interval one, Interval other)
{
    return (Interval){MIN(one.low, other.low), MAX(one.high, other.high),
                      linear_max(interval_most(&one), interval_most(&other))};
}

static bool offer_upper(Interval *interval, const Linear *upper)
{
    if (!upper->is_known || upper->constant > LINEAR_LARGEST_CONSTANT ||
        !linear_is_better(upper, &interval->upper))
        return false;
    interval->upper = *upper;
    return true;
}

/* The type has `size` numbers from `least` up. Returns whether `own` has changed. */
static inline bool narrow_reading(Interval *own, Wide least, Wide size, const Interval *known)
{
    /* To get into the type's range from no lower, a number can only wrap downwards. */
    const bool has_new_upper = known->low >= least && offer_upper(own, &known->upper);
    const Wide width = known->high - known->low;
    if (width >= size - 1 || width < 0)
        return has_new_upper;
    const Wide start = least + ((known->low - least) & (size - 1));
    Wide low = least + size, high = least - 1;
    for (Wide piece = start - size; piece <= start; piece += size) {
        if (piece > own->high || piece + width < own->low)
            continue;
        low = MIN(low, MAX(piece, own->low));
        high = MAX(high, MIN(piece + width, own->high));
    }
    /* With nothing left, the code cannot be reached. */
    if (low > high || (low == own->low && high == own->high))
        return has_new_upper;
    own->low = low;
    own->high = high;
    return true;
}

/* Adds that the value is congruent to some integer of `known`. */
static void narrow(Range *range, unsigned bits, Interval known)
{
    const Wide size = (Wide)1 << bits, least[] = {0, -(size >> 1)};
    bool has_changed = false;
    for (int i = 0; i < 2; i++)
        has_changed |= narrow_reading(&range->as[i], least[i], size, &known);
    for (int i = 0; i < 2 && has_changed; i++)
        narrow_reading(&range->as[i], least[i], size, &range->as[!i]);
}

/* Adds that the value is congruent to one of `other`, plus a constant. */
static void narrow_to_range(Range *range, unsigned bits, const Range *other, Wide constant)
{
    for (int i = 0; i < 2; i++)
        narrow(range, bits, interval_plus(other->as[i], constant));
}

bool carried_step(Values *values, const Atom *atom, unsigned bits, int64_t *step)
{
    const Value next = value_truncate(values, atom->other, bits);
    *step = (int64_t)next.constant;
    return next.sum == &atom->alone && *step > -LARGEST_FACTOR && *step < LARGEST_FACTOR;
}

static void narrow_carried(Search *search, Range *range, const Atom *atom, unsigned bits)
{
    int64_t step = 0;
    if (!carried_step(search->values, atom, bits, &step) || (step && !atom->rounds->is_counted))
        return;
    const Range start = find(search, atom->operand, bits, atom->facts[0]);
    const Interval added = step ? interval_times(atom->rounds->count, step) : (Interval){0};
    for (int i = 0; i < 2; i++)
        narrow(range, bits, interval_add(start.as[i], added));
    atom->rounds->is_relied_on |= step != 0;
}

/* An extension from fewer bits than are asked about. */
static Interval find_extended(Search *search, const Atom *atom, const Fact *facts)
{
    const bool is_signed = atom->kind == ATOM_SIGN_EXTENDED;
    const unsigned bits = atom->bits;
    if (bits == 8 || bits == 16 || bits == 32)
        return find(search, atom->operand, bits, facts).as[is_signed];
    Range range = range_of_type(bits);
    const Range whole = find(search, atom->operand, bits < 32 ? 32 : 64, facts);
    narrow_to_range(&range, bits, &whole, 0);
    return range.as[is_signed];
}

static void narrow_by_atom(Search *search, Range *range, const Atom *atom, unsigned bits,
                           const Fact *facts)
{
    narrow(range, bits, (Interval){0, atom->most, {0}});
    switch (atom->kind) {
    case ATOM_ARGUMENT:
        for (int is_signed = 0; is_signed < 2; is_signed++) {
            const Parametric variable = {(uint8_t)atom->bits, 0,
                                         (uint8_t)reading_of(bits, is_signed)};
            Interval type = interval_of_type(MAX(bits, 32), is_signed);
            type.upper = linear_variable(variable);
            narrow(range, bits, type);
        }
        break;
    case ATOM_CARRIED:
        narrow_carried(search, range, atom, bits);
        break;
    case ATOM_ZERO_EXTENDED:
    case ATOM_SIGN_EXTENDED:
        narrow(range, bits, find_extended(search, atom, facts));
        break;
    case ATOM_SHIFTED:
    case ATOM_SHIFTED_SIGNED: {
        const Range whole = find(search, atom->operand, 64, facts);
        narrow(range, bits,
               interval_divide(whole.as[atom->kind == ATOM_SHIFTED_SIGNED], (Wide)1 << atom->bits));
        break;
    }
    default:
        break;
    }
}

static void narrow_by_terms(Search *search, Range *range, Value value, unsigned bits,
                            const Fact *facts)
{
    const Wide constant = (int64_t)value.constant;
    Interval sums[2] = {{constant, constant, {0}}, {constant, constant, {0}}};
    for (uint32_t i = 0; i < value.sum->count; i++) {
        const Addend *term = &value.sum->terms[i];
        const int64_t factor = (int64_t)term->factor;
        if (factor > LARGEST_FACTOR || factor < -LARGEST_FACTOR)
            return;
        const Range part = find(search, value_of(term->atom), bits, facts);
        for (int j = 0; j < 2; j++)
            sums[j] = interval_add(sums[j], interval_times(part.as[j], factor));
    }
    for (int j = 0; j < 2; j++)
        narrow(range, bits, sums[j]);
}

/* Facts are often about the sum without its constant, or without a factor of all its terms. */
static void narrow_by_parts(Search *search, Range *range, Value value, unsigned bits,
                            const Fact *facts)
{
    const unsigned zeros = value.constant ? 0 : value_alignment(value);
    if (value_base(value) ||
        (!value.constant && (value.sum->count == 1 || zeros == 0 || zeros > 30)))
        return;
    Value part = {value.sum, 0};
    value_divide_exactly(search->values, part, (int64_t)1 << zeros, &part);
    const Range inner = find(search, part, bits, facts);
    for (int i = 0; i < 2; i++)
        narrow(range, bits,
               interval_plus(interval_times(inner.as[i], (int64_t)1 << zeros),
                             (int64_t)value.constant));
}

/* Takes the two cases of the latest choice in turn, each with its own facts. */
static void narrow_by_cases(Search *search, Range *range, Value value, unsigned bits)
{
    const Addend *choice = NULL;
    for (uint32_t i = 0; i < value.sum->count; i++)
        if (value.sum->terms[i].atom->kind == ATOM_CHOICE)
            choice = &value.sum->terms[i];
    if (!choice)
        return;
    const Atom *atom = choice->atom;
    const Value rest = value_add_multiple(search->values, value, value_of(atom), -choice->factor);
    Range cases[2];
    for (int i = 0; i < 2; i++) {
        const Value chosen = i ? atom->other : atom->operand;
        cases[i] = find(search, value_add_multiple(search->values, rest, chosen, choice->factor),
                        bits, atom->facts[i]);
    }
    for (int i = 0; i < 2; i++)
        narrow(range, bits, interval_hull(cases[0].as[i], cases[1].as[i]));
}

/* Whether the value, in that reading, is exactly an argument in some reading plus its constant. */
static bool is_plain_argument(Search *search, Value value, unsigned bits, bool is_signed,
                              const Fact *facts, Parametric *variable)
{
    const Atom *atom = value_base(value);
    if (!atom || bits < 32)
        return false;
    const Atom *argument = atom;
    Reading reading = reading_of(bits, is_signed);
    if (atom->bits == 32 && !atom->operand.constant &&
        (atom->kind == ATOM_ZERO_EXTENDED || (atom->kind == ATOM_SIGN_EXTENDED && is_signed))) {
        argument = value_base(atom->operand);
        reading = reading_of(32, atom->kind == ATOM_SIGN_EXTENDED);
    }
    if (!argument || argument->kind != ATOM_ARGUMENT)
        return false;
    *variable = (Parametric){(uint8_t)argument->bits, 0, (uint8_t)reading};
    const Interval type = interval_of_type(bits, is_signed);
    const Interval sum = interval_plus(find(search, value_of(atom), bits, facts).as[is_signed],
                                       (int64_t)value.constant);
    return sum.low >= type.low && sum.high <= type.high;
}

static Interval find_gap(Search *search, Value low, Value high, unsigned bits, bool is_signed,
                         const Fact *facts)
{
    Interval gap = interval_add(find(search, high, bits, facts).as[is_signed],
                                interval_times(find(search, low, bits, facts).as[is_signed], -1));
    Parametric from, to;
    if (is_plain_argument(search, low, bits, is_signed, facts, &from) &&
        is_plain_argument(search, high, bits, is_signed, facts, &to) &&
        from.reading == to.reading) {
        to.subtracted = from.argument;
        const Wide constant = (Wide)(int64_t)high.constant - (int64_t)low.constant;
        const Linear difference = linear_plus(linear_variable(to), (double)constant);
        offer_upper(&gap, &difference);
    }
    return gap;
}

/* One question: the range of `value`, which facts narrow one after another. */
typedef struct {
    Search *search;
    Value value;
    unsigned bits;
    Range range;
} Question;

/* Whether the value is `form` times a sign, plus a constant. */
static bool is_about(const Question *question, Value form, int sign)
{
    if (!form.sum || (sign < 0 && value_base(form) && value_base(question->value)))
        return false;
    Values *values = question->search->values;
    const Value signed_form = sign < 0 ? value_multiply(values, form, UINT64_MAX) : form;
    return value_truncate(values, signed_form, question->bits).sum == question->value.sum;
}

/* Adds that the low `bits` of a form that the question is about are congruent to one of `known`. */
static void learn(Question *question, Value form, int sign, unsigned bits, Interval known,
                  const Fact *older)
{
    Search *search = question->search;
    if (sign < 0) {
        form = value_multiply(search->values, form, UINT64_MAX);
        known = interval_times(known, -1);
    }
    const Value low = value_truncate(search->values, form, question->bits);
    const Wide offset = sign_extended(question->value.constant - low.constant, question->bits);
    Range range = bits == question->bits ? range_of_type(bits) : find(search, form, bits, older);
    if (bits == question->bits)
        narrow_to_range(&range, bits, &question->range, -offset);
    narrow(&range, bits, known);
    narrow_to_range(&question->range, question->bits, &range, offset);
}

static Interval difference_by(Search *search, const Fact *fact)
{
    if (fact->kind == FACT_EQUAL)
        return (Interval){0};
    if (fact->kind == FACT_UNEQUAL)
        return (Interval){1, low_mask(fact->bits), {0}};
    Interval gap =
        find_gap(search, fact->left, fact->right, fact->bits, fact->is_signed, fact->older);
    gap.low = MAX(gap.low, fact->kind == FACT_LESS);
    return gap;
}

static void learn_from_order(Question *question, const Fact *fact)
{
    Search *search = question->search;
    const Interval type = interval_of_type(fact->bits, fact->is_signed);
    const int strictness = fact->kind == FACT_LESS;
    if (is_about(question, fact->left, 1)) {
        const Range right = find(search, fact->right, fact->bits, fact->older);
        Interval known = interval_plus(right.as[fact->is_signed], -strictness);
        known.low = type.low;
        learn(question, fact->left, 1, fact->bits, known, fact->older);
    }
    if (is_about(question, fact->right, 1)) {
        const Range left = find(search, fact->left, fact->bits, fact->older);
        const Interval known = {left.as[fact->is_signed].low + strictness, type.high, {0}};
        learn(question, fact->right, 1, fact->bits, known, fact->older);
    }
}

static void learn_from_comparison(Question *question, const Fact *fact)
{
    const bool is_order = fact->kind == FACT_LESS || fact->kind == FACT_AT_MOST;
    if (is_order)
        learn_from_order(question, fact);
    if (is_order && (!fact->left.sum || !fact->right.sum))
        return;
    const Value difference = fact->difference;
    for (int sign = 1; sign >= -1; sign -= 2)
        if (is_about(question, difference, sign))
            learn(question, difference, sign, fact->bits, difference_by(question->search, fact),
                  fact->older);
}

static Fact widen(Values *values, Fact fact)
{
    fact.left = value_extend(values, fact.left, fact.bits, fact.is_signed);
    fact.right = value_extend(values, fact.right, fact.bits, fact.is_signed);
    fact.bits = 64;
    fact.difference = value_simplify(values, value_subtract(values, fact.right, fact.left), 64);
    return fact;
}

static void learn_from(Question *question, const Fact *fact)
{
    Rounds *rounds = fact->rounds;
    if (fact->kind == FACT_IN_LOOP) {
        for (int sign = 1; sign >= -1 && rounds->bits >= question->bits; sign -= 2) {
            if (!is_about(question, rounds->tested, sign))
                continue;
            learn(question, rounds->tested, sign, rounds->bits, rounds->tested_values, NULL);
            rounds->is_relied_on = true;
        }
    } else if (fact->bits >= question->bits) {
        learn_from_comparison(question, fact);
    } else if (fact->left.sum && fact->right.sum) {
        const Fact wide = widen(question->search->values, *fact);
        learn_from_comparison(question, &wide);
    }
}

/* The oldest first, since a test for inequality narrows a range only at its ends. */
static void learn_from_all(Question *question, const Fact *facts)
{
    const Fact *nearest[MAX_FACTS];
    uint32_t count = 0;
    for (; facts && count < MAX_FACTS; facts = facts->older)
        nearest[count++] = facts;
    while (count > 0)
        learn_from(question, nearest[--count]);
}

static void align(Range *range, unsigned bits, unsigned zeros)
{
    const Wide unit = (Wide)1 << zeros;
    for (int i = 0; i < 2 && zeros > 0 && zeros < bits; i++) {
        const Interval *own = &range->as[i];
        narrow(range, bits, (Interval){(own->low + unit - 1) & -unit, own->high & -unit, {0}});
    }
}

static Range find(Search *search, Value value, unsigned bits, const Fact *facts)
{
    value = value_simplify(search->values, value, bits);
    Question question = {search, value, bits, range_of_type(bits)};
    if (!value.sum) {
        const Wide as_unsigned = value.constant & low_mask(bits),
                   as_signed = (int64_t)value.constant;
        return (Range){{{as_unsigned, as_unsigned, {0}}, {as_signed, as_signed, {0}}}};
    }
    if (search->questions_left <= 0 || search->depth == MAX_DEPTH)
        return question.range;
    search->questions_left--;
    search->depth++;
    if (value_base(value) && !value.constant)
        narrow_by_atom(search, &question.range, value_base(value), bits, facts);
    else
        narrow_by_terms(search, &question.range, value, bits, facts);
    narrow_by_parts(search, &question.range, value, bits, facts);
    narrow_by_cases(search, &question.range, value, bits);
    learn_from_all(&question, facts);
    align(&question.range, bits, value_alignment(value));
    search->depth--;
    return question.range;
}

Range range_find(Values *values, Value value, unsigned bits, const Fact *facts)
{
    return find(&(Search){values, MAX_QUESTIONS, 0}, value, bits, facts);
}

Interval range_of_gap(Values *values, Value low, Value high, unsigned bits, bool is_signed,
                      const Fact *facts)
{
    Interval gap =
        find_gap(&(Search){values, 2 * MAX_QUESTIONS, 0}, value_truncate(values, low, bits),
                 value_truncate(values, high, bits), bits, is_signed, facts);
    /* Terms that the two share cancel. Wrapping can only raise a gap that is negative. */
    const Interval wrapped =
        range_find(values, value_subtract(values, high, low), bits, facts).as[false];
    gap.high = MIN(gap.high, wrapped.high);
    if (!interval_most(&gap).is_known)
        offer_upper(&gap, &wrapped.upper);
    return gap;
}
