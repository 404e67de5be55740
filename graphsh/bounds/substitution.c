#include "graphsh/bounds/substitution.h"

const Polynomial *polynomial_of_linear(const Linear *linear)
{
    const Polynomial *sum = polynomial_constant(linear->constant);
    for (unsigned i = 0; i < linear->count; i++) {
        g_autoptr(HeldPolynomial) term =
            polynomial_variable(parametric_code(linear->variables[i]), linear->factors[i]);
        polynomial_add(&sum, term);
    }
    return sum;
}

/* The callee counts a negative value as 0, so the bound on it must not be below that. */
static const Polynomial *at_least_zero(Linear most, bool is_never_negative)
{
    if (!is_never_negative || most.count == 0)
        most.constant = MAX(most.constant, 0);
    return polynomial_of_linear(&most);
}

static const Polynomial *unknown_argument(const Substitution *substitution, Parametric wanted)
{
    const ScanCall *call = substitution->call;
    const Unknown unknown = {call->address, call->caller, UNKNOWN_ARGUMENT,
                             (uint16_t)(wanted.subtracted << 8 | wanted.argument)};
    return polynomial_variable(unknowns_variable(substitution->unknowns, unknown), 1);
}

static const Polynomial *replace_variable(VariableId variable, void *data)
{
    const Substitution *substitution = data;
    if (variable >= FIRST_UNKNOWN)
        return polynomial_variable(variable, 1);
    const Parametric wanted = parametric_of(variable);
    const Passed *passed = &substitution->passed.at[wanted.argument - 1][wanted.reading];
    if (!passed->most.is_known)
        return unknown_argument(substitution, wanted);
    if (!wanted.subtracted)
        return at_least_zero(passed->most, passed->has_least && passed->least >= 0);
    const Passed *subtracted = &substitution->passed.at[wanted.subtracted - 1][wanted.reading];
    if (passed->is_copy && subtracted->is_copy) {
        const Parametric difference = {passed->most.variables[0].argument,
                                       subtracted->most.variables[0].argument, wanted.reading};
        return polynomial_variable(parametric_code(difference), 1);
    }
    if (!subtracted->has_least)
        return unknown_argument(substitution, wanted);
    Linear most = passed->most;
    most.constant -= subtracted->least;
    return at_least_zero(most, false);
}

const Polynomial *substitute_arguments(const Polynomial *callee, Substitution *substitution)
{
    return polynomial_substitute(callee, replace_variable, substitution);
}
