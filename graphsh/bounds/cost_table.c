#include "graphsh/bounds/cost_table.h"

#include "common/fail.h"
#include "graphsh/profile/pricing.h"

static const struct {
    const char *name;
    uint64_t roles;
} COUNTS[] = {
    {"locks", UINT64_C(1) << ROLE_LOCK | UINT64_C(1) << ROLE_LOCK_SHARED},
    {"sends", UINT64_C(1) << ROLE_SEND},
    {"threads", UINT64_C(1) << ROLE_THREAD_CREATE},
};

G_STATIC_ASSERT(ROLE_COUNT <= 64);

static CostTable *cost_table_new(const Scan *scan, const char *name)
{
    CostTable *cost_table = g_new(CostTable, 1);
    *cost_table = (CostTable){name, .boundaries = g_new0(CallPrice, scan->boundaries->len + 1),
                              .site = NO_ID};
    return cost_table;
}

void cost_table_free(CostTable *cost_table)
{
    g_free(cost_table->boundaries);
    g_free(cost_table->functions);
    g_free(cost_table);
}

static bool has_own_allocator(const Scan *scan)
{
    FOR_EACH(ScanCall, call, scan->calls) {
        const ScanTargets targets = scan_targets(scan, call);
        if (scan_call_role(scan, call) == ROLE_ALLOCATE && targets.count > 0 &&
            !(scan_function(scan, targets.ids[0])->flags & SCAN_SYSTEM))
            return true;
    }
    return false;
}

/* Whether libc's function does only what its role says. The others run fork handlers or
 * destructors, or allocate, which the program's own allocator may do under a lock. */
static bool does_nothing_else(const Scan *scan, Role role)
{
    if (role == ROLE_THREAD_CREATE || role == ROLE_THREAD_JOIN || role == ROLE_THREAD_DETACH ||
        role == ROLE_SPAWN)
        return !has_own_allocator(scan);
    return role != ROLE_FORK && role != ROLE_THREAD_EXIT && role != ROLE_OTHER;
}

static CostTable *count_roles(const Scan *scan, const char *name, uint64_t roles, GError **error)
{
    if (scan->boundaries->len == 0) {
        fail(error,
             "the scan found no calls of libc, as happens in a stripped static program, so it "
             "cannot count %s",
             name);
        return NULL;
    }
    CostTable *cost_table = cost_table_new(scan, name);
    for (uint32_t i = 0; i < scan->boundaries->len; i++) {
        const Role role = scan_boundary(scan, i)->role;
        cost_table->boundaries[i] =
            (CallPrice){roles >> role & 1 ? 1 : 0, does_nothing_else(scan, role), false};
    }
    return cost_table;
}

static CostTable *count_instructions(const Scan *scan)
{
    CostTable *cost_table = cost_table_new(scan, "instructions");
    cost_table->prices_instructions = true;
    for (int i = 0; i < INSTRUCTION_CLASSES; i++)
        cost_table->instructions[i] = 1;
    for (uint32_t i = 0; i < scan->boundaries->len; i++)
        cost_table->boundaries[i] = (CallPrice){.covers_callee = true, .is_open = true};
    return cost_table;
}

static double rate_of(const Price *price)
{
    return price ? price->rate : 0;
}

/* A price for the call stands for the instructions within it too. */
static bool price_boundary(CostTable *cost_table, const Prices *prices, const Scan *scan,
                           uint32_t index, GError **error)
{
    const ScanBoundary *boundary = scan_boundary(scan, index);
    const Price *found[PRICE_CPU];
    bool is_open = false;
    for (PriceKind kind = PRICE_CALL; kind < PRICE_CPU; kind++) {
        if (!prices_find(prices, kind, boundary->name, "libc.so.6", &found[kind], error))
            return false;
        is_open |=
            kind != PRICE_CALL && rate_of(found[kind]) > 0 && pricing_applies(kind, boundary->role);
    }
    cost_table->boundaries[index] =
        (CallPrice){rate_of(found[PRICE_CALL]), does_nothing_else(scan, boundary->role),
                    is_open || (cost_table->prices_instructions && !found[PRICE_CALL])};
    return true;
}

static bool names_a_boundary(const Scan *scan, const Price *price)
{
    for (uint32_t i = 0; i < scan->boundaries->len; i++)
        if (pattern_matches_function(price->pattern, scan_boundary(scan, i)->name, "libc.so.6"))
            return true;
    return false;
}

/* A line that fits no boundary is about functions that a recording would watch with --at. */
static bool price_functions(CostTable *cost_table, const Prices *prices, const StaticGraph *graph,
                            GError **error)
{
    const Scan *scan = static_graph_scan(graph);
    FOR_EACH(Price, price, prices->list) {
        if (price->kind != PRICE_CALL || names_a_boundary(scan, price))
            continue;
        g_autoptr(GArray) functions = static_graph_match(graph, price->calls, error);
        if (!functions) {
            g_prefix_error(error, "%s:%u: ", prices->path, price->line);
            return false;
        }
        cost_table->functions = cost_table->functions ?: g_new0(double, scan->functions->len);
        FOR_EACH(ScanFunctionId, id, functions)
            cost_table->functions[*id] = MAX(cost_table->functions[*id], price->rate);
    }
    return true;
}

static CostTable *apply_prices(const StaticGraph *graph, const Prices *prices, GError **error)
{
    const Scan *scan = static_graph_scan(graph);
    g_autoptr(CostTable) cost_table = cost_table_new(scan, "cost");
    cost_table->unit = prices->unit;
    for (InstructionClass class = 0; class < INSTRUCTION_CLASSES; class ++) {
        cost_table->instructions[class] = prices_of_instruction(prices, class);
        cost_table->prices_instructions |= cost_table->instructions[class] > 0;
    }
    FOR_EACH(Price, price, prices->list)
        cost_table->prices_cpu_time |= price->kind == PRICE_CPU && price->rate > 0;
    for (uint32_t i = 0; i < scan->boundaries->len; i++)
        if (!price_boundary(cost_table, prices, scan, i, error))
            return NULL;
    return price_functions(cost_table, prices, graph, error) ? g_steal_pointer(&cost_table) : NULL;
}

CostTable *cost_table_for_metric(const StaticGraph *graph, const char *metric, const Prices *prices,
                                 GError **error)
{
    const Scan *scan = static_graph_scan(graph);
    for (size_t i = 0; i < G_N_ELEMENTS(COUNTS); i++)
        if (g_ascii_strcasecmp(metric, COUNTS[i].name) == 0)
            return count_roles(scan, COUNTS[i].name, COUNTS[i].roles, error);
    if (g_ascii_strcasecmp(metric, "instructions") == 0)
        return count_instructions(scan);
    if (g_ascii_strcasecmp(metric, "cost") != 0)
        fail(error, "there is no metric '%s' to bound; choose from " COST_TABLE_METRICS, metric);
    else if (!prices)
        fail(error, PRICES_MISSING);
    else
        return apply_prices(graph, prices, error);
    return NULL;
}

CostTable *cost_table_for_site(const StaticGraph *graph, ScanCallId site, bool follows_threads)
{
    CostTable *cost_table = cost_table_new(static_graph_scan(graph), "calls");
    cost_table->site = site;
    cost_table->follows_threads = follows_threads;
    return cost_table;
}
