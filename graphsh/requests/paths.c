#include "graphsh/requests/paths.h"

#include "common/id_table.h"
#include "common/order.h"

typedef struct {
    const Stints *stints;
    const Causes *causes;
    Turns *exchanges;
    Bitset *kept;            /* stints */
    InvocationId *passed_on; /* by stint: its last call that led to a kept one, or 0 */
} Selection;

static const Request *request_of(const Selection *selection, const Stint *stint)
{
    return &g_array_index(selection->exchanges->requests, Request, stint->request);
}

static void keep(Selection *selection, StintId id, RequestId request, GArray *unvisited)
{
    const Stint *stint = id == NO_ID ? NULL : stints_get(selection->stints, id);
    if (stint && stint->request == request && !bitset_has(selection->kept, id)) {
        bitset_add(selection->kept, id);
        g_array_append_val(unvisited, id);
    }
}

static void keep_paths(Selection *selection)
{
    const Stints *stints = selection->stints;
    g_autoptr(GArray) unvisited = g_array_new(false, false, sizeof(StintId));
    for (StintId id = 0; id < stints->all->len; id++) {
        const Stint *stint = stints_get(stints, id);
        if (stint->first != NO_ID && (stint->is_certain || stint->is_errand))
            keep(selection, id, stint->request, unvisited);
    }
    for (guint i = 0; i < unvisited->len; i++) {
        const Stint *stint = stints_get(stints, g_array_index(unvisited, StintId, i));
        keep(selection, stint->continues, stint->request, unvisited);
        StintId giver = stint->origin.cause == NO_ID ? NO_ID : stints->of_call[stint->origin.cause];
        keep(selection, giver, stint->request, unvisited);
        if (giver != NO_ID && stints_get(stints, giver)->request == stint->request)
            selection->passed_on[giver] = MAX(selection->passed_on[giver], stint->origin.cause);
    }
}

/* When the client sent the request, or 0 if that is unknown. */
static uint64_t sent_ns(const Selection *selection, const Request *request)
{
    InvocationId send = causes_find(selection->causes, request->first_read).cause;
    return send == NO_ID ? 0 : tree_call(selection->stints->tree, send).start_ns;
}

static bool holds_first_read(const Selection *selection, const Stint *stint)
{
    return stints_holding(selection->stints, request_of(selection, stint)->first_read) == stint;
}

/* Whether a poller saw the request arrive, and woke this stint to read it. */
static bool was_dispatched(const Selection *selection, const Stint *stint)
{
    const Stints *stints = selection->stints;
    InvocationId cause = stint->origin.cause;
    const Stint *poller = stints_holding(stints, cause);
    return poller && poller->is_polling && !bitset_has(selection->kept, stints->of_call[cause]) &&
           tree_call(stints->tree, cause).start_ns >=
               sent_ns(selection, request_of(selection, stint));
}

/* Calls that had ended by then were not made for the request. */
static uint64_t earliest_ns(const Selection *selection, const Stint *stint)
{
    const CallTree *tree = selection->stints->tree;
    const Request *request = request_of(selection, stint);
    if (!holds_first_read(selection, stint))
        return stint->origin.cause != NO_ID && stint->origin.kind == LINK_RECORDED
                   ? tree_call(tree, stint->origin.cause).start_ns
                   : request->start_ns;
    Role role = tree_role_of(tree, stint->first);
    bool was_woken = stint->origin.cause != NO_ID || (role_is_wait(role) && role != ROLE_POLL);
    return was_woken && !was_dispatched(selection, stint) ? request->start_ns
                                                          : sent_ns(selection, request);
}

/* A thread that is woken by a pipe or eventfd may go on to other requests with no further sign. So
 * its work for this one ends where it passes that on; elsewhere this gives NO_ID. */
static InvocationId last_known_work(const Selection *selection, StintId id)
{
    const Stint *stint = stints_get(selection->stints, id);
    bool was_told = stint->origin.cause != NO_ID &&
                    tree_role_of(selection->stints->tree, stint->origin.effect) == ROLE_RECEIVE;
    return was_told && !stint->is_certain && selection->passed_on[id] ? selection->passed_on[id]
                                                                      : NO_ID;
}

static void enter_calls(Selection *selection, const Stint *stint, InvocationId last_work)
{
    const Request *request = request_of(selection, stint);
    uint64_t from_ns = earliest_ns(selection, stint);
    STINT_FOR_EACH(id, selection->stints, stint) {
        TreeCall call = tree_call(selection->stints->tree, id);
        bool outlasts = call.flags & CALL_RETURNED ? call.end_ns > request->end_ns
                                                   : call.role != ROLE_THREAD_START;
        bool waits =
            role_is_wait(call.role) || call.role == ROLE_RECEIVE || call.role == ROLE_ACCEPT;
        if (id > request->last_write || (waits && outlasts) ||
            (id > last_work && call.role != ROLE_UNLOCK))
            return;
        if (call.end_ns >= from_ns && selection->exchanges->served[id] == NO_ID)
            selection->exchanges->served[id] = stint->request;
    }
}

static bool takes_lock(const TreeCall *call)
{
    return (call->role == ROLE_LOCK || call->role == ROLE_LOCK_SHARED) && call->result == 0;
}

static int compare_causes(const void *left, const void *right)
{
    const HandOff *a = left, *b = right;
    return COMPARE(a->link.cause, b->link.cause);
}

/* The last call of the dispatch that begins at `first`: the one that gives up the locks held at its
 * hand-off. If they are kept for the next hand-off, it is the last unlock right after its own. */
static InvocationId end_of_dispatch(const Stints *stints, const Stint *poller, InvocationId first,
                                    InvocationId cause, const Bitset *causes)
{
    InvocationId end = cause;
    uint32_t held = 0;
    for (InvocationId id = first; id <= poller->last; id = stints->next_call[id]) {
        TreeCall call = tree_call(stints->tree, id);
        if (id > cause && call.role != ROLE_UNLOCK &&
            (held == 0 || role_is_wait(call.role) || bitset_has(causes, id)))
            break;
        held += takes_lock(&call);
        held -= call.role == ROLE_UNLOCK && held > 0;
        if (id > cause && call.role == ROLE_UNLOCK && (held == 0 || id == stints->next_call[end]))
            end = id;
    }
    return end;
}

/* A poller may dispatch several requests in one stint. Each has the calls since the one before. */
static void enter_dispatches(Selection *selection, GArray *dispatches)
{
    const Stints *stints = selection->stints;
    g_array_sort(dispatches, compare_causes);
    g_autoptr(Bitset) causes = bitset_new(tree_summary(stints->tree)->invocations);
    for (guint i = 0; i < dispatches->len; i++)
        bitset_add(causes, g_array_index(dispatches, HandOff, i).link.cause);
    g_autoptr(GHashTable) rests = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < dispatches->len; i++) {
        const HandOff *dispatch = &g_array_index(dispatches, HandOff, i);
        const Request *request =
            &g_array_index(selection->exchanges->requests, Request, dispatch->request);
        Stint *poller = stints_holding(stints, dispatch->link.cause);
        InvocationId id = MAX(poller->first, GPOINTER_TO_UINT(g_hash_table_lookup(rests, poller)));
        InvocationId end = end_of_dispatch(stints, poller, id, dispatch->link.cause, causes);
        for (; id <= end; id = stints->next_call[id])
            if (id < request->last_write &&
                tree_call(stints->tree, id).end_ns >= sent_ns(selection, request))
                selection->exchanges->served[id] = dispatch->request;
        g_hash_table_insert(rests, poller, GUINT_TO_POINTER(id));
    }
}

/* A thread that goes from one request to the next without waiting may lock before the read that
 * shows which request it has. The unlock shows it too. */
static void enter_early_locks(Selection *selection, const Objects *objects)
{
    const CallTree *tree = selection->stints->tree;
    RequestId *served = selection->exchanges->served;
    g_autoptr(GHashTable) unclaimed = id_table_new(); /* the last lock, by thread and object */
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        ObjectId lock = objects_lock_of(objects, id);
        if (lock == NO_ID)
            continue;
        TreeCall call = tree_call(tree, id);
        TreeThreadId thread = tree_thread_of(tree, id);
        InvocationId earlier = id_table_get(unclaimed, thread, lock);
        if (takes_lock(&call) && served[id] == NO_ID)
            id_table_set(unclaimed, thread, lock, id);
        else if (earlier != NO_ID)
            id_table_set(unclaimed, thread, lock, NO_ID);
        if (call.role != ROLE_UNLOCK || earlier == NO_ID || served[id] == NO_ID)
            continue;
        const Request *request =
            &g_array_index(selection->exchanges->requests, Request, served[id]);
        if (earlier < request->first_read && thread == tree_thread_of(tree, request->first_read) &&
            tree_call(tree, earlier).end_ns >= sent_ns(selection, request))
            served[earlier] = served[id];
    }
}

GArray *paths_select(const Stints *stints, Turns *exchanges, const Causes *causes,
                     const Objects *objects)
{
    g_autoptr(Bitset) kept = bitset_new(stints->all->len);
    GArray *hand_offs = g_array_new(false, false, sizeof(HandOff));
    g_autoptr(GArray) dispatches = g_array_new(false, false, sizeof(HandOff));
    g_autofree InvocationId *passed_on = g_new0(InvocationId, stints->all->len);
    Selection selection = {stints, causes, exchanges, kept, passed_on};
    keep_paths(&selection);
    BITSET_FOR_EACH(id, kept) {
        const Stint *stint = stints_get(stints, id);
        if (stint->first == NO_ID)
            continue;
        enter_calls(&selection, stint, last_known_work(&selection, id));
        HandOff hand_off = {stint->request, stint->origin};
        if (stint->origin.cause != NO_ID)
            g_array_append_val(hand_offs, hand_off);
        if (holds_first_read(&selection, stint) && was_dispatched(&selection, stint))
            g_array_append_val(dispatches, hand_off);
    }
    enter_dispatches(&selection, dispatches);
    enter_early_locks(&selection, objects);
    return hand_offs;
}
