#include "collector/loops/values.h"

#include <string.h>

enum { FIRST_CHUNK_BYTES = 1 << 14, LARGEST_CHUNK_BYTES = 1 << 20, ALIGNMENT = 16 };

struct Values {
    GPtrArray *chunks;
    char *free;
    size_t room, chunk_size;
    GHashTable *sums, *derived_atoms;
    uint32_t atom_count, birth;
};

static guint hash_sum(const void *key)
{
    const Sum *sum = key;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < sum->count; i++)
        hash =
            (hash + sum->terms[i].atom->number + sum->terms[i].factor * 65599) * 0x9e3779b97f4a7c15;
    return (guint)(hash >> 32);
}

static gboolean equal_sums(const void *left, const void *right)
{
    const Sum *one = left, *other = right;
    return one->count == other->count &&
           memcmp(one->terms, other->terms, one->count * sizeof(Addend)) == 0;
}

static guint hash_atom(const void *key)
{
    const Atom *atom = key;
    return g_direct_hash(atom->operand.sum) + (guint)atom->operand.constant * 65599 + atom->bits;
}

static gboolean equal_atoms(const void *left, const void *right)
{
    const Atom *one = left, *other = right;
    return one->kind == other->kind && one->bits == other->bits &&
           value_equal(one->operand, other->operand);
}

Values *values_new(void)
{
    Values *values = g_new(Values, 1);
    *values = (Values){g_ptr_array_new_with_free_func(g_free), .chunk_size = FIRST_CHUNK_BYTES,
                       .sums = g_hash_table_new(hash_sum, equal_sums),
                       .derived_atoms = g_hash_table_new(hash_atom, equal_atoms)};
    return values;
}

void values_free(Values *values)
{
    g_hash_table_unref(values->sums);
    g_hash_table_unref(values->derived_atoms);
    g_ptr_array_unref(values->chunks);
    g_free(values);
}

void *values_allocate(Values *values, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > values->room) {
        values->room = MAX(size, values->chunk_size);
        values->chunk_size = MIN(2 * values->chunk_size, LARGEST_CHUNK_BYTES);
        values->free = g_malloc(values->room);
        g_ptr_array_add(values->chunks, values->free);
    }
    values->room -= size;
    values->free += size;
    return memset(values->free - size, 0, size);
}

void values_set_birth(Values *values, uint32_t birth)
{
    values->birth = birth;
}

Atom *values_new_atom(Values *values, AtomKind kind)
{
    Atom *atom = values_allocate(values, sizeof *atom);
    atom->kind = kind;
    atom->number = values->atom_count++;
    atom->birth = values->birth;
    atom->most = UINT64_MAX;
    atom->term = (Addend){atom, 1};
    atom->alone = (Sum){1, atom->birth, &atom->term};
    return atom;
}

Value value_unknown(Values *values)
{
    return value_of(values_new_atom(values, ATOM_UNKNOWN));
}

/* `operand` is no constant. */
static Value derive(Values *values, AtomKind kind, Value operand, unsigned bits, uint64_t most)
{
    const Atom key = {.kind = kind, .bits = bits, .operand = operand};
    Atom *atom = g_hash_table_lookup(values->derived_atoms, &key);
    if (!atom) {
        atom = values_new_atom(values, kind);
        atom->bits = bits;
        atom->operand = operand;
        atom->most = most;
        atom->birth = atom->alone.newest = operand.sum->newest;
        g_hash_table_add(values->derived_atoms, atom);
    }
    return value_of(atom);
}

/* The terms are in order of their atoms' numbers, and no factor is 0. */
static const Sum *intern(Values *values, const Addend *terms, uint32_t count)
{
    if (count == 0)
        return NULL;
    if (count == 1 && terms[0].factor == 1)
        return &terms[0].atom->alone;
    Sum *sum = g_hash_table_lookup(values->sums, &(Sum){.count = count, .terms = terms});
    if (sum)
        return sum;
    sum = values_allocate(values, sizeof *sum);
    sum->count = count;
    sum->terms =
        memcpy(values_allocate(values, count * sizeof *terms), terms, count * sizeof *terms);
    for (uint32_t i = 0; i < count; i++)
        sum->newest = MAX(sum->newest, terms[i].atom->birth);
    g_hash_table_add(values->sums, sum);
    return sum;
}

/* Factors are reduced modulo 2^bits, to those nearest to 0. */
static Value combine(Values *values, Value left, Value right, uint64_t factor, unsigned bits)
{
    static const Sum empty;
    const Sum *one = left.sum ?: &empty, *other = right.sum ?: &empty;
    Addend terms[2 * SUM_MAX_TERMS];
    uint32_t count = 0;
    for (uint32_t i = 0, j = 0; i < one->count || j < other->count;) {
        const uint32_t next_one = i < one->count ? one->terms[i].atom->number : UINT32_MAX;
        const uint32_t next_other = j < other->count ? other->terms[j].atom->number : UINT32_MAX;
        Addend term = {0};
        if (next_one <= next_other)
            term = one->terms[i++];
        if (next_other <= next_one) {
            term = (Addend){other->terms[j].atom, term.factor + factor * other->terms[j].factor};
            j++;
        }
        term.factor = (uint64_t)sign_extended(term.factor, bits);
        if (term.factor)
            terms[count++] = term;
    }
    if (count > SUM_MAX_TERMS)
        return value_unknown(values);
    return (Value){intern(values, terms, count),
                   (uint64_t)sign_extended(left.constant + factor * right.constant, bits)};
}

Value value_add_multiple(Values *values, Value left, Value right, uint64_t factor)
{
    if (!left.sum && factor == 1)
        return value_plus(right, left.constant);
    return right.sum ? combine(values, left, right, factor, 64)
                     : value_plus(left, factor * right.constant);
}

Value value_subtract(Values *values, Value left, Value right)
{
    return value_add_multiple(values, left, right, UINT64_MAX);
}

Value value_multiply(Values *values, Value value, uint64_t factor)
{
    return value_add_multiple(values, value_constant(0), value, factor);
}

bool value_divide_exactly(Values *values, Value dividend, int64_t divisor, Value *quotient)
{
    if ((int64_t)dividend.constant % divisor)
        return false;
    *quotient = value_constant((uint64_t)((int64_t)dividend.constant / divisor));
    for (uint32_t i = 0; dividend.sum && i < dividend.sum->count; i++) {
        const Addend *term = &dividend.sum->terms[i];
        if ((int64_t)term->factor % divisor)
            return false;
        *quotient = value_add_multiple(values, *quotient, value_of(term->atom),
                                       (uint64_t)((int64_t)term->factor / divisor));
    }
    return true;
}

static bool has_low_bits_of_operand(const Atom *atom, unsigned bits)
{
    return (atom->kind == ATOM_ZERO_EXTENDED || atom->kind == ATOM_SIGN_EXTENDED ||
            atom->kind == ATOM_LOW_BITS) &&
           atom->bits >= bits;
}

/* An atom's operand is truncated already, to the atom's own width. */
Value value_truncate(Values *values, Value value, unsigned bits)
{
    if (bits == 64)
        return value;
    const Addend *first = value.sum ? value.sum->terms : NULL;
    if (!first || (value.sum->count == 1 && first->factor == 1 &&
                   !has_low_bits_of_operand(first->atom, bits)))
        return (Value){value.sum, (uint64_t)sign_extended(value.constant, bits)};
    Value result = value_constant((uint64_t)sign_extended(value.constant, bits));
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++) {
        const Addend *term = &value.sum->terms[i];
        const Atom *atom = term->atom;
        const Value part = !has_low_bits_of_operand(atom, bits) ? value_of(atom)
                           : atom->bits == bits                 ? atom->operand
                                                : value_truncate(values, atom->operand, bits);
        result = combine(values, result, part, term->factor, bits);
    }
    return result;
}

uint64_t value_most(Value value)
{
    uint64_t most = value.constant, part = 0;
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++)
        if (__builtin_mul_overflow(value.sum->terms[i].factor, value.sum->terms[i].atom->most,
                                   &part) ||
            __builtin_add_overflow(most, part, &most))
            return UINT64_MAX;
    return most;
}

unsigned value_alignment(Value value)
{
    uint64_t all = value.constant;
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++)
        all |= value.sum->terms[i].factor;
    return all ? (unsigned)__builtin_ctzll(all) : 64;
}

bool value_is_in_frame(Value value)
{
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++)
        if (value.sum->terms[i].atom->kind == ATOM_FRAME)
            return true;
    return false;
}

Value value_extend(Values *values, Value value, unsigned bits, bool is_signed)
{
    const Value low = value_truncate(values, value, bits);
    if (!low.sum)
        return is_signed ? low : value_constant(low.constant & low_mask(bits));
    if (bits == 64 || value_most(low) <= low_mask(bits) >> is_signed)
        return low;
    return is_signed ? derive(values, ATOM_SIGN_EXTENDED, low, bits, UINT64_MAX)
                     : derive(values, ATOM_ZERO_EXTENDED, low, bits, low_mask(bits));
}

Value value_with_low_bits(Values *values, Value value, unsigned bits)
{
    const Value low = value_truncate(values, value, bits);
    Atom *atom = values_new_atom(values, ATOM_LOW_BITS);
    atom->bits = bits;
    atom->operand = low;
    return value_of(atom);
}

Value value_shift_right(Values *values, Value value, unsigned bits, bool is_signed)
{
    if (bits == 0)
        return value;
    if (!value.sum)
        return value_constant(is_signed ? (uint64_t)((int64_t)value.constant >> bits)
                                        : value.constant >> bits);
    const uint64_t most = value_most(value);
    if (is_signed && most > INT64_MAX)
        return derive(values, ATOM_SHIFTED_SIGNED, value, bits, UINT64_MAX);
    return derive(values, ATOM_SHIFTED, value, bits, most >> bits);
}

Value value_and(Values *values, Value value, uint64_t mask)
{
    if (!value.sum || !mask)
        return value_constant(value.constant & mask);
    const unsigned low = (unsigned)__builtin_ctzll(mask),
                   high = 64 - (unsigned)__builtin_clzll(mask);
    if (mask >> low != low_mask(high - low)) {
        Atom *atom = values_new_atom(values, ATOM_UNKNOWN);
        atom->most = mask;
        return value_of(atom);
    }
    const Value kept = value_extend(values, value, high, false);
    if (value_alignment(kept) >= low)
        return kept;
    return value_multiply(values, value_shift_right(values, kept, low, false), UINT64_C(1) << low);
}

/* Something that is 0 and has the term in it, from x = 2^b * (x >> b) + (x & 2^b - 1). The operand
 * of a remainder is known only in its low bits, so it is tried at a width. */
static Value division_identity(Values *values, Addend term, unsigned width)
{
    const Atom *atom = term.atom;
    const bool is_quotient = atom->kind == ATOM_SHIFTED && !(term.factor & low_mask(atom->bits));
    if (!is_quotient && (atom->kind != ATOM_ZERO_EXTENDED || atom->bits >= 32))
        return value_constant(0);
    const Value whole =
        is_quotient ? atom->operand : value_extend(values, atom->operand, width, false);
    Value zero = value_subtract(values, value_extend(values, whole, atom->bits, false), whole);
    zero = value_add_multiple(values, zero, value_shift_right(values, whole, atom->bits, false),
                              UINT64_C(1) << atom->bits);
    return value_multiply(
        values, zero, is_quotient ? (uint64_t)((int64_t)term.factor >> atom->bits) : term.factor);
}

Value value_simplify(Values *values, Value value, unsigned bits)
{
    const Value low = value_truncate(values, value, bits);
    for (uint32_t i = 0; low.sum && low.sum->count > 1 && i < low.sum->count; i++) {
        for (unsigned width = 32; width <= MAX(bits, 32); width *= 2) {
            const Value zero = division_identity(values, low.sum->terms[i], width);
            if (!zero.sum)
                break;
            const uint32_t atom_count = values->atom_count;
            const Value other =
                combine(values, low, value_truncate(values, zero, bits), UINT64_MAX, bits);
            const Atom *base = value_base(other);
            const bool is_lost =
                values->atom_count > atom_count || (base && base->kind == ATOM_UNKNOWN);
            if (!is_lost && (!other.sum || other.sum->count < low.sum->count))
                return other;
        }
    }
    return low;
}
