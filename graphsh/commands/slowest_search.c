#include "graphsh/commands/slowest_search.h"

#include "common/order.h"
#include "common/parallel.h"
#include "graphsh/format/label.h"
#include "graphsh/import/window_times.h"
#include "graphsh/model/pattern.h"
#include "graphsh/model/progress.h"
#include "graphsh/requests/exchange_requests.h"
#include "graphsh/requests/request_choice.h"

#include <inttypes.h>

enum {
    /* In smaller windows, reading the names and the sections around them would be most of the work.
     * Larger ones are no faster. */
    LEAST_WINDOW_WEIGHT = 1000 * 1000,
    MOST_WINDOW_WEIGHT = 6 * 1000 * 1000,
    /* So much of a window lies before, and after, the time that it answers for. */
    LEAD_PERCENT = 10,
    TAIL_PERCENT = 5,
    SPARE_ATTEMPTS = 32, /* at crossing requests that prove to be none */
    NS_PER_US = 1000,
};

typedef struct {
    TraceWindow window;
    WindowShare share;
    /* Its survey sets these. */
    bool has_requests;
    uint64_t longest_ns; /* none of its own took longer */
} PlannedWindow;

typedef struct {
    const LongInput *input;
    const SlowestQuery *query;
    uint64_t window_weight;
    GArray *windows; /* PlannedWindow */
    GMutex lock;     /* guards the rest */
    GArray *found;   /* FoundRequest, the slowest first */
    GArray *halves;
    GHashTable *warnings;
    uint32_t windows_done;
    uint64_t requests;
    GError *error;
} Search;

bool window_session_open(WindowSession *session, const LongInput *input, TraceWindow window,
                         GPtrArray *warnings, GError **error)
{
    g_autoptr(GPtrArray) unwanted = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(TreeBuilder) builder = builder_new();
    if (!trace_set_read(input->traces, window, builder, warnings ?: unwanted, error))
        return false;
    session->tree = builder_finish(builder);
    session->shell = shell_new(session->tree);
    return true;
}

void window_session_clear(WindowSession *session)
{
    g_clear_pointer(&session->shell, shell_free);
    g_clear_pointer(&session->tree, tree_free);
}

/* The first whole microsecond by which the traces had this weight. */
static uint64_t time_of_weight(const TraceSet *traces, uint64_t weight)
{
    uint64_t low = 0, high = trace_set_end_ns(traces) / NS_PER_US + 1;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (trace_set_weight_by(traces, middle * NS_PER_US) < weight)
            low = middle + 1;
        else
            high = middle;
    }
    return low * NS_PER_US;
}

/* With a lead and a tail, as far as the user's own window allows. */
static TraceWindow widen(const Search *search, uint64_t from_ns, uint64_t to_ns)
{
    const TraceSet *traces = search->input->traces;
    const uint64_t before = trace_set_weight_by(traces, from_ns);
    const uint64_t lead = search->window_weight * LEAD_PERCENT / 100;
    const uint64_t tail = search->window_weight * TAIL_PERCENT / 100;
    from_ns = MIN(from_ns, time_of_weight(traces, before - MIN(before, lead)));
    to_ns = MAX(to_ns, time_of_weight(traces, trace_set_weight_by(traces, to_ns) + tail));
    return (TraceWindow){.from_ns = MAX(from_ns, search->input->window.from_ns),
                         .to_ns = MIN(to_ns < trace_set_end_ns(traces) ? to_ns : UINT64_MAX,
                                      search->input->window.to_ns)};
}

static void plan_windows(Search *search)
{
    const TraceSet *traces = search->input->traces;
    const uint64_t end_ns = MIN(search->input->window.to_ns, trace_set_end_ns(traces));
    const uint64_t own_weight = search->window_weight * (100 - LEAD_PERCENT - TAIL_PERCENT) / 100;
    for (uint64_t own_ns = search->input->window.from_ns, next_ns; own_ns != UINT64_MAX;
         own_ns = next_ns) {
        next_ns = MAX(own_ns + 1,
                      time_of_weight(traces, trace_set_weight_by(traces, own_ns) + own_weight));
        next_ns = next_ns < end_ns ? next_ns : UINT64_MAX;
        const uint64_t next_from_ns =
            next_ns < end_ns ? widen(search, next_ns, next_ns).from_ns : 0;
        const PlannedWindow planned = {widen(search, own_ns, next_ns),
                                       .share = {own_ns, next_ns, next_from_ns}};
        g_array_append_val(search->windows, planned);
    }
}

/* Of RequestId. NULL after an error. */
static GArray *select_quietly(const SlowestQuery *query, Shell *shell, GError **error)
{
    Context *context = shell_context(shell);
    g_autoptr(GArray) selection = selection_new(context, query->operation);
    if (query->is_for_page)
        selection_keep_front_door(context, selection);
    if (query->through) {
        g_autoptr(Pattern) pattern = pattern_parse(query->through, error);
        g_autoptr(Graph) all = graph_new_whole(context->tree);
        g_autoptr(Bitset) matches =
            pattern ? pattern_select_or_original(pattern, all, error) : NULL;
        if (!matches)
            return NULL;
        selection_keep_through(context, selection, matches);
    }
    return g_steal_pointer(&selection);
}

static void clear_found(void *found)
{
    request_row_free(((FoundRequest *)found)->row);
}

/* The order does not depend on which thread was first. */
static int compare_found(const FoundRequest *a, const FoundRequest *b)
{
    return COMPARE(b->latency_ns, a->latency_ns)
               ?: COMPARE(a->read.time_ns, b->read.time_ns) ?: COMPARE(a->id, b->id);
}

static bool would_rank(Search *search, uint64_t latency_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    const GArray *found = search->found;
    return found->len < search->query->limit ||
           (found->len &&
            latency_ns >= g_array_index(found, FoundRequest, found->len - 1).latency_ns);
}

static void add_found(Search *search, const FoundRequest *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    GArray *found = search->found;
    g_array_insert_vals(found,
                        BISECT(i, 0, found->len,
                               compare_found(&g_array_index(found, FoundRequest, i), request) < 0),
                        request, 1);
    g_array_set_size(found, MIN(found->len, search->query->limit));
}

/* Ranks the selected requests among those found so far. */
static void offer(Search *search, Context *context, TraceWindow window, GArray *selection)
{
    const bool is_for_page = search->query->is_for_page;
    if (is_for_page) {
        const RequestId id = request_choose_slowest(context, selection);
        g_array_append_vals(g_array_set_size(selection, 0), &id, id != NO_ID);
    }
    selection_sort_slowest_first(context, selection);
    for (guint i = 0; i < MIN(selection->len, search->query->limit); i++) {
        const RequestId id = g_array_index(selection, RequestId, i);
        const Request *request = requests_get(context_requests(context), id);
        const uint64_t latency_ns =
            is_for_page ? request_own_latency_ns(context, id) : request_latency_ns(request);
        if (!would_rank(search, latency_ns))
            return;
        g_autofree char *options = window_times_spell(&window);
        add_found(search, &(FoundRequest){window, id, latency_ns,
                                          connection_use(search->input->traces, context->tree,
                                                         request->first_read),
                                          request->doubts & request_doubt_bit(REQUEST_DOUBT_CUT),
                                          request_row_new(context, id, options)});
    }
}

static bool is_own(const Search *search, const CallTree *tree, WindowShare share,
                   const Request *request)
{
    const InvocationId last = request->one_way ? request->first_read : request->last_write;
    const uint64_t end_ns =
        connection_use_time_ns(search->input->traces, tree, last, tree_end_ns(tree, last));
    return end_ns >= share.own_ns && end_ns < share.next_own_ns;
}

/* Sets the window's `longest_ns`, and returns how many requests it has. The work for a one-way
 * message, and the end of a read whose return was not seen, may show only in lock calls. */
static uint32_t bound_latencies(const Search *search, Context *context, PlannedWindow *planned)
{
    const Exchanges *exchanges = context_exchanges(context);
    const char *operation = search->query->operation;
    g_autoptr(GPatternSpec) glob = operation ? g_pattern_spec_new(operation) : NULL;
    uint32_t count = 0;
    for (ExchangeId id = 0; id < exchanges_count(exchanges); id++) {
        if (!exchange_is_request(exchanges_get(exchanges, id)))
            continue;
        const Request request = exchange_request(context->tree, exchanges, id);
        if (!selection_admits(glob, &request) ||
            !is_own(search, context->tree, planned->share, &request))
            continue;
        const bool is_known = !request.one_way && request.bytes_in > 0;
        planned->longest_ns =
            MAX(planned->longest_ns, is_known ? request_latency_ns(&request) : UINT64_MAX);
        count++;
    }
    return count;
}

static bool should_stop(Search *search)
{
    return g_atomic_pointer_get(&search->error) || progress_interrupted();
}

/* Takes the error, which may be NULL. */
static void finish_window(Search *search, GError *error)
{
    progress_mute(false);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    if (search->error)
        g_clear_error(&error);
    else
        g_atomic_pointer_set(&search->error, error);
    progress_advance(++search->windows_done);
}

/* Latencies follow from the exchanges alone, at a fraction of the cost of finding requests. */
static void survey_window(void *data, uint32_t index)
{
    Search *search = data;
    if (should_stop(search))
        return;
    PlannedWindow *planned = &g_array_index(search->windows, PlannedWindow, index);
    TraceWindow window = planned->window;
    window.omits_instant_locks = true;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_autoptr(GArray) halves = crossing_halves_new();
    g_auto(WindowSession) session = {0};
    GError *error = NULL;
    uint32_t requests = 0;
    progress_mute(true);
    if (window_session_open(&session, search->input, window, warnings, &error)) {
        Context *context = shell_context(session.shell);
        requests = bound_latencies(search, context, planned);
        crossing_find_halves(search->input->traces, context, planned->share, halves);
    }
    finish_window(search, error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    g_array_append_vals(search->halves, halves->data, halves->len);
    for (guint i = 0; i < warnings->len; i++)
        g_hash_table_add(search->warnings, warnings->pdata[i]);
    search->requests += requests;
    planned->has_requests = requests > 0;
}

static void keep_own(const Search *search, Context *context, WindowShare share, GArray *selection)
{
    guint kept = 0;
    FOR_EACH(const RequestId, id, selection)
        if (is_own(search, context->tree, share, requests_get(context_requests(context), *id)))
            g_array_index(selection, RequestId, kept++) = *id;
    g_array_set_size(selection, kept);
}

static void search_window(void *data, uint32_t index)
{
    Search *search = data;
    const PlannedWindow *planned = &g_array_index(search->windows, PlannedWindow, index);
    if (should_stop(search) || !planned->has_requests || !would_rank(search, planned->longest_ns))
        return;
    g_autoptr(GArray) selection = NULL;
    g_auto(WindowSession) session = {0};
    GError *error = NULL;
    progress_mute(true);
    if (window_session_open(&session, search->input, planned->window, NULL, &error) &&
        (selection = select_quietly(search->query, session.shell, &error))) {
        Context *context = shell_context(session.shell);
        keep_own(search, context, planned->share, selection);
        offer(search, context, planned->window, selection);
    }
    finish_window(search, error);
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const PlannedWindow *)right)->longest_ns,
                   ((const PlannedWindow *)left)->longest_ns);
}

/* Once the windows with the longest latencies have been analysed, the others cannot rank. */
static void search_windows(Search *search, uint32_t threads)
{
    GArray *windows = search->windows;
    progress_begin("timing requests", windows->len);
    parallel_for(windows->len, threads, survey_window, search);
    g_array_sort(windows, compare_longest_first);
    search->windows_done = 0;
    progress_begin("analysing the slowest", 0);
    parallel_for(windows->len, threads, search_window, search);
}

/* A window that ended before the reply did has found less of the same request. */
static void forget_cut_sightings(Search *search, const ConnectionUse *read)
{
    for (guint i = search->found->len; i-- > 0;) {
        const FoundRequest *found = &g_array_index(search->found, FoundRequest, i);
        if (found->is_cut && connection_uses_agree(&found->read, read))
            g_array_remove_index(search->found, i);
    }
}

/* If there is too much in its time, only the threads that read and answered it are loaded. */
static TraceWindow window_around(const Search *search, const CrossingRequest *crossing)
{
    const TraceSet *traces = search->input->traces;
    TraceWindow window = widen(search, crossing->arrival_ns, crossing->write.time_ns);
    if (trace_set_weight_by(traces, window.to_ns) - trace_set_weight_by(traces, window.from_ns) >
        search->input->most_weight) {
        window.tids[0] = crossing->read.tid;
        window.tids[1] = crossing->write.tid == crossing->read.tid ? 0 : crossing->write.tid;
        window.most_weight = search->input->most_weight;
    }
    return window;
}

static void note_unloadable(const CrossingRequest *crossing, TraceWindow window)
{
    g_autofree char *latency = label_duration(crossing->write.time_ns - crossing->arrival_ns);
    g_autofree char *options = window_times_spell(&window);
    text_note("a request seems to have taken %s, and is left out because its threads made too many "
              "calls to load; raise --memory, or try graphsh %s",
              latency, options);
}

/* Where the protocol is unknown, a reply may go on after its first write. */
static void search_crossing(Search *search, const CrossingRequest *crossing)
{
    const TraceWindow window = window_around(search, crossing);
    g_auto(WindowSession) session = {0};
    if (!window_session_open(&session, search->input, window, NULL, NULL)) {
        note_unloadable(crossing, window);
        return;
    }
    Context *context = shell_context(session.shell);
    g_autoptr(GArray) selection = select_quietly(search->query, session.shell, NULL);
    g_autoptr(GArray) own = ARRAY_OF(RequestId);
    for (guint i = 0; selection && i < selection->len; i++) {
        const RequestId id = g_array_index(selection, RequestId, i);
        const Request *request = requests_get(context_requests(context), id);
        const TraceSet *traces = search->input->traces;
        const ConnectionUse read = connection_use(traces, context->tree, request->first_read);
        if (!request->one_way && connection_uses_agree(&read, &crossing->read) &&
            (!request->protocol ||
             connection_use(traces, context->tree, request->last_write).time_ns ==
                 crossing->write.time_ns))
            g_array_append_val(own, id);
    }
    if (own->len > 0)
        forget_cut_sightings(search, &crossing->read);
    offer(search, context, window, own);
}

static void search_crossings(Search *search)
{
    g_autoptr(GArray) crossings = crossing_join_halves(search->halves);
    search->requests += crossings->len;
    uint64_t attempts = (uint64_t)search->query->limit + SPARE_ATTEMPTS;
    const CrossingRequest *last = NULL;
    FOR_EACH(const CrossingRequest, crossing, crossings) {
        const uint64_t latency_ns = crossing->write.time_ns - crossing->arrival_ns;
        if (!would_rank(search, latency_ns) || progress_interrupted())
            return;
        if (last && connection_uses_agree(&last->read, &crossing->read) &&
            connection_uses_agree(&last->write, &crossing->write))
            continue;
        if (attempts-- == 0) {
            g_autofree char *latency = label_duration(latency_ns);
            text_note("requests of up to %s that lie across windows were not looked at", latency);
            return;
        }
        search_crossing(search, last = crossing);
    }
}

static void report(const Search *search)
{
    enum { MOST_WARNINGS = 10 };
    g_autoptr(GList) warnings =
        g_list_sort(g_hash_table_get_keys(search->warnings), (GCompareFunc)strcmp);
    unsigned count = 0;
    for (const GList *warning = warnings; warning && count++ < MOST_WARNINGS;
         warning = warning->next)
        text_note("graphsh: warning: %s", (const char *)warning->data);
    text_note("the trace is long, so about %" PRIu64 " request%s searched in %u window%s",
              search->requests, search->requests == 1 ? " was" : "s were", search->windows->len,
              plural(search->windows->len));
}

GArray *slowest_search(const LongInput *input, const SlowestQuery *query, GError **error)
{
    const uint32_t threads =
        (uint32_t)CLAMP(input->most_weight / LEAST_WINDOW_WEIGHT, 1, parallel_processors());
    g_autoptr(GArray) windows = ARRAY_OF(PlannedWindow);
    g_autoptr(GArray) found = ARRAY_OF(FoundRequest);
    g_array_set_clear_func(found, clear_found);
    g_autoptr(GArray) halves = crossing_halves_new();
    g_autoptr(GHashTable) warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {.input = input,
                     .query = query,
                     .window_weight = MIN(input->most_weight / threads, MOST_WINDOW_WEIGHT),
                     .windows = windows,
                     .found = found,
                     .halves = halves,
                     .warnings = warnings};
    plan_windows(&search);
    g_mutex_init(&search.lock);
    search_windows(&search, threads);
    if (!search.error) {
        search_crossings(&search);
        report(&search);
    }
    g_mutex_clear(&search.lock);
    if (!search.error)
        return g_steal_pointer(&found);
    g_propagate_error(error, search.error);
    return NULL;
}
