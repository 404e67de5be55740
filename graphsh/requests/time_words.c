#include "graphsh/requests/time_words.h"

#include "common/order.h"
#include "graphsh/format/label.h"
#include "graphsh/model/wrapped_call.h"
#include "graphsh/objects/objects.h"
#include "graphsh/requests/queued_behind.h"
#include "graphsh/requests/thread_calls.h"

enum { MAX_CLAUSES = 3, CLAUSE_PERCENT = 10 };

/* Each is followed by a program's name. */
static const char *const SPENT[CRITICAL_STATES] = {
    [CRITICAL_RUNNING] = "running in",
    [CRITICAL_LOCK] = "waiting for a lock in",
    [CRITICAL_QUEUED] = "queued in",
    [CRITICAL_TRANSIT] = "in transit to",
    [CRITICAL_WAITING] = "waiting in",
    [CRITICAL_SLEEP] = "asleep in",
    [CRITICAL_DISK] = "waiting for the disk in",
    [CRITICAL_PREEMPTED] = "waiting for a processor in",
};

/* The time of one state in one program. */
typedef struct {
    const TimeShare *longest;
    const char *program;
    uint64_t total_ns;
} Clause;

void time_words_append_function(const CallTree *tree, const char *before, TreeFunctionId function,
                                GString *text)
{
    if (function == NO_ID)
        return;
    g_autofree char *name = label_shorten(tree_function(tree, function)->name);
    g_string_append_printf(text, "%s%s", before, name + (g_str_has_prefix(name, "::") ? 2 : 0));
}

static bool is_unread(const TimeShares *shares, const CriticalStep *step)
{
    return (step->kind == CRITICAL_QUEUED || step->kind == CRITICAL_WAITING) &&
           step->end_ns <= shares->request->read_ns;
}

void time_words_append_reason(const TimeShares *shares, const TimeShare *share, GString *text)
{
    Context *context = shares->context;
    const CriticalStep *step = &share->step;
    const InvocationId unlock = critical_holder(context, step);
    const char *backend = critical_backend(context, step);
    if (share->has_run_function) {
        time_words_append_function(context->tree, "in ", step->function, text);
    } else if (step->is_unexplained) {
        g_string_append(text, UNEXPLAINED_WORDS);
    } else if (unlock != NO_ID) {
        const TreeThread *holder =
            tree_thread(context->tree, tree_thread_of(context->tree, unlock));
        g_string_append_printf(text, "%s by t%u", critical_holder_verb(context, step),
                               holder->number);
        time_words_append_function(context->tree, " in ",
                                   time_shares_named_caller(context->tree, unlock), text);
    } else if (backend) {
        g_string_append_printf(text, "for a reply from %s", backend);
    } else if (step->is_outside_calls) {
        g_string_append(text, step->may_be_preempted ? "blocked or preempted"
                                                     : "blocked outside recorded calls");
    } else if (step->kind == CRITICAL_TRANSIT) {
        g_string_append(text, "sent but not yet read");
    } else if (step->kind == CRITICAL_QUEUED) {
        const QueuedBehind behind = queued_behind_find(context, step);
        g_string_append(text, is_unread(shares, step) ? "unread " : "");
        queued_behind_append(context, &behind, text);
    } else if (step->was_woken) {
        g_string_append(text, "after it was woken");
    } else if (is_unread(shares, step)) {
        g_string_append(text, "before it was read");
    } else if (step->cause != NO_ID) {
        g_string_append(text, "after a hand-off");
    }
}

/* The function in which a thread was on its way to a call, or NO_ID. */
static TreeFunctionId function_before(Context *context, InvocationId call)
{
    const ThreadCalls *calls = context_thread_calls(context);
    const CallIndex index = thread_calls_find(calls, call);
    return index == calls->first[tree_thread_of(context->tree, call)]
               ? NO_ID
               : time_shares_common_caller(context->tree, calls->all[index - 1].id, call);
}

void time_words_append_place(const TimeShares *shares, const TimeShare *share, GString *text)
{
    const CallTree *tree = shares->context->tree;
    const CriticalStep *step = &share->step;
    g_autoptr(GString) reason = g_string_new(NULL);
    time_words_append_reason(shares, share, reason);
    if (share->has_run_function || step->kind == CRITICAL_QUEUED || step->cause != NO_ID ||
        step->is_unexplained || is_unread(shares, step) ||
        critical_backend(shares->context, step)) {
        g_string_append(text, reason->str);
        return;
    }
    const Objects *objects = context_objects(shares->context);
    if (step->kind == CRITICAL_LOCK && objects_of(objects, step->call) != NO_ID) {
        g_autoptr(GString) name = g_string_new(NULL);
        objects_append_name(objects, objects_of(objects, step->call), name);
        g_autofree char *brief = label_shorten(name->str);
        g_string_append_printf(text, "on %s", brief);
    } else if (share->is_before_call) {
        const gsize length = text->len;
        time_words_append_function(tree, "under ", function_before(shares->context, step->call),
                                   text);
        const bool is_placed = text->len > length;
        time_words_append_function(tree, is_placed ? ", before " : "before ",
                                   tree_function_of(tree, step->call), text);
        if (!is_placed)
            time_words_append_function(
                tree, " under ", time_shares_named_caller(tree, wrapped_call(tree, step->call)),
                text);
    } else {
        time_words_append_function(tree, "in ", tree_function_of(tree, step->call), text);
        time_words_append_function(tree, " under ", step->function, text);
    }
    if (reason->len > 0 && critical_holder(shares->context, step) == NO_ID)
        g_string_append_printf(text, ", %s", reason->str);
}

const char *time_words_state(CriticalState state)
{
    return SPENT[state];
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const Clause *)right)->total_ns, ((const Clause *)left)->total_ns);
}

static GArray *find_clauses(const TimeShares *shares)
{
    GArray *clauses = ARRAY_OF(Clause);
    FOR_EACH(TimeShare, place, shares->places) {
        const CallTree *tree = shares->context->tree;
        const char *program = label_process_of(tree, place->step.call);
        Clause *found = NULL;
        for (guint i = 0; i < clauses->len && !found; i++) {
            Clause *clause = &g_array_index(clauses, Clause, i);
            if (clause->longest->step.kind == place->step.kind &&
                g_str_equal(clause->program, program))
                found = clause;
        }
        if (found)
            found->total_ns += place->total_ns;
        else
            g_array_append_vals(clauses, &(Clause){place, program, place->total_ns}, 1);
    }
    g_array_sort(clauses, compare_longest_first);
    return clauses;
}

static void append_waiter(const CallTree *tree, const CriticalStep *step, bool is_first,
                          GString *text)
{
    g_string_append_printf(text, ", on t%u",
                           tree_thread(tree, tree_thread_of(tree, step->call))->number);
    if (is_first)
        time_words_append_function(tree, ", which the request awaited in ",
                                   tree_function_of(tree, step->waiter), text);
}

static void append_clause(const TimeShares *shares, const Clause *clause, bool is_first,
                          GString *text)
{
    const TimeShare *place = clause->longest;
    const double percent = time_shares_percent(shares, clause->total_ns);
    const double own_percent = time_shares_percent(shares, place->total_ns);
    const bool is_long = time_shares_is_long(shares, place->total_ns);
    g_string_append_printf(text, "%.0f%% %s%s %s", percent, is_first ? "was spent " : "",
                           is_long && place->step.is_unmeasured ? "running or blocked in"
                                                                : SPENT[place->step.kind],
                           clause->program);
    if (!is_long)
        return;
    g_string_append(text, " (");
    if (percent - own_percent >= 1)
        g_string_append_printf(text, "%.0f%% ", own_percent);
    time_words_append_place(shares, place, text);
    if (critical_holder(shares->context, &place->step) != NO_ID)
        time_words_append_reason(shares, place, g_string_append(text, ", "));
    if (time_shares_is_elsewhere(shares, place))
        append_waiter(shares->context->tree, &place->step, is_first, text);
    g_string_append_c(text, ')');
}

char *time_words_sentence(const TimeShares *shares)
{
    g_autoptr(GArray) clauses = find_clauses(shares);
    if (clauses->len == 0)
        return g_strdup("It took no measurable time.");
    guint count = 1;
    while (count < MIN(clauses->len, MAX_CLAUSES) &&
           time_shares_percent(shares, g_array_index(clauses, Clause, count).total_ns) >=
               CLAUSE_PERCENT)
        count++;
    g_autofree char *latency = label_duration(shares->latency_ns);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Of %s%s, ", duration_bounds_words(shares->request->bounds), latency);
    for (guint i = 0; i < count; i++) {
        g_string_append(text, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        append_clause(shares, &g_array_index(clauses, Clause, i), i == 0, text);
    }
    uint64_t stalled_ns = 0;
    FOR_EACH(CriticalStep, step, shares->path)
        stalled_ns += step->stalled_ns;
    if (time_shares_percent(shares, stalled_ns) >= CLAUSE_PERCENT)
        g_string_append_printf(text, "; the recorder caused %.0f%% of the whole",
                               time_shares_percent(shares, stalled_ns));
    if (request_has_unsure_work(shares->request))
        g_string_append(text, "; but which work was this request's is in doubt");
    return g_string_free(g_string_append_c(text, '.'), false);
}
