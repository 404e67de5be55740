#include "graphsh/requests/function_hints.h"

#include "common/id_table.h"
#include "graphsh/requests/requests.h"

/* One request shows too little, and so does a trace in which all have the same operation. */
enum { MIN_REQUESTS = 2 };

typedef struct {
    const char *operation; /* of the first request that it served */
    RequestId last;
    uint32_t requests;
    bool serves_others;
} Service;

typedef struct {
    Service *of_function;
} Services;

static void serve(Service *service, RequestId id, const char *operation)
{
    service->requests += service->requests == 0 || service->last != id;
    service->last = id;
    service->operation = service->operation ?: operation;
    service->serves_others |= !operation || !g_str_equal(service->operation, operation);
}

/* A set of the traces whose requests have several operations. */
static GHashTable *find_varied_traces(const CallTree *tree, const Requests *requests)
{
    GHashTable *varied = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) first = g_hash_table_new(NULL, NULL);
    for (RequestId id = 0; id < requests_count(requests); id++) {
        const Request *request = requests_get(requests, id);
        if (!request->operation || request->first_read == NO_ID)
            continue;
        void *trace = (void *)tree_thread(tree, tree_thread_of(tree, request->first_read))->trace;
        const char *known = g_hash_table_lookup(first, trace);
        if (!known)
            g_hash_table_insert(first, trace, (char *)request->operation);
        else if (!g_str_equal(known, request->operation))
            g_hash_table_add(varied, trace);
    }
    return varied;
}

static void *services_new(Context *context)
{
    const CallTree *tree = context->tree;
    const Requests *requests = context_requests(context);
    Services *services = g_new(Services, 1);
    services->of_function = g_new0(Service, tree_summary(tree)->functions + 1);
    g_autoptr(GHashTable) varied = find_varied_traces(tree, requests);
    g_autoptr(GArray) calls = ARRAY_OF(InvocationId);
    for (RequestId id = 0; g_hash_table_size(varied) > 0 && id < requests_count(requests); id++) {
        requests_append_calls(requests, id, g_array_set_size(calls, 0));
        FOR_EACH(const InvocationId, call, calls) {
            const Trace *trace = tree_thread(tree, tree_thread_of(tree, *call))->trace;
            const char *operation =
                g_hash_table_contains(varied, trace) ? requests_get(requests, id)->operation : NULL;
            for (InvocationId at = *call; at != NO_ID; at = tree_parent_of(tree, at))
                serve(&services->of_function[tree_function_of(tree, at)], id, operation);
        }
    }
    return services;
}

static void services_free(Services *services)
{
    g_free(services->of_function);
    g_free(services);
}

static DEFINE_ANALYSIS(Services, services, "finding what functions serve")

    Hint function_hint(Context *context, TreeFunctionId id)
{
    const TreeFunction *function = tree_function(context->tree, id);
    if (!function_needs_hint(function))
        return (Hint){0};
    if (function->hint.kind != HINT_NONE && function->hint.kind < HINT_CALLS)
        return function->hint;
    const Service *service = &context_services(context)->of_function[id];
    return service->requests >= MIN_REQUESTS && !service->serves_others
               ? (Hint){HINT_OPERATION, service->operation}
               : function->hint;
}
