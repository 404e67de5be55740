#include "graphsh/requests/request_paths.h"

#include "common/order.h"
#include "common/parallel.h"
#include "graphsh/causes/waits.h"
#include "graphsh/requests/request_calls.h"

struct PathReader {
    const CallTree *tree;
    const Channels *channels;
    const Requests *requests;
    const ThreadCalls *all;
    GArray *calls;      /* InvocationId */
    GHashTable *shared; /* the hashes of the calls that one request makes for others too */
};

/* Hashes some requests, one after another. */
typedef struct {
    const PathReader *reader;
    GArray *effects;            /* uint64_t */
    RequestId *last_with_stack; /* the latest request that was hashed with it */
} PathHasher;

static void load_calls(PathReader *reader, RequestId id)
{
    const InvocationId first_read = requests_get(reader->requests, id)->first_read;
    GArray *calls = g_array_set_size(reader->calls, 0);
    requests_append_calls(reader->requests, id, calls);
    guint kept = 0;
    FOR_EACH(InvocationId, call, calls)
        if (*call >= first_read && !role_is_wait(tree_role_of(reader->tree, *call)))
            g_array_index(calls, InvocationId, kept++) = *call;
    g_array_set_size(calls, kept);
}

/* The finaliser of SplitMix64, applied to the sum. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = hash * 31 + value + 1;
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return mix(hash, 0);
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE(*(const InvocationId *)left, *(const InvocationId *)right);
}

/* Empties the array. */
static uint64_t mix_set(uint64_t hash, GArray *numbers)
{
    if (numbers->len == 0)
        return hash;
    g_array_sort(numbers, compare_uint64);
    const uint64_t *first = (uint64_t *)numbers->data;
    FOR_EACH(uint64_t, number, numbers)
        if (number == first || *number != number[-1])
            hash = mix(hash, *number);
    g_array_set_size(numbers, 0);
    return hash;
}

/* Contention changes which locks, signals and wake-up pipes a request meets, but not these. A
 * watched function counts too, since the user has asked to see it. */
static bool is_outward(const PathReader *reader, const Request *request, InvocationId call)
{
    const Role role = tree_role_of(reader->tree, call);
    if (role != ROLE_SEND)
        return role == ROLE_SYNC || role == ROLE_FORK || role == ROLE_SPAWN ||
               role == ROLE_FUNCTION;
    const EndId end = channels_end_of(reader->channels, call);
    return end == NO_ID ||
           (end != request->connection && end_is_connection(channels_end(reader->channels, end)));
}

static uint64_t hash_with_caller(const CallTree *tree, InvocationId call)
{
    const InvocationId caller = tree_parent_of(tree, call);
    return mix(tree_function_of(tree, call), caller == NO_ID ? 0 : tree_function_of(tree, caller));
}

/* A sync, or a write to a file. */
static bool is_storage(const PathReader *reader, InvocationId call)
{
    const Role role = tree_role_of(reader->tree, call);
    return role == ROLE_SYNC ||
           (role == ROLE_SEND && channels_end_of(reader->channels, call) == NO_ID);
}

static void list_waits_and_storage(const PathReader *reader, const Request *request,
                                   CallRange range, GArray *calls)
{
    const CallTree *tree = reader->tree;
    for (CallIndex at = range.begin;
         (at = thread_calls_skip_locks(reader->all, at, range.end)) < range.end; at++) {
        const InvocationId call = reader->all->all[at].id;
        const Role role = tree_role_of(tree, call);
        const bool waits = role_is_wait(role) && role != ROLE_POLL && call > request->first_read &&
                           request_is_open_at(request, call) &&
                           tree_thread_of(tree, call) == tree_thread_of(tree, request->first_read);
        if (waits || is_storage(reader, call))
            g_array_append_val(calls, call);
    }
}

/* Under group commit, one request writes and syncs the log while the others wait for it. So a call
 * is shared if it was ever made while another request's thread was in a wait that is no poll. */
static void find_shared_calls(PathReader *reader)
{
    const CallTree *tree = reader->tree;
    g_autoptr(GArray) calls = ARRAY_OF(InvocationId);
    for (RequestId id = 0; id < requests_count(reader->requests); id++) {
        uint32_t count;
        const CallRange *ranges = requests_ranges(reader->requests, id, &count);
        for (uint32_t i = 0; i < count; i++)
            list_waits_and_storage(reader, requests_get(reader->requests, id), ranges[i], calls);
    }
    g_array_sort(calls, compare_calls);
    uint64_t waited_until_ns = 0;
    FOR_EACH(InvocationId, id, calls) {
        const TreeCall call = tree_call(tree, *id);
        if (role_is_wait(call.role))
            waited_until_ns = MAX(waited_until_ns, call.end_ns);
        else if (call.start_ns < waited_until_ns)
            g_hash_table_add(reader->shared, GSIZE_TO_POINTER(hash_with_caller(tree, *id)));
    }
}

PathReader *path_reader_new(Context *context)
{
    PathReader *reader = g_new(PathReader, 1);
    *reader = (PathReader){context->tree,
                           context_channels(context),
                           context_requests(context),
                           context_thread_calls(context),
                           ARRAY_OF(InvocationId),
                           g_hash_table_new(NULL, NULL)};
    find_shared_calls(reader);
    return reader;
}

void path_reader_free(PathReader *reader)
{
    g_array_unref(reader->calls);
    g_hash_table_unref(reader->shared);
    g_free(reader);
}

/* Returns the sum for the stacks that are new to the request, and notes its outward calls. */
static uint64_t hash_range(const PathHasher *hasher, RequestId id, CallRange range)
{
    const PathReader *reader = hasher->reader;
    const Request *request = requests_get(reader->requests, id);
    uint64_t sum = 0;
    for (CallIndex at = range.begin; at < range.end; at++) {
        const ThreadCall call = reader->all->all[at];
        const bool is_lock = thread_calls_is_lock_call(reader->all, at);
        if (call.id < request->first_read ||
            (!is_lock && role_is_wait(tree_role_of(reader->tree, call.id))))
            continue;
        if (hasher->last_with_stack[call.stack] != id)
            sum += mix(0, call.stack);
        hasher->last_with_stack[call.stack] = id;
        if (!is_lock && is_outward(reader, request, call.id)) {
            const uint64_t effect = hash_with_caller(reader->tree, call.id);
            if (!g_hash_table_contains(reader->shared, GSIZE_TO_POINTER(effect)))
                g_array_append_val(hasher->effects, effect);
        }
    }
    return sum;
}

static PathHashes hash_request(const PathHasher *hasher, RequestId id)
{
    const PathReader *reader = hasher->reader;
    const CallTree *tree = reader->tree;
    const Request *request = requests_get(reader->requests, id);
    uint32_t count;
    const CallRange *ranges = requests_ranges(reader->requests, id, &count);
    uint64_t stacks = 0; /* a sum, so that their order does not matter */
    for (uint32_t i = 0; i < count; i++)
        stacks += hash_range(hasher, id, ranges[i]);
    const TreeThread *server = tree_thread(tree, tree_thread_of(tree, request->first_read));
    uint64_t outline = mix_text(mix_text(0, server->program), request->protocol);
    outline = mix(mix_text(outline, request->operation), request->one_way);
    /* Without a protocol, the threads and the code that replies are the best signs of what was
     * asked. With one, more threads may only mean that there was contention. */
    if (!request->protocol && request->root == NO_ID) {
        outline = mix(mix(outline, request->threads), request->may_be_partial);
        for (InvocationId at = request->last_write; at != NO_ID; at = tree_parent_of(tree, at))
            outline = mix(outline, tree_function_of(tree, at));
    }
    return (PathHashes){mix_set(outline, hasher->effects), stacks};
}

typedef struct {
    const PathReader *reader;
    PathHashes *hashes;
} Hashing;

static void hash_part(void *data, ParallelPart part)
{
    const Hashing *job = data;
    g_autoptr(GArray) effects = ARRAY_OF(uint64_t);
    g_autofree RequestId *last_with_stack = no_ids_new(job->reader->all->stacks);
    const PathHasher hasher = {job->reader, effects, last_with_stack};
    for (RequestId id = part.first; id < part.end; id++)
        job->hashes[id] = hash_request(&hasher, id);
}

PathHashes *path_reader_hash_all(const PathReader *reader)
{
    const uint32_t count = requests_count(reader->requests);
    PathHashes *hashes = g_new(PathHashes, count);
    parallel_divide(count, LEAST_REQUESTS_IN_PART, hash_part, &(Hashing){reader, hashes});
    return hashes;
}

GArray *path_reader_list_functions(PathReader *reader, RequestId id)
{
    const CallTree *tree = reader->tree;
    GArray *functions = ARRAY_OF(TreeFunctionId);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) stack = ARRAY_OF(TreeFunctionId);
    load_calls(reader, id);
    FOR_EACH(InvocationId, call, reader->calls) {
        g_array_set_size(stack, 0);
        for (InvocationId at = *call;
             at != NO_ID && g_hash_table_add(visited, GUINT_TO_POINTER(at));
             at = tree_parent_of(tree, at))
            g_array_append_vals(stack, &(TreeFunctionId){tree_function_of(tree, at)}, 1);
        for (guint depth = stack->len; depth-- > 0;) {
            const TreeFunctionId function = g_array_index(stack, TreeFunctionId, depth);
            if (g_hash_table_add(listed, GUINT_TO_POINTER(function)))
                g_array_append_val(functions, function);
        }
    }
    return functions;
}
