#include "graphsh/bounds/polynomial.h"

#include <math.h>
#include <string.h>

static const Polynomial ZERO;

static Polynomial *allocate(size_t count)
{
    Polynomial *polynomial = g_rc_box_alloc(sizeof(Polynomial) + count * sizeof(Monomial));
    *polynomial = (Polynomial){0};
    return polynomial;
}

static void append(Polynomial *polynomial, const Monomial *term)
{
    polynomial->is_too_large |= !isfinite(term->factor);
    if (term->factor != 0)
        polynomial->terms[polynomial->count++] = *term;
}

static const Polynomial *finish(Polynomial *polynomial)
{
    polynomial->is_too_large |= polynomial->count > POLYNOMIAL_MAX_TERMS;
    if (polynomial->is_too_large)
        polynomial->count = 0;
    return polynomial;
}

static const Polynomial *of_term(Monomial term)
{
    Polynomial *polynomial = allocate(1);
    append(polynomial, &term);
    return finish(polynomial);
}

const Polynomial *polynomial_constant(double constant)
{
    return of_term((Monomial){.factor = constant});
}

const Polynomial *polynomial_variable(VariableId variable, double factor)
{
    return of_term((Monomial){factor, 1, {variable}});
}

const Polynomial *polynomial_ref(const Polynomial *polynomial)
{
    return g_rc_box_acquire((void *)polynomial);
}

void polynomial_unref(const Polynomial *polynomial)
{
    if (polynomial)
        g_rc_box_release((void *)polynomial);
}

static void replace_with(const Polynomial **own, const Polynomial *result)
{
    polynomial_unref(*own);
    *own = result;
}

static int compare_terms(const Monomial *one, const Monomial *other)
{
    if (one->degree != other->degree)
        return one->degree > other->degree ? -1 : 1;
    for (uint32_t i = 0; i < one->degree; i++)
        if (one->variables[i] != other->variables[i])
            return one->variables[i] < other->variables[i] ? -1 : 1;
    return 0;
}

static void merge(const Polynomial **own, const Polynomial *other, bool is_sum)
{
    const Polynomial *one = *own ?: &ZERO;
    Polynomial *result = allocate((size_t)one->count + other->count);
    result->is_too_large = one->is_too_large || other->is_too_large;
    for (uint32_t i = 0, j = 0; i < one->count || j < other->count;) {
        const int order = i == one->count     ? 1
                          : j == other->count ? -1
                                              : compare_terms(&one->terms[i], &other->terms[j]);
        Monomial term = order <= 0 ? one->terms[i] : other->terms[j];
        const double left = order <= 0 ? one->terms[i++].factor : 0;
        const double right = order >= 0 ? other->terms[j++].factor : 0;
        term.factor = is_sum ? left + right : MAX(left, right);
        append(result, &term);
    }
    replace_with(own, finish(result));
}

void polynomial_add(const Polynomial **own, const Polynomial *other)
{
    if (!*own || !polynomial_is_zero(other))
        merge(own, other, true);
}

void polynomial_raise(const Polynomial **own, const Polynomial *other)
{
    if (*own != other)
        merge(own, other, false);
}

/* The order of terms is kept by multiplying each by the same one. */
static const Polynomial *times_term(const Polynomial *polynomial, const Monomial *by)
{
    Polynomial *result = allocate(polynomial->count);
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count;
         term++) {
        Monomial product = {term->factor * by->factor, term->degree + by->degree, {0}};
        result->is_too_large |= product.degree > POLYNOMIAL_MAX_DEGREE;
        for (uint32_t i = 0, j = 0; i + j < product.degree && !result->is_too_large;) {
            VariableId *next = &product.variables[i + j];
            const bool is_own =
                j == by->degree || (i < term->degree && term->variables[i] < by->variables[j]);
            *next = is_own ? term->variables[i++] : by->variables[j++];
        }
        append(result, &product);
    }
    return finish(result);
}

void polynomial_multiply(const Polynomial **own, const Polynomial *other)
{
    const Polynomial *one = *own ?: &ZERO;
    Polynomial *empty = allocate(0);
    empty->is_too_large = one->is_too_large || other->is_too_large;
    const Polynomial *result = empty;
    for (uint32_t i = 0; i < other->count && !result->is_too_large; i++) {
        g_autoptr(HeldPolynomial) part = times_term(one, &other->terms[i]);
        polynomial_add(&result, part);
    }
    replace_with(own, result);
}

const Polynomial *polynomial_substitute(const Polynomial *polynomial,
                                        const Polynomial *(*replace)(VariableId, void *data),
                                        void *data)
{
    if (polynomial_is_constant(polynomial))
        return polynomial_ref(polynomial);
    const Polynomial *result = NULL;
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count;
         term++) {
        g_autoptr(HeldPolynomial) product = polynomial_constant(term->factor);
        for (uint32_t i = 0; i < term->degree; i++) {
            g_autoptr(HeldPolynomial) value = replace(term->variables[i], data);
            polynomial_multiply(&product, value);
        }
        polynomial_add(&result, product);
    }
    return result;
}

double polynomial_at(const Polynomial *polynomial, double value)
{
    double sum = 0;
    for (uint32_t i = 0; i < polynomial->count; i++)
        sum += polynomial->terms[i].factor * pow(value, polynomial->terms[i].degree);
    return polynomial->is_too_large ? INFINITY : sum;
}

void polynomial_list_variables(const Polynomial *polynomial, GArray *variables)
{
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count;
         term++) {
        for (uint32_t i = 0; i < term->degree; i++) {
            guint at = variables->len;
            while (at > 0 && g_array_index(variables, VariableId, at - 1) > term->variables[i])
                at--;
            if (at == 0 || g_array_index(variables, VariableId, at - 1) != term->variables[i])
                g_array_insert_val(variables, at, term->variables[i]);
        }
    }
}
