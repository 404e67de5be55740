/* The contents of registers and stack slots, as expressions. A value is a constant plus multiples
 * of atoms, modulo 2^64, so it is exact whatever overflows. Equal sums are one object. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { SUM_MAX_TERMS = 4 };

typedef struct Atom Atom;
typedef struct Fact Fact;
typedef struct Rounds Rounds;

typedef struct {
    const Atom *atom;
    uint64_t factor;
} Addend;

typedef struct {
    uint32_t count;
    uint32_t newest; /* the greatest Atom.birth */
    const Addend *terms;
} Sum;

typedef struct {
    const Sum *sum; /* NULL for a constant */
    uint64_t constant;
} Value;

typedef enum {
    ATOM_UNKNOWN,
    ATOM_ARGUMENT, /* the one at position `bits`, from 1 */
    ATOM_FRAME,    /* the stack pointer at the function's entry */
    ATOM_LOW_BITS, /* it has the low `bits` of `operand`, and the rest are unknown */
    ATOM_CHOICE,   /* `operand` where facts[0] hold, or `other` where facts[1] do */
    /* At the head of a loop: `operand` on entry, where facts[0] hold, and later what `other` was at
     * the end of the round before. */
    ATOM_CARRIED,
    /* The rest depend on `operand` and `bits` alone. */
    ATOM_ZERO_EXTENDED,
    ATOM_SIGN_EXTENDED,
    ATOM_SHIFTED, /* to the right */
    ATOM_SHIFTED_SIGNED,
} AtomKind;

struct Atom {
    AtomKind kind;
    uint32_t bits;
    uint32_t number;
    uint32_t birth; /* 1 more than the position of the block that gives it its value, or 0 */
    uint64_t most;  /* that it can be, unsigned */
    Value operand, other;
    const Fact *facts[2];
    Rounds *rounds; /* of the loop that carries it */
    Sum alone;
    Addend term;
};

/* Owns one function's values, and whatever else is allocated from it. */
typedef struct Values Values;

Values *values_new(void);
void values_free(Values *values);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Values, values_free)

/* Returns zeros. */
void *values_allocate(Values *values, size_t size);
/* For the atoms that are made from now on, which include results with too many terms. */
void values_set_birth(Values *values, uint32_t birth);
Atom *values_new_atom(Values *values, AtomKind kind);

static inline Value value_constant(uint64_t constant)
{
    return (Value){NULL, constant};
}

static inline Value value_of(const Atom *atom)
{
    return (Value){&atom->alone, 0};
}

static inline Value value_plus(Value value, uint64_t constant)
{
    return (Value){value.sum, value.constant + constant};
}

static inline bool value_equal(Value left, Value right)
{
    return left.sum == right.sum && left.constant == right.constant;
}

/* The atom, if the value is that plus a constant; else NULL. */
static inline const Atom *value_base(Value value)
{
    const Sum *sum = value.sum;
    return sum && sum->count == 1 && sum->terms[0].factor == 1 ? sum->terms[0].atom : NULL;
}

static inline uint64_t low_mask(unsigned bits)
{
    return UINT64_MAX >> (64 - bits);
}

static inline int64_t sign_extended(uint64_t number, unsigned bits)
{
    return (int64_t)(number << (64 - bits)) >> (64 - bits);
}

Value value_unknown(Values *values);
Value value_add_multiple(Values *values, Value left, Value right, uint64_t factor);
Value value_subtract(Values *values, Value left, Value right);
Value value_multiply(Values *values, Value value, uint64_t factor);
/* False unless the divisor, which is above 0, divides the constant and every factor. */
bool value_divide_exactly(Values *values, Value dividend, int64_t divisor, Value *quotient);
Value value_and(Values *values, Value value, uint64_t mask);
Value value_shift_right(Values *values, Value value, unsigned bits, bool is_signed);
Value value_extend(Values *values, Value value, unsigned bits, bool is_signed);

/* The simplest value with the same low bits. */
Value value_truncate(Values *values, Value value, unsigned bits);
/* Likewise, and it also finds that x - (x & 3) is 4 * (x >> 2), and the reverse. */
Value value_simplify(Values *values, Value value, unsigned bits);
/* A value with those low bits, and others that are unknown. */
Value value_with_low_bits(Values *values, Value value, unsigned bits);

/* By its form alone: the most that it can be, unsigned, and how many of its low bits are 0. */
uint64_t value_most(Value value);
unsigned value_alignment(Value value);
bool value_is_in_frame(Value value);
