#include "graphsh/budgets/totals.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/budgets/owners.h"
#include "graphsh/budgets/thread_cpu.h"
#include "graphsh/format/amounts.h"
#include "graphsh/objects/wrappers.h"

/* Compensates for rounding, so that a billion small prices stay exact. */
typedef struct {
    double value, excess;
} KahanSum;

static void sum_add(KahanSum *sum, double term)
{
    const double corrected = term - sum->excess, value = sum->value + corrected;
    sum->excess = (value - sum->value) - corrected;
    sum->value = value;
}

typedef struct {
    Centre centre;
    KahanSum parts[PRICE_KINDS];
} CentreSum;

typedef struct {
    const TotalsPlan *plan;
    const CallTree *tree;
    GArray *accounts;
    GHashTable *account_ids;  /* unless by request, where the accounts are in order of id */
    InvocationId *members;    /* above the hidden invocations; NULL if none is hidden */
    TreeFunctionId *first_in; /* by function: the first one of its library */
    RequestId *owners;        /* as owners_find() gives them, or NULL */
    GHashTable *seen;         /* pairs of thread and request */
    Wrappers *wrappers;       /* for the centres that go by function, or NULL */
    uint32_t last_account;
    KahanSum total;
} Summation;

static void sums_clear(Summation *sums)
{
    g_array_unref(sums->accounts);
    g_hash_table_unref(sums->account_ids);
    g_hash_table_unref(sums->seen);
    g_free(sums->members);
    g_free(sums->first_in);
    g_free(sums->owners);
    g_clear_pointer(&sums->wrappers, wrappers_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summation, sums_clear)

static TreeFunctionId *find_libraries(const CallTree *tree)
{
    TreeFunctionId *first_in = g_new(TreeFunctionId, tree_summary(tree)->functions);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        const char *module = tree_function(tree, id)->module;
        const TreeFunctionId *earlier = g_hash_table_lookup(known, module);
        first_in[id] = earlier ? *earlier : id;
        g_hash_table_insert(known, (char *)module, &first_in[id]);
    }
    return first_in;
}

static Centre centre_at(uint32_t key)
{
    return (Centre){.key = key, .call = NO_ID, .caller = NO_ID};
}

static InvocationId unhide(const Summation *sums, InvocationId id)
{
    const bool is_hidden = id != NO_ID && bitset_has(sums->plan->graph->hidden, id);
    return is_hidden && sums->members[id] != NO_ID ? sums->members[id] : id;
}

/* The function that a call is charged to, or all would be libc's. A lock's wrappers are skipped, as
 * `locks` does. */
static InvocationId find_maker(const Summation *sums, InvocationId id)
{
    const CallTree *tree = sums->tree;
    const Role role = tree_role_of(tree, id);
    if (!tree_is_boundary(tree, id) || role == ROLE_FUNCTION || tree_parent_of(tree, id) == NO_ID)
        return unhide(sums, id);
    InvocationId maker = tree_parent_of(tree, id);
    if (role >= ROLE_LOCK && role <= ROLE_FUTEX_WAKE) {
        const TreeFunctionId user = wrappers_find_user(sums->wrappers, id);
        while (tree_function_of(tree, maker) != user)
            maker = tree_parent_of(tree, maker);
    }
    return unhide(sums, maker);
}

static Centre find_centre(const Summation *sums, InvocationId id, RequestId request)
{
    const CallTree *tree = sums->tree;
    const CentreKind kind = sums->plan->kind;
    if (kind == CENTRE_NODE)
        return centre_at(nodes_of(sums->plan->nodes, tree_thread_of(tree, id)));
    if (kind == CENTRE_REQUEST)
        return centre_at(request != NO_ID             ? request
                         : tree_is_boundary(tree, id) ? CENTRE_OF_NO_REQUEST
                                                      : CENTRE_OF_CPU);
    const InvocationId maker = find_maker(sums, id);
    const TreeFunctionId function = tree_function_of(tree, maker);
    Centre centre = centre_at(kind == CENTRE_LIBRARY ? sums->first_in[function] : function);
    if (kind == CENTRE_CALL) {
        const InvocationId caller = unhide(sums, tree_parent_of(tree, maker));
        centre.call = maker == id ? NO_ID : tree_function_of(tree, id);
        centre.caller = caller == NO_ID ? NO_ID : tree_function_of(tree, caller);
    }
    return centre;
}

static CentreSum *find_account(Summation *sums, Centre centre)
{
    if (sums->plan->kind == CENTRE_REQUEST && centre.key < CENTRE_OF_CPU)
        return &g_array_index(sums->accounts, CentreSum, centre.key);
    if (sums->last_account < sums->accounts->len) {
        CentreSum *last = &g_array_index(sums->accounts, CentreSum, sums->last_account);
        if (last->centre.key == centre.key && last->centre.call == centre.call &&
            last->centre.caller == centre.caller)
            return last;
    }
    const uint64_t around = (uint64_t)centre.call << 32 | centre.caller;
    uint32_t index = id_table_get(sums->account_ids, centre.key, around);
    if (index == NO_ID) {
        index = sums->accounts->len;
        id_table_set(sums->account_ids, centre.key, around, index);
        g_array_append_vals(sums->accounts, &(CentreSum){.centre = centre}, 1);
    }
    sums->last_account = index;
    return &g_array_index(sums->accounts, CentreSum, index);
}

static void add(Summation *sums, Centre centre, Charge charge)
{
    CentreSum *account = find_account(sums, centre);
    for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
        if (charge.parts[kind] > 0)
            sum_add(&account->parts[kind], charge.parts[kind]);
    sum_add(&sums->total, charge_total(charge));
}

static bool counts(Summation *sums, InvocationId id, RequestId request)
{
    const CallTree *tree = sums->tree;
    if (sums->plan->metric->kind == METRIC_MEMBERS)
        return bitset_has(sums->plan->graph->members, id);
    if (sums->plan->metric->kind != METRIC_THREADS)
        return tree_is_boundary(tree, id) || tree_is_sampled(tree, id);
    if (request == NO_ID || id_table_get(sums->seen, tree_thread_of(tree, id), request) != NO_ID)
        return false;
    id_table_set(sums->seen, tree_thread_of(tree, id), request, 0);
    return true;
}

static void add_invocation(Summation *sums, InvocationId id)
{
    const TotalsPlan *plan = sums->plan;
    const RequestId served = sums->owners ? requests_of(plan->requests, id) : NO_ID;
    const RequestId request = served == NO_ID ? NO_ID : sums->owners[served];
    if ((plan->only != NO_ID && request != plan->only) || !counts(sums, id, request))
        return;
    Charge charge = metric_read(plan->metric, id, ALL_TIME);
    if (charge_total(charge) > 0 && request != NO_ID) {
        /* Waiting for a request to arrive is idle time, and is not charged to it. */
        const Request *own = requests_get(plan->requests, served);
        Charge idle = charge;
        charge = metric_read(plan->metric, id, (TimeWindow){own->read_ns, own->end_ns});
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            idle.parts[kind] -= charge.parts[kind];
        if (plan->only == NO_ID && charge_total(idle) > 0)
            add(sums, centre_at(CENTRE_OF_NO_REQUEST), idle);
    }
    if (charge_total(charge) > 0)
        add(sums, find_centre(sums, id, request), charge);
}

/* This includes threads that made no call. */
static void add_threads(Summation *sums, const Bitset *counted)
{
    const Nodes *nodes = sums->plan->nodes;
    g_autoptr(Bitset) tasks = tasks_within(nodes->tasks, counted);
    BITSET_FOR_EACH(id, tasks)
        add(sums, centre_at(nodes->of_task[id]), (Charge){{1}});
}

static void add_thread_cpu(Summation *sums, Totals *totals, const Bitset *counted)
{
    const TotalsPlan *plan = sums->plan;
    const double rate = plan->metric->cpu_rate;
    g_autoptr(GArray) threads = thread_cpu_find(plan->nodes->tasks, counted);
    for (guint i = 0; i < threads->len; i++) {
        const ThreadCpu *cpu = &g_array_index(threads, ThreadCpu, i);
        totals->whole_threads += cpu->is_whole;
        totals->partial_threads += !cpu->is_whole;
        totals->slack += rate * (double)(cpu->most_ns - cpu->least_ns);
        add(sums,
            centre_at(plan->kind == CENTRE_NODE ? plan->nodes->of_task[cpu->task] : CENTRE_OF_CPU),
            (Charge){{[PRICE_CPU] = rate * (double)cpu->least_ns}});
    }
}

static int compare_totals(const void *left, const void *right)
{
    const Centre *a = left, *b = right;
    return COMPARE(b->total, a->total);
}

static double settle(const Summation *sums, double sum)
{
    return sums->plan->metric->kind == METRIC_COST && sum > 0 ? amount_round(sum) : sum;
}

static void close_sums(const Summation *sums, Totals *totals)
{
    for (guint i = 0; i < sums->accounts->len; i++) {
        const CentreSum *account = &g_array_index(sums->accounts, CentreSum, i);
        Centre centre = account->centre;
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            centre.charge.parts[kind] = account->parts[kind].value;
        centre.total = settle(sums, charge_total(centre.charge));
        const bool is_request = sums->plan->kind == CENTRE_REQUEST && centre.key < CENTRE_OF_CPU;
        if (is_request ? sums->owners[centre.key] == centre.key : centre.total > 0)
            g_array_append_val(totals->centres, centre);
    }
    g_array_sort(totals->centres, compare_totals);
    for (RequestId id = 0; sums->owners && id < requests_count(sums->plan->requests); id++)
        totals->partial_requests +=
            sums->owners[id] != NO_ID && requests_get(sums->plan->requests, id)->may_be_partial;
    totals->total = settle(sums, sums->total.value);
}

Totals *totals_new(const TotalsPlan *plan)
{
    const Graph *graph = plan->graph;
    g_autoptr(Bitset) counted = weights_counted(graph);
    g_auto(Summation) sums = {plan, graph->tree, ARRAY_OF(CentreSum), id_table_new(),
                              .seen = id_table_new()};
    if (bitset_next(graph->hidden, 0) != NO_ID)
        sums.members = weights_find_callers(graph);
    if (plan->kind != CENTRE_NODE && plan->kind != CENTRE_REQUEST)
        sums.wrappers = wrappers_new(graph->tree);
    if (plan->kind == CENTRE_LIBRARY)
        sums.first_in = find_libraries(graph->tree);
    if (plan->kind == CENTRE_REQUEST || plan->only != NO_ID)
        sums.owners = owners_find(plan->requests, counted);
    if (plan->kind == CENTRE_REQUEST)
        for (RequestId id = 0; id < requests_count(plan->requests); id++)
            g_array_append_vals(sums.accounts, &(CentreSum){.centre = centre_at(id)}, 1);

    Totals *totals = g_new(Totals, 1);
    *totals = (Totals){.plan = *plan, .centres = ARRAY_OF(Centre)};
    BITSET_FOR_EACH(id, counted) {
        totals->has_evidence = totals->has_evidence || tree_is_boundary(graph->tree, id) ||
                               tree_is_sampled(graph->tree, id);
        totals->has_request_calls |= sums.owners && requests_of(plan->requests, id) != NO_ID;
        add_invocation(&sums, id);
    }
    if (plan->metric->kind == METRIC_THREADS && !sums.owners)
        add_threads(&sums, counted);
    if (plan->metric->cpu_rate > 0 && plan->only == NO_ID)
        add_thread_cpu(&sums, totals, counted);
    close_sums(&sums, totals);
    return totals;
}

void totals_free(Totals *totals)
{
    g_array_unref(totals->centres);
    g_free(totals);
}

char *totals_name(const Totals *totals, const Centre *centre, bool is_brief)
{
    const TotalsPlan *plan = &totals->plan;
    if (centre->key == CENTRE_OF_CPU)
        return g_strdup(plan->kind == CENTRE_REQUEST ? "(CPU time, not known by request)"
                                                     : "(CPU time, not sampled)");
    if (centre->key == CENTRE_OF_NO_REQUEST)
        return g_strdup("(no request)");
    if (plan->kind == CENTRE_NODE)
        return g_strdup(nodes_get(plan->nodes, centre->key)->name);
    if (plan->kind == CENTRE_REQUEST)
        return g_strdup_printf("request %u", centre->key);
    if (plan->kind == CENTRE_LIBRARY) {
        const char *module = tree_function(plan->graph->tree, centre->key)->module;
        return g_strdup(*module ? module : "(no library)");
    }
    GString *text = g_string_new(NULL);
    const TreeFunctionId chain[] = {centre->call, centre->key, centre->caller};
    for (size_t i = 0; i < G_N_ELEMENTS(chain); i++) {
        if (chain[i] == NO_ID)
            continue;
        const TreeFunction *function = tree_function(plan->graph->tree, chain[i]);
        g_string_append_printf(text, "%s%s", text->len ? " < " : "",
                               is_brief ? function->brief : function->name);
    }
    return g_string_free(text, false);
}
