#include "collector/syscalls/go_hits.h"

#include "collector/syscalls/call_stacks.h"
#include "common/arrays.h"
#include "common/function_name.h"
#include "common/go_name.h"
#include "common/id_table.h"

/* A goroutine that has left its stack for the thread's seems to be in runtime.systemstack_switch.
 */
enum { SWITCH_FRAMES = 1 };

/* Any other wait is ended by another goroutine, unless its time runs out. */
static const struct {
    const char *caller; /* of runtime.gopark */
    Role role;
} WAITS[] = {{"runtime.netpollblock", ROLE_POLL}, {"time.Sleep", ROLE_SLEEP}};

/* The goroutine's stack as it would be at `pc`, without its `skipped` innermost frames. */
static StackId stack_at(ObservedProcess *process, const HookRecord *hit, uint64_t pc,
                        uint32_t skipped)
{
    process->all->stackless += hit->stack_bytes == 0;
    return call_stack_of_goroutine(process, pc, hit->sp,
                                   (StackMemory){-1, hit->stack, hit->stack_bytes}, skipped);
}

/* 0 if the copy of the stack lacks it. */
static uint64_t return_address(const GoWatch *watch, const HookRecord *hit)
{
    const GoTable *table = module_go_table(watch->module);
    GoFunction function;
    uint32_t size = 0;
    uint64_t address = 0;
    if (go_table_find(table, hit->pc - watch->bias, &function) &&
        go_table_frame_size(table, &function, hit->pc - watch->bias, &size) &&
        size + sizeof address <= hit->stack_bytes)
        memcpy(&address, hit->stack + size, sizeof address);
    return address;
}

static Role find_wait_role(const GoTable *table, uint64_t address)
{
    GoFunction function;
    if (!go_table_find(table, address, &function))
        return ROLE_FUTEX_WAIT;
    g_autoptr(GArray) positions = go_table_positions(table, &function, address);
    FOR_EACH(const GoPosition, position, positions)
        for (size_t i = 0; i < G_N_ELEMENTS(WAITS); i++)
            if (g_str_equal(position->name, WAITS[i].caller))
                return WAITS[i].role;
    return ROLE_FUTEX_WAIT;
}

static Role wait_role(const GoWatch *watch, const HookRecord *hit)
{
    const uint64_t call = return_address(watch, hit) - watch->bias - 1;
    void *role = g_hash_table_lookup(watch->wait_roles, GSIZE_TO_POINTER(call));
    if (!role) {
        role = GUINT_TO_POINTER(find_wait_role(module_go_table(watch->module), call));
        g_hash_table_insert(watch->wait_roles, GSIZE_TO_POINTER(call), role);
    }
    return GPOINTER_TO_UINT(role);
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
    /* The last byte of the call is where the stacks beneath it will have their caller. */
    const StackId callers = is_dispatch ? stack_at(process, hit, hook->next - 1 + watch->bias, 0)
                                        : stack_at(process, hit, hit->pc, 1);
    goroutine_enter(goroutine, boundary, callers, hit->depth, time_ns);
}

static void apply_to_goroutine(ObservedThread *thread, Goroutine *goroutine, const HookRecord *hit,
                               uint64_t time_ns)
{
    ObservedProcess *process = thread->process;
    goroutine_note_depth(goroutine, hit->depth, time_ns);
    switch ((HookKind)hit->tag.kind) {
    case HOOK_PARK:
        goroutine_park(goroutine, wait_role(process->go, hit), stack_at(process, hit, hit->pc, 1),
                       time_ns);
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
                          stack_at(process, hit, hit->pc, SWITCH_FRAMES + 1), hit->value,
                          ++process->all->last_birth, time_ns);
        break;
    case HOOK_READY:
        goroutine_wake(goroutine, hit->value, stack_at(process, hit, hit->pc, SWITCH_FRAMES),
                       time_ns);
        break;
    case HOOK_SYSTEM_STACK:
        thread->go_callers = stack_at(process, hit, hit->pc, SWITCH_FRAMES);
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
