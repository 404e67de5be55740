#include "graphsh/bounds/bounds.h"

#include "graphsh/bounds/callees.h"
#include "graphsh/bounds/longest_path.h"
#include "graphsh/bounds/substitution.h"

/* A callee with more unknowns stands as one, so that formulas stay readable and time linear. */
enum { MAX_CALLEE_UNKNOWNS = 12 };
enum { THREAD_ARGUMENT = 4 }; /* the position at which pthread_create takes its routine's */

struct Bounds {
    const StaticGraph *graph;
    const Scan *scan;
    const CostTable *cost_table;
    Unknowns *unknowns;
    bool *is_costly, *is_begun; /* by function */
    Bound *found;               /* likewise; empty until its callees are done */
    bool *stands_as_unknown;
};

/* The work on one function. */
typedef struct {
    Bounds *bounds;
    ScanFunctionId function;
    const Summary *summary;
    const Polynomial *overflow;
    bool *is_placed; /* by call of the function: some block has it */
} Evaluation;

void bound_clear(Bound *bound)
{
    polynomial_unref(bound->most);
    polynomial_unref(bound->overflow);
}

Bounds *bounds_new(const StaticGraph *graph, const CostTable *cost_table)
{
    const Scan *scan = static_graph_scan(graph);
    const size_t count = scan->functions->len + 1;
    Bounds *bounds = g_new(Bounds, 1);
    *bounds = (Bounds){graph,
                       scan,
                       cost_table,
                       unknowns_new(),
                       callees_find_costly(scan, cost_table),
                       g_new0(bool, count),
                       g_new0(Bound, count),
                       g_new0(bool, count)};
    return bounds;
}

void bounds_free(Bounds *bounds)
{
    for (guint id = 0; id < bounds->scan->functions->len; id++)
        bound_clear(&bounds->found[id]);
    unknowns_free(bounds->unknowns);
    g_free(bounds->is_costly);
    g_free(bounds->is_begun);
    g_free(bounds->found);
    g_free(bounds->stands_as_unknown);
    g_free(bounds);
}

const StaticGraph *bounds_graph(const Bounds *bounds)
{
    return bounds->graph;
}

const CostTable *bounds_cost_table(const Bounds *bounds)
{
    return bounds->cost_table;
}

const Unknowns *bounds_unknowns(const Bounds *bounds)
{
    return bounds->unknowns;
}

static const Polynomial *unknown_at(const Bounds *bounds, UnknownKind kind, ScanFunctionId function,
                                    uint64_t address)
{
    const Unknown unknown = {address, function, (uint16_t)kind, 0};
    return polynomial_variable(unknowns_variable(bounds->unknowns, unknown), 1);
}

static const Polynomial *unknown_function(const Bounds *bounds, UnknownKind kind, ScanFunctionId id)
{
    return unknown_at(bounds, kind, id, scan_function(bounds->scan, id)->address);
}

static const Polynomial *unknown_boundary(const Bounds *bounds, uint32_t boundary)
{
    const Unknown unknown = {0, NO_ID, UNKNOWN_BOUNDARY, (uint16_t)boundary};
    return polynomial_variable(unknowns_variable(bounds->unknowns, unknown), 1);
}

static void add_and_release(const Polynomial **sum, const Polynomial *part)
{
    polynomial_add(sum, part);
    polynomial_unref(part);
}

static bool is_libc(const Bounds *bounds, ScanFunctionId id)
{
    return scan_function(bounds->scan, id)->flags & SCAN_SYSTEM;
}

static const Polynomial *callee_cost(Evaluation *evaluation, ScanFunctionId callee,
                                     Substitution *substitution)
{
    const Bounds *bounds = evaluation->bounds;
    const Bound *bound = &bounds->found[callee];
    const ScanCall *call = substitution->call;
    if (!bounds->is_costly[callee])
        return polynomial_constant(0);
    if (!bound->most)
        return unknown_at(bounds, UNKNOWN_RECURSION, call->caller, call->address);
    if (bounds->stands_as_unknown[callee])
        return unknown_function(bounds, is_libc(bounds, callee) ? UNKNOWN_LIBC : UNKNOWN_TOO_LARGE,
                                callee);
    g_autoptr(HeldPolynomial) overflow = substitute_arguments(bound->overflow, substitution);
    if (polynomial_at(overflow, 0) > 1)
        return unknown_at(bounds, UNKNOWN_OVERFLOW, call->caller, call->address);
    polynomial_raise(&evaluation->overflow, overflow);
    return substitute_arguments(bound->most, substitution);
}

/* The scan does not say whether a call goes through the PLT, whose stub has up to two instructions.
 */
static double stub_price(const Bounds *bounds, const ScanCall *call)
{
    const ScanTargets targets = scan_targets(bounds->scan, call);
    const bool is_within_program = call->kind == SCAN_CALL_DIRECT && targets.count == 1 &&
                                   scan_function(bounds->scan, call->caller)->module == 0 &&
                                   scan_function(bounds->scan, targets.ids[0])->module == 0;
    const double *prices = bounds->cost_table->instructions;
    return is_within_program ? 0 : prices[CLASS_BRANCH] + prices[CLASS_SIMPLE];
}

static const Polynomial *call_cost(Evaluation *evaluation, const ScanCall *call,
                                   const SummaryStep *step)
{
    const Bounds *bounds = evaluation->bounds;
    if (callees_are_open(bounds->cost_table, call))
        return unknown_at(bounds, UNKNOWN_POINTER, call->caller, call->address);
    const ScanTargets callees = callees_of(bounds->scan, bounds->cost_table, call);
    Substitution substitution = {.unknowns = bounds->unknowns, .call = call};
    summary_read_passed(evaluation->summary, step, &substitution.passed);
    if (callees.ids == &call->passed) {
        PassedArguments passed = {0};
        memcpy(passed.at[0], substitution.passed.at[THREAD_ARGUMENT - 1], sizeof passed.at[0]);
        substitution.passed = passed;
    }
    const Polynomial *cost = NULL;
    for (uint32_t i = 0; i < callees.count; i++) {
        g_autoptr(HeldPolynomial) one = callee_cost(evaluation, callees.ids[i], &substitution);
        (i == 0 ? polynomial_add : polynomial_raise)(&cost, one);
    }
    const CallPrice price = callees_price(bounds->scan, bounds->cost_table, call);
    add_and_release(&cost, polynomial_constant(price.price + stub_price(bounds, call)));
    if (price.is_open)
        add_and_release(&cost, unknown_boundary(bounds, call->boundary));
    return cost;
}

static const Polynomial *step_cost(Evaluation *evaluation, const SummaryStep *step)
{
    const Bounds *bounds = evaluation->bounds;
    if (step->is_repeat) {
        const Linear times = summary_read_times(evaluation->summary, step);
        g_autoptr(HeldPolynomial) price =
            polynomial_constant(bounds->cost_table->instructions[step->class]);
        const Polynomial *cost = times.is_known ? polynomial_of_linear(&times)
                                                : unknown_at(bounds, UNKNOWN_REPEAT,
                                                             evaluation->function, step->address);
        polynomial_multiply(&cost, price);
        return cost;
    }
    const ScanCallId id = scan_find_call(bounds->scan, evaluation->function, step->address);
    if (id == NO_ID)
        return bounds->cost_table->site != NO_ID
                   ? polynomial_constant(0)
                   : unknown_at(bounds, UNKNOWN_POINTER, evaluation->function, step->address);
    evaluation->is_placed[id - scan_function(bounds->scan, evaluation->function)->first_call] =
        true;
    return call_cost(evaluation, scan_call(bounds->scan, id), step);
}

static const Polynomial *block_cost(Evaluation *evaluation, const SummaryBlock *block)
{
    double own = 0;
    for (int i = 0; i < INSTRUCTION_CLASSES; i++)
        own += block->instructions[i] * evaluation->bounds->cost_table->instructions[i];
    const Polynomial *cost = polynomial_constant(own);
    for (uint32_t i = 0; i < block->step_count; i++)
        add_and_release(&cost,
                        step_cost(evaluation, &g_array_index(evaluation->summary->steps,
                                                             SummaryStep, block->first_step + i)));
    return cost;
}

static void require_no_overflow(Evaluation *evaluation, const SummaryLoop *loop)
{
    if (!loop->limit.is_known)
        return;
    g_autoptr(HeldPolynomial) share = polynomial_of_linear(&loop->limit);
    g_autoptr(HeldPolynomial) scale = polynomial_constant(1 / loop->room);
    polynomial_multiply(&share, scale);
    polynomial_raise(&evaluation->overflow, share);
}

static const Polynomial *rounds_of(const SummaryLoop *loop, void *data)
{
    Evaluation *evaluation = data;
    if (!loop->rounds.is_known)
        return unknown_at(evaluation->bounds,
                          loop->is_irreducible ? UNKNOWN_IRREDUCIBLE : UNKNOWN_LOOP,
                          evaluation->function, loop->address);
    require_no_overflow(evaluation, loop);
    return polynomial_of_linear(&loop->rounds);
}

/* Such a call is a way back to the middle of the function, which its summary knows nothing of. */
static bool returns_twice(const Scan *scan, const ScanCall *call)
{
    static const char *const names[] = {"setjmp", "getcontext", "swapcontext", "vfork"};
    const ScanTargets targets = scan_targets(scan, call);
    for (uint32_t i = 0; i < targets.count && !call->is_tail && call->kind != SCAN_CALL_VIRTUAL;
         i++)
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++)
            if (g_str_has_suffix(scan_function(scan, targets.ids[i])->name, names[j]))
                return true;
    return false;
}

static const Polynomial *function_cost(Evaluation *evaluation)
{
    const Bounds *bounds = evaluation->bounds;
    const Summary *summary = evaluation->summary;
    const ScanFunction *function = scan_function(bounds->scan, evaluation->function);
    for (uint32_t i = 0; i < function->call_count; i++)
        if (returns_twice(bounds->scan, scan_call(bounds->scan, function->first_call + i)))
            return unknown_function(bounds, UNKNOWN_RETURNS_TWICE, evaluation->function);
    g_autoptr(GPtrArray) costs = g_ptr_array_new_with_free_func((GDestroyNotify)polynomial_unref);
    FOR_EACH(SummaryBlock, block, summary->blocks)
        g_ptr_array_add(costs, (void *)block_cost(evaluation, block));
    /* One that no block has is a jump that the scan could not follow. */
    for (uint32_t i = 0; i < function->call_count; i++)
        if (!evaluation->is_placed[i])
            return unknown_function(bounds, UNKNOWN_NO_CODE, evaluation->function);
    const Polynomial *cost =
        longest_path(summary, (const Polynomial **)costs->pdata, rounds_of, evaluation);
    FOR_EACH(SummaryLoop, loop, summary->loops)
        if (loop->is_relied_on)
            require_no_overflow(evaluation, loop);
    return cost;
}

static uint32_t count_unknowns(const Polynomial *polynomial)
{
    g_autoptr(GArray) variables = ARRAY_OF(VariableId);
    polynomial_list_variables(polynomial, variables);
    uint32_t count = 0;
    FOR_EACH(VariableId, variable, variables)
        count += *variable >= FIRST_UNKNOWN;
    return count;
}

static void evaluate(Bounds *bounds, ScanFunctionId id)
{
    const ScanFunction *function = scan_function(bounds->scan, id);
    g_autoptr(Summary) summary = summary_decode(function->summary, function->summary_size);
    g_autofree bool *is_placed = g_new0(bool, function->call_count + 1);
    Evaluation evaluation = {bounds, id, summary, polynomial_constant(0), is_placed};
    Bound *bound = &bounds->found[id];
    const Polynomial *most =
        summary ? function_cost(&evaluation) : unknown_function(bounds, UNKNOWN_NO_CODE, id);
    if (bounds->cost_table->functions)
        add_and_release(&most, polynomial_constant(bounds->cost_table->functions[id]));
    *bound = (Bound){most, evaluation.overflow};
    if (most->is_too_large || polynomial_at(bound->overflow, 0) > 1) {
        bound_clear(bound);
        *bound = (Bound){unknown_function(bounds, UNKNOWN_TOO_LARGE, id), polynomial_constant(0)};
    }
    /* Nobody could supply a value for a loop within libc. */
    bounds->stands_as_unknown[id] =
        count_unknowns(bound->most) > (is_libc(bounds, id) ? 0 : MAX_CALLEE_UNKNOWNS);
}

typedef struct {
    ScanFunctionId function;
    uint32_t call, callee; /* the next to look at */
} Visit;

static void begin(Bounds *bounds, ScanFunctionId function, GArray *path)
{
    if (!bounds->is_costly[function] || bounds->is_begun[function])
        return;
    bounds->is_begun[function] = true;
    g_array_append_val(path, ((Visit){.function = function}));
}

/* Call chains are too long for recursion. */
static void evaluate_beneath(Bounds *bounds, ScanFunctionId root)
{
    g_autoptr(GArray) path = ARRAY_OF(Visit);
    begin(bounds, root, path);
    while (path->len > 0) {
        Visit *visit = &g_array_index(path, Visit, path->len - 1);
        const ScanFunction *function = scan_function(bounds->scan, visit->function);
        if (visit->call == function->call_count) {
            evaluate(bounds, visit->function);
            g_array_set_size(path, path->len - 1);
            continue;
        }
        const ScanCall *call = scan_call(bounds->scan, function->first_call + visit->call);
        const ScanTargets callees = callees_of(bounds->scan, bounds->cost_table, call);
        if (visit->callee < callees.count)
            begin(bounds, callees.ids[visit->callee++], path);
        else
            *visit = (Visit){visit->function, visit->call + 1, 0};
    }
}

/* The most that can be said of functions that do not fit in one formula. */
static void give_up_on_several(const Bounds *bounds, Bound *bound)
{
    bound_clear(bound);
    *bound = (Bound){unknown_at(bounds, UNKNOWN_TOO_LARGE, NO_ID, 0), polynomial_constant(0)};
}

Bound bounds_find(Bounds *bounds, const ScanFunctionId *functions, uint32_t count)
{
    Bound bound = {polynomial_constant(0), polynomial_constant(0)};
    for (uint32_t i = 0; i < count && !bound.most->is_too_large; i++) {
        const ScanFunction *function = scan_function(bounds->scan, functions[i]);
        const CostTable *cost_table = bounds->cost_table;
        /* A boundary's price is charged at the call. */
        if (function->boundary != NO_ID && cost_table->site == NO_ID) {
            const CallPrice price = cost_table->boundaries[function->boundary];
            g_autoptr(HeldPolynomial) own = polynomial_constant(price.price);
            if (price.is_open || !price.covers_callee ||
                (function->flags & (SCAN_SYSTEM | SCAN_CALLS_BACK)) != SCAN_SYSTEM)
                add_and_release(&own, unknown_boundary(bounds, function->boundary));
            polynomial_raise(&bound.most, own);
        } else if (bounds->is_costly[functions[i]]) {
            evaluate_beneath(bounds, functions[i]);
            polynomial_raise(&bound.most, bounds->found[functions[i]].most);
            polynomial_raise(&bound.overflow, bounds->found[functions[i]].overflow);
        }
    }
    if (bounds->cost_table->prices_cpu_time)
        add_and_release(&bound.most, unknown_at(bounds, UNKNOWN_CPU_TIME, NO_ID, 0));
    if (bound.most->is_too_large || bound.overflow->is_too_large)
        give_up_on_several(bounds, &bound);
    return bound;
}
