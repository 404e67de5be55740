#include "collector/syscalls/go_hits.h"

#include "collector/syscalls/call_stacks.h"
#include "common/arrays.h"
#include "common/function_name.h"
#include "common/go_name.h"
#include "common/id_table.h"

/* A goroutine that has left its stack for the thread's seems to be in runtime.systemstack_switch.
 */
enum { SWITCH_FRAMES = 1 };

/* What a wait or a wake-up is, by one of its nearest callers. Any other is GO_WAIT or GO_WAKE. */
static const struct {
    HookKind hook;
    const char *caller;
    GoOperation operation;
} OPERATIONS[] = {
    {HOOK_PARK, "runtime.netpollblock", GO_POLL},
    {HOOK_PARK, "time.Sleep", GO_SLEEP},
    {HOOK_READY, "runtime.send", GO_SEND},
    {HOOK_READY, "runtime.recv", GO_TAKE},
};

/* The goroutine's stack as it would be at `pc`, without its `skipped` innermost frames. */
static GoStack walk(ObservedProcess *process, const HookRecord *hit, uint64_t pc, uint32_t skipped)
{
    process->all->stackless += hit->stack_bytes == 0;
    return call_stack_of_goroutine(
        process, hit->tag.kind == HOOK_DISPATCH ? FIRST_IN_CALL : FIRST_AT_INSTRUCTION, pc, hit->sp,
        (StackMemory){-1, hit->stack, hit->stack_bytes}, skipped);
}

/* GO_OPERATIONS if the call at this address tells nothing. */
static GoOperation find_operation(const GoTable *table, HookKind hook, uint64_t call)
{
    GoFunction function;
    if (!go_table_find(table, call, &function))
        return GO_OPERATIONS;
    g_autoptr(GArray) positions = go_table_positions(table, &function, call);
    FOR_EACH(const GoPosition, position, positions)
        for (size_t i = 0; i < G_N_ELEMENTS(OPERATIONS); i++)
            if (OPERATIONS[i].hook == hook && g_str_equal(position->name, OPERATIONS[i].caller))
                return OPERATIONS[i].operation;
    return GO_OPERATIONS;
}

/* `callers` are return addresses, or 0. */
static GoOperation operation_of(const GoWatch *watch, HookKind hook, const uint64_t *callers)
{
    for (int i = 0; i < NEAREST_CALLERS; i++) {
        const uint64_t call = callers[i] - watch->bias - 1;
        uint32_t operation = id_table_get(watch->operations, hook, call);
        if (operation == NO_ID) {
            operation = find_operation(module_go_table(watch->module), hook, call);
            id_table_set(watch->operations, hook, call, operation);
        }
        if (operation != GO_OPERATIONS)
            return operation;
    }
    return hook == HOOK_PARK ? GO_WAIT : GO_WAKE;
}

static void wait_or_wake(ObservedProcess *process, Goroutine *goroutine, const HookRecord *hit,
                         uint64_t time_ns)
{
    /* The frame that is left out is runtime.gopark, or that of the switch. */
    const GoStack stack = walk(process, hit, hit->pc, 1);
    const GoOperation operation = operation_of(process->go, hit->tag.kind, stack.callers);
    if (hit->tag.kind == HOOK_PARK)
        goroutine_park(goroutine, operation, stack.id, time_ns);
    else
        goroutine_wake(goroutine, operation, hit->value, stack.id, time_ns);
}

static bool has_own_hooks(const GoWatch *watch, uint64_t start)
{
    FOR_EACH(const Hook, hook, watch->hooks)
        if (hook->tag.kind == HOOK_ENTER && hook->function == start)
            return true;
    return false;
}

static BoundaryId add_boundary(const ObservedProcess *process, const Hook *hook, uint64_t start)
{
    const GoWatch *watch = process->go;
    GoFunction function;
    if (!go_table_find(module_go_table(watch->module), start, &function) ||
        (hook->tag.kind == HOOK_DISPATCH &&
         (!hooks_is_handler(hook, function.name) || has_own_hooks(watch, start))))
        return NO_ID;
    g_autofree char *plain = go_name(function.name);
    g_autofree char *name = function_name_scoped(plain);
    ProbeTable *probes = code_probes(process->all->tasks->code);
    const uint32_t word =
        probe_table_add(probes, &(ProbedFunction){watch->module, start, name, NAMED_BY_SYMBOL,
                                                  .kind = PROBE_plain});
    const TracedProbe *probe = probe_table_get(probes, word >> PROBE_NUMBER_SHIFT);
    return probe && probe->site == NO_ID ? probe->boundary : NO_ID;
}

/* NO_ID if this hook does not record that function. */
static BoundaryId boundary_of(const ObservedProcess *process, const Hook *hook, uint64_t start)
{
    BoundaryId boundary = id_table_get(process->go->boundaries, hook->tag.index, start);
    if (boundary == NO_ID) {
        boundary = add_boundary(process, hook, start) + 1;
        id_table_set(process->go->boundaries, hook->tag.index, start, boundary);
    }
    return boundary - 1;
}

static void enter(ObservedProcess *process, Goroutine *goroutine, const HookRecord *hit,
                  uint64_t time_ns)
{
    const GoWatch *watch = process->go;
    const Hook *hook = &g_array_index(watch->hooks, Hook, hit->tag.index);
    const bool is_dispatch = hook->tag.kind == HOOK_DISPATCH;
    const BoundaryId boundary =
        boundary_of(process, hook, is_dispatch ? hit->value - watch->bias : hook->function);
    if (boundary == NO_ID)
        return;
    /* A dispatcher is taken to be in its call already, as the stacks beneath will have it. */
    const StackId callers = is_dispatch ? walk(process, hit, hook->next + watch->bias, 0).id
                                        : walk(process, hit, hit->pc, 1).id;
    goroutine_enter(goroutine, boundary, callers, hit->depth, time_ns);
}

static void apply_to_goroutine(ObservedThread *thread, Goroutine *goroutine, const HookRecord *hit,
                               uint64_t time_ns)
{
    ObservedProcess *process = thread->process;
    goroutine_note_depth(goroutine, hit->depth, time_ns);
    switch ((HookKind)hit->tag.kind) {
    case HOOK_PARK:
    case HOOK_READY:
        wait_or_wake(process, goroutine, hit, time_ns);
        break;
    case HOOK_EXIT:
        goroutine_exit(goroutine, time_ns);
        break;
    case HOOK_ENTER:
    case HOOK_DISPATCH:
        enter(process, goroutine, hit, time_ns);
        break;
    case HOOK_RETURN:
        goroutine_return(goroutine, hit->value, hit->depth, time_ns);
        break;
    case HOOK_CREATE:
        goroutines_create(process->go->goroutines, goroutine,
                          walk(process, hit, hit->pc, SWITCH_FRAMES + 1).id, hit->value,
                          ++process->all->last_birth, time_ns);
        break;
    case HOOK_SYSTEM_STACK:
        thread->go_callers = walk(process, hit, hit->pc, SWITCH_FRAMES).id;
        break;
    case HOOK_RUN:
        break;
    }
}

void go_hit_apply(ObservedThread *thread, const HookRecord *hit, uint64_t time_ns)
{
    const GoWatch *watch = thread->process->go;
    if (!watch || (hit->tag.kind != HOOK_SYSTEM_STACK && hit->tag.index >= watch->hooks->len))
        return;
    Goroutine *goroutine = goroutines_run(watch->goroutines, thread->tid, hit->goroutine, time_ns);
    if (goroutine)
        apply_to_goroutine(thread, goroutine, hit, time_ns);
    else if (hit->tag.kind == HOOK_CREATE)
        goroutines_create(watch->goroutines, NULL, STACK_CUT, hit->value, 0, time_ns);
}
