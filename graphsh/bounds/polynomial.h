/* Polynomials in variables that are never negative. Each is immutable, and results are for
 * polynomial_unref(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { POLYNOMIAL_MAX_DEGREE = 10, POLYNOMIAL_MAX_TERMS = 500 };

typedef uint32_t VariableId; /* above 0 */

typedef struct {
    double factor;
    uint32_t degree;
    VariableId variables[POLYNOMIAL_MAX_DEGREE]; /* ascending, with repeats for powers */
} Monomial;

typedef struct {
    bool is_too_large; /* it passed a limit, or was made from one that did; it has no terms */
    uint32_t count;
    Monomial terms[]; /* the highest degree first; no factor is 0 */
} Polynomial;

const Polynomial *polynomial_constant(double constant);
const Polynomial *polynomial_variable(VariableId variable, double factor);
const Polynomial *polynomial_ref(const Polynomial *polynomial);
void polynomial_unref(const Polynomial *polynomial); /* takes NULL too */

typedef const Polynomial HeldPolynomial;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldPolynomial, polynomial_unref)

/* These replace *own, in which NULL is 0. */
void polynomial_add(const Polynomial **own, const Polynomial *other);
void polynomial_multiply(const Polynomial **own, const Polynomial *other);
/* To the greater factor of each term, which is at least the greater of the two everywhere. */
void polynomial_raise(const Polynomial **own, const Polynomial *other);

/* `replace` returns a polynomial, which is taken over. */
const Polynomial *polynomial_substitute(const Polynomial *polynomial,
                                        const Polynomial *(*replace)(VariableId, void *data),
                                        void *data);

static inline bool polynomial_is_zero(const Polynomial *polynomial)
{
    return polynomial->count == 0 && !polynomial->is_too_large;
}

static inline bool polynomial_is_constant(const Polynomial *polynomial)
{
    return polynomial->count == 0 || polynomial->terms[0].degree == 0;
}

/* Its value where every variable has this one. */
double polynomial_at(const Polynomial *polynomial, double value);

/* Appends those of its variables that the ascending array of VariableId lacks. */
void polynomial_list_variables(const Polynomial *polynomial, GArray *variables);
