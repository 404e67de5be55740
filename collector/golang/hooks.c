#include "collector/golang/hooks.h"

#include "collector/symbols/image.h"
#include "common/fail.h"
#include "go_code.h"

/* Each is a call, which the kernel emulates. At most other instructions it must single-step. */
static const struct {
    HookKind kind;
    const char *caller, *callee;
} SCHEDULER_CALLS[] = {
    {HOOK_PARK, "runtime.gopark", "runtime.mcall"},
    {HOOK_EXIT, "runtime.goexit1", "runtime.mcall"},
    {HOOK_CREATE, "runtime.newproc.func1", "runtime.runqput"},
    {HOOK_READY, "runtime.ready", "runtime.runqput"},
    {HOOK_RUN, "runtime.execute", "runtime.gogo"},
};

/* A handler often makes no system call, and has returned before its reply is flushed. So no stack
 * would show it. */
static const struct {
    const char *caller;
    GoTransferKind how;
    const char *callees;
} DISPATCHERS[] = {
    {"net/http.serverHandler.ServeHTTP", GO_CALL_METHOD, "*.ServeHTTP"},
    {"net/http.(*ServeMux).ServeHTTP", GO_CALL_METHOD, "*.ServeHTTP"},
    {"net/http.HandlerFunc.ServeHTTP", GO_CALL_VALUE, "*"},
    {"google.golang.org/grpc.(*Server).processUnaryRPC", GO_CALL_VALUE, "*_Handler"},
};

typedef struct {
    const GoTable *table;
    ElfImage *image;
    GArray *hooks;
    bool passes_in_registers;
} Search;

static void add_hook(Search *search, Hook hook)
{
    hook.tag.index = search->hooks->len;
    hook.offset = image_file_offset(search->image, hook.address);
    g_array_append_val(search->hooks, hook);
}

static GArray *read_code(const Search *search, const GoFunction *function)
{
    return image_read_array(search->image, function->start, function->end - function->start, 1);
}

static GArray *read_transfers(const Search *search, const GoFunction *function)
{
    g_autoptr(GArray) code = read_code(search, function);
    return go_code_transfers(code, function->start);
}

static bool leads_to(const Search *search, const GoTransfer *transfer, const char *name)
{
    GoFunction callee;
    return transfer->kind == GO_CALL && go_table_find(search->table, transfer->target, &callee) &&
           g_str_equal(callee.name, name);
}

/* Returns whether it has the call. */
static bool add_scheduler_hooks(Search *search, const GoFunction *function, size_t row)
{
    /* The goroutine is the second argument of runqput. */
    const HookTag tag = {.kind = (uint8_t)SCHEDULER_CALLS[row].kind,
                         .word = search->passes_in_registers ? go_code_argument_word(1) : 1,
                         .is_on_stack = !search->passes_in_registers};
    const guint before = search->hooks->len;
    g_autoptr(GArray) transfers = read_transfers(search, function);
    FOR_EACH(const GoTransfer, call, transfers)
        if (leads_to(search, call, SCHEDULER_CALLS[row].callee))
            add_hook(search, (Hook){tag, call->address, .next = call->next});
    return search->hooks->len > before;
}

/* A function's first result is where its first argument was. */
static HookTag return_tag(void)
{
    return (HookTag){.kind = HOOK_RETURN, .word = go_code_argument_word(0)};
}

static void add_dispatch_hooks(Search *search, const GoFunction *function, size_t row)
{
    g_autoptr(GArray) transfers = read_transfers(search, function);
    FOR_EACH(const GoTransfer, call, transfers) {
        if (call->kind != DISPATCHERS[row].how)
            continue;
        add_hook(search, (Hook){{.kind = HOOK_DISPATCH, .word = call->callee_word},
                                call->address,
                                .next = call->next,
                                .function = function->start,
                                .callees = DISPATCHERS[row].callees});
        add_hook(search, (Hook){return_tag(), call->next, .function = function->start});
    }
}

/* The instruction that begins to make the frame. The check for room that comes before it runs again
 * whenever the stack has had to grow. A function without a frame has no such check. */
static uint64_t find_body(const Search *search, const GoFunction *function)
{
    g_autoptr(GArray) code = read_code(search, function);
    uint32_t size = 0;
    for (uint64_t at = function->start;
         go_table_frame_size(search->table, function, at, &size) && at < function->end; at++)
        if (size > 0)
            return go_code_previous(code, function->start, at);
    return function->start;
}

/* Return addresses stay as they are: Go reads them whenever it moves or scans a stack. */
static void add_function_hooks(Search *search, const GoFunction *function)
{
    add_hook(
        search,
        (Hook){{.kind = HOOK_ENTER}, find_body(search, function), .function = function->start});
    g_autoptr(GArray) transfers = read_transfers(search, function);
    FOR_EACH(const GoTransfer, exit, transfers)
        if (exit->kind == GO_RETURN)
            add_hook(search, (Hook){return_tag(), exit->address, .function = function->start});
}

/* Returns a bit for each of SCHEDULER_CALLS that was found. */
static unsigned add_default_hooks(Search *search)
{
    unsigned found = 0;
    for (size_t i = 0; i < go_table_count(search->table); i++) {
        GoFunction function;
        if (!go_table_get(search->table, i, &function))
            continue;
        for (size_t row = 0; row < G_N_ELEMENTS(SCHEDULER_CALLS); row++)
            if (g_str_equal(function.name, SCHEDULER_CALLS[row].caller))
                found |= (unsigned)add_scheduler_hooks(search, &function, row) << row;
        /* A vendored package has a longer path. */
        for (size_t row = 0; row < G_N_ELEMENTS(DISPATCHERS); row++)
            if (g_str_has_suffix(function.name, DISPATCHERS[row].caller))
                add_dispatch_hooks(search, &function, row);
    }
    return found;
}

GArray *hooks_find(const Module *module, const GArray *watched, GError **error)
{
    const GoTable *table = module_go_table(module);
    g_autoptr(GArray) hooks = ARRAY_OF(Hook);
    Search search = {table, image_open(module_fd(module)), hooks,
                     go_table_find_name(table, "runtime.spillArgs", &(GoFunction){0})};
    const unsigned found = add_default_hooks(&search);
    FOR_EACH(const uint64_t, start, watched) {
        GoFunction function;
        if (go_table_find(table, *start, &function))
            add_function_hooks(&search, &function);
    }
    image_close(search.image);
    for (size_t row = 0; row < G_N_ELEMENTS(SCHEDULER_CALLS); row++)
        if (!(found >> row & 1)) {
            fail(error, "its runtime has no call of %s in %s", SCHEDULER_CALLS[row].callee,
                 SCHEDULER_CALLS[row].caller);
            return NULL;
        }
    return g_steal_pointer(&hooks);
}

bool hooks_is_handler(const Hook *hook, const char *callee)
{
    for (size_t row = 0; row < G_N_ELEMENTS(DISPATCHERS); row++)
        if (g_str_has_suffix(callee, DISPATCHERS[row].caller))
            return false;
    return g_pattern_match_simple(hook->callees, callee);
}
