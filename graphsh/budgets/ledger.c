#include "graphsh/budgets/ledger.h"

#include "common/id_table.h"
#include "graphsh/budgets/owners.h"
#include "graphsh/budgets/thread_cpu.h"
#include "graphsh/format/amounts.h"
#include "graphsh/model/forest.h"
#include "graphsh/objects/wrappers.h"

/* A sum that keeps what rounding took (Kahan), so that a billion small prices stay exact. */
typedef struct {
    double value, excess;
} Sum;

static void sum_add(Sum *sum, double term)
{
    const double corrected = term - sum->excess, value = sum->value + corrected;
    sum->excess = (value - sum->value) - corrected;
    sum->value = value;
}

typedef struct {
    Centre centre;
    Sum parts[PRICE_KINDS];
} Account;

typedef struct {
    const LedgerPlan *plan;
    const CallTree *tree;
    GArray *accounts;
    GHashTable *account_ids;  /* unless by request, where the accounts are in order of id */
    InvocationId *members;    /* above the hidden invocations; NULL if none is hidden */
    TreeFunctionId *first_in; /* by function: the first one of its library */
    RequestId *owners;        /* as owners_find() gives them, or NULL */
    GHashTable *seen;         /* pairs of thread and request */
    Wrappers *wrappers;       /* for the centres that go by function, or NULL */
    uint32_t last_account;
    Sum total;
} Books;

static void books_clear(Books *books)
{
    g_array_unref(books->accounts);
    g_hash_table_unref(books->account_ids);
    g_hash_table_unref(books->seen);
    g_free(books->members);
    g_free(books->first_in);
    g_free(books->owners);
    g_clear_pointer(&books->wrappers, wrappers_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Books, books_clear)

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

static InvocationId unhide(const Books *books, InvocationId id)
{
    const bool is_hidden = id != NO_ID && bitset_has(books->plan->graph->hidden, id);
    return is_hidden && books->members[id] != NO_ID ? books->members[id] : id;
}

/* Who answers for a call: else everything would be libc's. A lock's wrappers are passed over, as
 * `locks` does. */
static InvocationId find_maker(const Books *books, InvocationId id)
{
    const CallTree *tree = books->tree;
    const Role role = tree_role_of(tree, id);
    if (!tree_is_boundary(tree, id) || role == ROLE_FUNCTION || tree_parent_of(tree, id) == NO_ID)
        return unhide(books, id);
    InvocationId maker = tree_parent_of(tree, id);
    if (role >= ROLE_LOCK && role <= ROLE_FUTEX_WAKE) {
        const TreeFunctionId user = wrappers_find_user(books->wrappers, id);
        while (tree_function_of(tree, maker) != user)
            maker = tree_parent_of(tree, maker);
    }
    return unhide(books, maker);
}

static Centre find_centre(const Books *books, InvocationId id, RequestId request)
{
    const CallTree *tree = books->tree;
    const CentreKind kind = books->plan->kind;
    if (kind == CENTRE_NODE)
        return centre_at(nodes_of(books->plan->nodes, tree_thread_of(tree, id)));
    if (kind == CENTRE_REQUEST)
        return centre_at(request != NO_ID             ? request
                         : tree_is_boundary(tree, id) ? CENTRE_OF_NO_REQUEST
                                                      : CENTRE_OF_CPU);
    const InvocationId maker = find_maker(books, id);
    const TreeFunctionId function = tree_function_of(tree, maker);
    Centre centre = centre_at(kind == CENTRE_LIBRARY ? books->first_in[function] : function);
    if (kind == CENTRE_CALL) {
        const InvocationId caller = unhide(books, tree_parent_of(tree, maker));
        centre.call = maker == id ? NO_ID : tree_function_of(tree, id);
        centre.caller = caller == NO_ID ? NO_ID : tree_function_of(tree, caller);
    }
    return centre;
}

static Account *find_account(Books *books, Centre centre)
{
    if (books->plan->kind == CENTRE_REQUEST && centre.key < CENTRE_OF_CPU)
        return &g_array_index(books->accounts, Account, centre.key);
    if (books->last_account < books->accounts->len) {
        Account *last = &g_array_index(books->accounts, Account, books->last_account);
        if (last->centre.key == centre.key && last->centre.call == centre.call &&
            last->centre.caller == centre.caller)
            return last;
    }
    const uint64_t around = (uint64_t)centre.call << 32 | centre.caller;
    uint32_t index = id_table_get(books->account_ids, centre.key, around);
    if (index == NO_ID) {
        index = books->accounts->len;
        id_table_set(books->account_ids, centre.key, around, index);
        g_array_append_vals(books->accounts, &(Account){.centre = centre}, 1);
    }
    books->last_account = index;
    return &g_array_index(books->accounts, Account, index);
}

static void book(Books *books, Centre centre, Charge charge)
{
    Account *account = find_account(books, centre);
    for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
        if (charge.parts[kind] > 0)
            sum_add(&account->parts[kind], charge.parts[kind]);
    sum_add(&books->total, charge_total(charge));
}

static bool counts(Books *books, InvocationId id, RequestId request)
{
    const CallTree *tree = books->tree;
    if (books->plan->meter->kind == METER_MEMBERS)
        return bitset_has(books->plan->graph->members, id);
    if (books->plan->meter->kind != METER_THREADS)
        return tree_is_boundary(tree, id) || tree_is_sampled(tree, id);
    if (request == NO_ID || id_table_get(books->seen, tree_thread_of(tree, id), request) != NO_ID)
        return false;
    id_table_set(books->seen, tree_thread_of(tree, id), request, 0);
    return true;
}

static void book_invocation(Books *books, InvocationId id)
{
    const LedgerPlan *plan = books->plan;
    const RequestId served = books->owners ? requests_of(plan->requests, id) : NO_ID;
    const RequestId request = served == NO_ID ? NO_ID : books->owners[served];
    if ((plan->only != NO_ID && request != plan->only) || !counts(books, id, request))
        return;
    Charge charge = meter_read(plan->meter, id, ALL_TIME);
    if (charge_total(charge) > 0 && request != NO_ID) {
        /* The wait that a request's arrival ended was idleness, and is not the request's. */
        const Request *own = requests_get(plan->requests, served);
        Charge idle = charge;
        charge = meter_read(plan->meter, id, (TimeWindow){own->start_ns, own->end_ns});
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            idle.parts[kind] -= charge.parts[kind];
        if (plan->only == NO_ID && charge_total(idle) > 0)
            book(books, centre_at(CENTRE_OF_NO_REQUEST), idle);
    }
    if (charge_total(charge) > 0)
        book(books, find_centre(books, id, request), charge);
}

/* With those that made no call. */
static void book_threads(Books *books, const Bitset *counted)
{
    const Nodes *nodes = books->plan->nodes;
    g_autoptr(Bitset) tasks = tasks_within(nodes->tasks, counted);
    BITSET_FOR_EACH(id, tasks)
        book(books, centre_at(nodes->of_task[id]), (Charge){{1}});
}

static void book_thread_cpu(Books *books, Ledger *ledger, const Bitset *counted)
{
    const LedgerPlan *plan = books->plan;
    const double rate = plan->meter->cpu_rate;
    g_autoptr(GArray) threads = thread_cpu_find(plan->nodes->tasks, counted);
    for (guint i = 0; i < threads->len; i++) {
        const ThreadCpu *cpu = &g_array_index(threads, ThreadCpu, i);
        ledger->whole_threads += cpu->is_whole;
        ledger->partial_threads += !cpu->is_whole;
        ledger->slack += rate * (double)(cpu->most_ns - cpu->least_ns);
        book(books,
             centre_at(plan->kind == CENTRE_NODE ? plan->nodes->of_task[cpu->task] : CENTRE_OF_CPU),
             (Charge){{[PRICE_CPU] = rate * (double)cpu->least_ns}});
    }
}

static int compare_totals(const void *left, const void *right)
{
    const Centre *a = left, *b = right;
    return (a->total < b->total) - (a->total > b->total);
}

static double settle(const Books *books, double sum)
{
    return books->plan->meter->kind == METER_COST && sum > 0 ? amount_round(sum) : sum;
}

static void close_books(const Books *books, Ledger *ledger)
{
    for (guint i = 0; i < books->accounts->len; i++) {
        const Account *account = &g_array_index(books->accounts, Account, i);
        Centre centre = account->centre;
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            centre.charge.parts[kind] = account->parts[kind].value;
        centre.total = settle(books, charge_total(centre.charge));
        const bool is_request = books->plan->kind == CENTRE_REQUEST && centre.key < CENTRE_OF_CPU;
        if (is_request ? books->owners[centre.key] == centre.key : centre.total > 0)
            g_array_append_val(ledger->centres, centre);
    }
    g_array_sort(ledger->centres, compare_totals);
    for (RequestId id = 0; books->owners && id < requests_count(books->plan->requests); id++)
        ledger->partial_requests +=
            books->owners[id] != NO_ID && requests_get(books->plan->requests, id)->may_be_partial;
    ledger->total = settle(books, books->total.value);
}

Ledger *ledger_new(const LedgerPlan *plan)
{
    const Graph *graph = plan->graph;
    g_autoptr(Bitset) counted = weights_counted(graph);
    g_auto(Books) books = {plan, graph->tree, g_array_new(false, false, sizeof(Account)),
                           id_table_new(), .seen = id_table_new()};
    if (bitset_next(graph->hidden, 0) != NO_ID)
        books.members = forest_find_callers(graph);
    if (plan->kind != CENTRE_NODE && plan->kind != CENTRE_REQUEST)
        books.wrappers = wrappers_new(graph->tree);
    if (plan->kind == CENTRE_LIBRARY)
        books.first_in = find_libraries(graph->tree);
    if (plan->kind == CENTRE_REQUEST || plan->only != NO_ID)
        books.owners = owners_find(plan->requests, counted);
    if (plan->kind == CENTRE_REQUEST)
        for (RequestId id = 0; id < requests_count(plan->requests); id++)
            g_array_append_vals(books.accounts, &(Account){.centre = centre_at(id)}, 1);

    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){.plan = *plan, .centres = g_array_new(false, false, sizeof(Centre))};
    BITSET_FOR_EACH(id, counted) {
        ledger->has_evidence = ledger->has_evidence || tree_is_boundary(graph->tree, id) ||
                               tree_is_sampled(graph->tree, id);
        ledger->has_request_calls |= books.owners && requests_of(plan->requests, id) != NO_ID;
        book_invocation(&books, id);
    }
    if (plan->meter->kind == METER_THREADS && !books.owners)
        book_threads(&books, counted);
    if (plan->meter->cpu_rate > 0 && plan->only == NO_ID)
        book_thread_cpu(&books, ledger, counted);
    close_books(&books, ledger);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_array_unref(ledger->centres);
    g_free(ledger);
}

char *ledger_name(const Ledger *ledger, const Centre *centre, bool is_brief)
{
    const LedgerPlan *plan = &ledger->plan;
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
