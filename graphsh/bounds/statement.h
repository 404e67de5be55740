/* A bound as it is shown: a formula, its unknowns with their places, and what it rests on. */
#pragma once

#include "graphsh/bounds/bounds.h"

typedef struct {
    char *name;       /* "arg1", "max(0,arg2-arg1)", "loop1" */
    char *meaning;    /* completes "loop1 is ..." */
    char *place;      /* of an unknown; else NULL */
    const char *kind; /* of an unknown: "loop", "call", "recursion", "value" or "cpu"; else NULL */
    VariableId variable;
    bool is_assumed;
    double assumed; /* the most that it is */
} StatementVariable;

typedef struct {
    Bound bound; /* in one reading of each argument, and with assumptions put in */
    const char *unit;
    char *formula;     /* "157*arg1+52" */
    GArray *variables; /* StatementVariable: the arguments, and then the unknowns by place */
    uint32_t unknowns; /* that are left */
    uint32_t assumptions;
    /* It holds while the variables that are left are at most this. Usually it is INFINITY. */
    double variable_limit;
} Statement;

/* `assumptions` is "loop1=10,arg2=5", or NULL; only that can fail. The cost table's unit is
 * borrowed.
 */
Statement *statement_new(Bounds *bounds, const ScanFunctionId *functions, uint32_t count,
                         const char *assumptions, GError **error);
void statement_free(Statement *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_free)

/* How often a call can be made in one call of `root`, by way of direct calls. With
 * `follows_threads`, the threads that `root` makes count too, and those that they make. */
Statement *statement_for_site(const StaticGraph *graph, ScanFunctionId root, ScanCallId site,
                              bool follows_threads);

static inline bool statement_is_proved(const Statement *statement)
{
    return statement->unknowns == 0 && statement->assumptions == 0;
}

/* The greatest value up to which all the variables that are left may go, for the bound to stay
 * within a limit: INFINITY if there is no such value, and -1 if even 0 is too much. */
double statement_range_within(const Statement *statement, double limit, bool is_strict);

/* "arg1, arg2 <= 7", of the variables that are left, for g_free(). */
char *statement_spell_range(const Statement *statement, double greatest);
/* The range within which no counter overflows, or NULL if there is no such limit. */
char *statement_spell_condition(const Statement *statement);
