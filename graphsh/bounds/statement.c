#include "graphsh/bounds/statement.h"

#include "common/fail.h"
#include "common/order.h"
#include "graphsh/bounds/polynomial_text.h"
#include "graphsh/format/amounts.h"

#include <math.h>

#define LARGEST_ARGUMENT 0x1p52

/* A meaning has the place between its two parts. */
static const struct {
    const char *kind, *before, *after;
} WORDS[] = {
    [UNKNOWN_LOOP] = {"loop", "the most iterations of the loop at ", ", each time it is entered"},
    [UNKNOWN_IRREDUCIBLE] = {"loop", "how often any one instruction of ",
                             " runs; its control flow is irreducible"},
    [UNKNOWN_REPEAT] = {"loop", "how often the instruction at ", " repeats"},
    [UNKNOWN_ARGUMENT] = {"value", " of the call at ", ""},
    [UNKNOWN_RECURSION] = {"recursion", "what the recursive call at ",
                           " adds, including its callees"},
    [UNKNOWN_POINTER] = {"call", "what the indirect call at ", " adds"},
    [UNKNOWN_OVERFLOW] = {"call", "what the call at ",
                          " adds; its arguments could overflow a counter"},
    [UNKNOWN_BOUNDARY] = {"call", "the work done inside one call of ", ""},
    [UNKNOWN_NO_CODE] = {"call", "what one call of ", " adds; its code could not be followed"},
    [UNKNOWN_RETURNS_TWICE] = {"call", "what one call of ", " adds; it calls setjmp or the like"},
    [UNKNOWN_LIBC] = {"call", "what one call of ",
                      " adds; it has unresolved loops or calls inside libc"},
    [UNKNOWN_TOO_LARGE] = {"call", "what one call of ", " adds; its own formula is too long"},
    [UNKNOWN_CPU_TIME] = {"cpu", "the cost of CPU time in ", "; price instructions instead"},
};

static void clear_variable(void *element)
{
    StatementVariable *variable = element;
    g_free(variable->name);
    g_free(variable->meaning);
    g_free(variable->place);
}

void statement_free(Statement *statement)
{
    bound_clear(&statement->bound);
    g_free(statement->formula);
    g_array_unref(statement->variables);
    g_free(statement);
}

static GArray *list_variables(const Bound *bound)
{
    GArray *variables = ARRAY_OF(VariableId);
    polynomial_list_variables(bound->most, variables);
    polynomial_list_variables(bound->overflow, variables);
    return variables;
}

static void substitute_both(Bound *bound, const Polynomial *(*replace)(VariableId, void *),
                            void *data)
{
    g_auto(Bound) old = *bound;
    *bound = (Bound){polynomial_substitute(old.most, replace, data),
                     polynomial_substitute(old.overflow, replace, data)};
}

/* The least reading that is never below any of a set. */
static Reading covering(uint32_t readings)
{
    if (!(readings & (readings - 1)))
        return (Reading)__builtin_ctz(readings);
    return readings >> READ_INT64 ? READ_UINT64 : READ_UINT32;
}

static const Polynomial *in_one_reading(VariableId variable, void *data)
{
    const uint32_t *readings = data;
    Parametric parametric = parametric_of(variable);
    if (variable >= FIRST_UNKNOWN || parametric.subtracted)
        return polynomial_variable(variable, 1);
    parametric.reading = (uint8_t)covering(readings[parametric.argument]);
    return polynomial_variable(parametric_code(parametric), 1);
}

static void merge_readings(Bound *bound)
{
    uint32_t readings[SUMMARY_ARGUMENTS + 1] = {0};
    g_autoptr(GArray) variables = list_variables(bound);
    FOR_EACH(VariableId, variable, variables) {
        const Parametric parametric = parametric_of(*variable);
        if (*variable < FIRST_UNKNOWN && !parametric.subtracted)
            readings[parametric.argument] |= 1u << parametric.reading;
    }
    substitute_both(bound, in_one_reading, readings);
}

/* The same difference may be there in several readings, which its name must then tell apart. */
static char *name_difference(Parametric difference, const GArray *ids)
{
    static const char *const casts[] = {"int32", "uint32", "int64", "uint64"};
    const char *cast = casts[difference.reading];
    FOR_EACH(VariableId, id, ids) {
        const Parametric other = parametric_of(*id);
        if (*id < FIRST_UNKNOWN && other.argument == difference.argument &&
            other.subtracted == difference.subtracted && other.reading != difference.reading)
            return g_strdup_printf("max(0,%s(arg%u)-%s(arg%u))", cast, difference.argument, cast,
                                   difference.subtracted);
    }
    return g_strdup_printf("max(0,arg%u-arg%u)", difference.argument, difference.subtracted);
}

static StatementVariable describe_argument(VariableId id, const GArray *ids)
{
    const Parametric parametric = parametric_of(id);
    const bool is_signed = reading_is_signed(parametric.reading);
    g_autofree char *type =
        g_strdup_printf("%s %d-bit integer", is_signed ? "a signed" : "an unsigned",
                        parametric.reading >= READ_INT64 ? 64 : 32);
    if (parametric.subtracted)
        return (StatementVariable){name_difference(parametric, ids),
                                   g_strdup_printf("with each read as %s", type), .variable = id};
    return (StatementVariable){
        g_strdup_printf("arg%u", parametric.argument),
        g_strdup_printf("read as %s%s", type, is_signed ? ", or 0 if negative" : ""),
        .variable = id};
}

static char *place_of(const StaticGraph *graph, const Unknown *unknown)
{
    if (unknown->kind == UNKNOWN_BOUNDARY)
        return g_strdup(scan_boundary(static_graph_scan(graph), unknown->detail)->name);
    if (unknown->function == NO_ID)
        return g_strdup("any of them");
    return unknown->kind >= UNKNOWN_NO_CODE || unknown->kind == UNKNOWN_IRREDUCIBLE
               ? g_strdup(static_graph_name(graph, unknown->function))
               : static_graph_place(graph, unknown->function, unknown->address);
}

static StatementVariable describe_unknown(const Bounds *bounds, VariableId id,
                                          const GArray *earlier)
{
    const Unknown *unknown = unknowns_get(bounds_unknowns(bounds), id);
    const char *kind = WORDS[unknown->kind].kind;
    uint32_t number = 1;
    FOR_EACH(StatementVariable, variable, earlier)
        number += g_strcmp0(variable->kind, kind) == 0;
    char *place = place_of(bounds_graph(bounds), unknown);
    GString *meaning = g_string_new(NULL);
    if (unknown->kind == UNKNOWN_ARGUMENT)
        g_string_printf(meaning,
                        unknown->detail >> 8 ? "argument %d minus argument %d" : "argument %d",
                        unknown->detail & 0xff, unknown->detail >> 8);
    g_string_append_printf(meaning, "%s%s%s", WORDS[unknown->kind].before, place,
                           WORDS[unknown->kind].after);
    return (StatementVariable){g_strdup_printf("%s%u", kind, number), g_string_free(meaning, false),
                               place, kind, .variable = id};
}

static int compare_by_place(const void *left, const void *right, void *unknowns)
{
    const VariableId one = *(const VariableId *)left, other = *(const VariableId *)right;
    if (one < FIRST_UNKNOWN || other < FIRST_UNKNOWN)
        return COMPARE(one, other);
    const Unknown *first = unknowns_get(unknowns, one), *second = unknowns_get(unknowns, other);
    return COMPARE(first->function, second->function) ?: COMPARE(first->address, second->address) ?: COMPARE(one, other);
}

static void describe_variables(Statement *statement, const Bounds *bounds)
{
    g_autoptr(GArray) ids = list_variables(&statement->bound);
    g_array_sort_with_data(ids, compare_by_place, (void *)bounds_unknowns(bounds));
    FOR_EACH(VariableId, id, ids) {
        const StatementVariable variable =
            *id < FIRST_UNKNOWN ? describe_argument(*id, ids)
                                : describe_unknown(bounds, *id, statement->variables);
        g_array_append_val(statement->variables, variable);
        statement->unknowns += *id >= FIRST_UNKNOWN;
    }
}

static bool assume(Statement *statement, const char *text, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    if (!sides[0] || !sides[1])
        return fail(error,
                    "--assume needs a name and its greatest value, such as loop1=10, not '%s'",
                    text);
    FOR_EACH(StatementVariable, variable, statement->variables) {
        if (!g_str_equal(variable->name, g_strstrip(sides[0])))
            continue;
        if (variable->is_assumed)
            return fail(error, "%s is assumed twice", variable->name);
        variable->is_assumed = true;
        statement->assumptions++;
        statement->unknowns -= variable->kind != NULL;
        return amount_read(g_strstrip(sides[1]), DIMENSION_COUNT, &variable->assumed, error);
    }
    return fail(error, "the formula has no '%s'; run `bound` without --assume to see its names",
                sides[0]);
}

static const StatementVariable *find_variable(const Statement *statement, VariableId id)
{
    const StatementVariable *variable = (const StatementVariable *)statement->variables->data;
    while (variable->variable != id)
        variable++;
    return variable;
}

static const Polynomial *as_assumed(VariableId id, void *statement)
{
    const StatementVariable *variable = find_variable(statement, id);
    return variable->is_assumed ? polynomial_constant(variable->assumed)
                                : polynomial_variable(id, 1);
}

static bool apply_assumptions(Statement *statement, const char *assumptions, GError **error)
{
    /* The comma in a name such as max(0,arg2-arg1) parts nothing. */
    g_auto(GStrv) parts = g_regex_split_simple("(?<!max\\(0),", assumptions, G_REGEX_RAW, 0);
    for (char **part = parts; *part; part++)
        if (!assume(statement, *part, error))
            return false;
    substitute_both(&statement->bound, as_assumed, statement);
    if (polynomial_at(statement->bound.overflow, 0) > 1)
        return fail(
            error, "with the assumed values a loop's counter could overflow, so there is no bound");
    return !statement->bound.most->is_too_large ||
           fail(error, "with the assumed values the bound is too large");
}

static const char *name_of(VariableId id, const void *statement)
{
    return find_variable(statement, id)->name;
}

typedef struct {
    const Polynomial *polynomial;
    double limit;
    bool is_strict, is_count;
} Ceiling;

static bool is_within(const Ceiling *ceiling, double value)
{
    const double most =
        polynomial_round(polynomial_at(ceiling->polynomial, value), ceiling->is_count);
    return ceiling->is_strict ? most < ceiling->limit : most <= ceiling->limit;
}

/* No factor is negative, so the polynomial only rises. */
static double greatest_within(const Ceiling *ceiling)
{
    if (!is_within(ceiling, 0))
        return -1;
    if (polynomial_is_constant(ceiling->polynomial))
        return INFINITY;
    double greatest = 0;
    for (int bit = ilogb(LARGEST_ARGUMENT); bit-- > 0;)
        greatest += is_within(ceiling, greatest + exp2(bit)) ? exp2(bit) : 0;
    return greatest;
}

Statement *statement_new(Bounds *bounds, const ScanFunctionId *functions, uint32_t count,
                         const char *assumptions, GError **error)
{
    g_autoptr(Statement) statement = g_new(Statement, 1);
    *statement = (Statement){bounds_find(bounds, functions, count), bounds_cost_table(bounds)->unit,
                             .variables = ARRAY_OF(StatementVariable)};
    g_array_set_clear_func(statement->variables, clear_variable);
    merge_readings(&statement->bound);
    describe_variables(statement, bounds);
    if (assumptions && !apply_assumptions(statement, assumptions, error))
        return NULL;
    statement->formula =
        polynomial_text(statement->bound.most, !statement->unit, name_of, statement);
    statement->variable_limit = greatest_within(&(Ceiling){statement->bound.overflow, .limit = 1});
    return g_steal_pointer(&statement);
}

Statement *statement_for_site(const StaticGraph *graph, ScanFunctionId root, ScanCallId site,
                              bool follows_threads)
{
    g_autoptr(CostTable) cost_table = cost_table_for_site(graph, site, follows_threads);
    g_autoptr(Bounds) bounds = bounds_new(graph, cost_table);
    return statement_new(bounds, &root, 1, NULL, NULL);
}

/* The most that any of the variables that are left can be. */
static double greatest_possible(const Statement *statement)
{
    double greatest = 0;
    FOR_EACH(StatementVariable, variable, statement->variables) {
        if (variable->is_assumed)
            continue;
        const Parametric parametric = parametric_of(variable->variable);
        if (variable->kind || parametric.reading >= READ_INT64)
            return INFINITY;
        const bool is_signed = reading_is_signed(parametric.reading) && !parametric.subtracted;
        greatest = MAX(greatest, is_signed ? INT32_MAX : UINT32_MAX);
    }
    return greatest;
}

double statement_range_within(const Statement *statement, double limit, bool is_strict)
{
    const Ceiling ceiling = {statement->bound.most, limit, is_strict, !statement->unit};
    const double greatest = fmin(greatest_within(&ceiling), statement->variable_limit);
    return greatest >= greatest_possible(statement) ? INFINITY : greatest;
}

char *statement_spell_range(const Statement *statement, double greatest)
{
    GString *text = g_string_new(NULL);
    FOR_EACH(StatementVariable, variable, statement->variables)
        if (!variable->is_assumed)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", variable->name);
    g_string_append_printf(text, " <= %.0f", greatest);
    return g_string_free(text, false);
}

char *statement_spell_condition(const Statement *statement)
{
    return isinf(statement->variable_limit)
               ? NULL
               : statement_spell_range(statement, statement->variable_limit);
}
