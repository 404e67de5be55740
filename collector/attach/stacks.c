#include "collector/attach/stacks.h"

#include "collector/breakpoints/stack_copy.h"
#include "collector/capture/address_space.h"

struct Stacks {
    const Remote *remote;
    Recording *recording; /* with no file: it is here to keep the modules */
    AddressSpace *space;
    uint32_t generation;
    StackCopy copy;
    ThreadStack stack;
};

Stacks *stacks_new(const Remote *remote)
{
    Stacks *stacks = g_new0(Stacks, 1);
    stacks->remote = remote;
    stacks->recording = recording_new(&(RecordOptions){0}, NULL);
    stacks->space = address_space_new(stacks->recording, 0, remote->tid, NULL, 0);
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    address_space_free(stacks->space);
    recording_free(stacks->recording);
    g_free(stacks);
}

void stacks_expire(Stacks *stacks)
{
    stacks->generation++;
}

static CodeKind kind_of(const Location *at, const Rule *rule)
{
    static const CodeKind kinds[] = {[MODULE_OTHER] = CODE_PROGRAM,
                                     [MODULE_LIBC] = CODE_LIBC,
                                     [MODULE_LOADER] = CODE_LOADER,
                                     [MODULE_SHIM] = CODE_SHIM};
    if (!at->module)
        return at->path ? CODE_UNREADABLE : CODE_GENERATED;
    if (rule->kind == RULE_SIGNAL)
        return CODE_SIGNAL;
    return g_str_equal(at->path, "[vdso]") ? CODE_LIBC : kinds[module_kind(at->module->module)];
}

const ThreadStack *stacks_take(Stacks *stacks, const SeizedThread *thread)
{
    ThreadStack *stack = &stacks->stack;
    Walk *walk = stack_copy_begin(&stacks->copy, stacks->remote->memory, &thread->registers);
    StepResult result = STEP_DONE;
    for (stack->count = 0; result == STEP_DONE && stack->count < MAX_FRAMES;) {
        const Location at = address_space_locate(stacks->space, thread->tid,
                                                 walk->pc - !walk->interrupted, stacks->generation);
        CodePlace place = {.rule.kind = RULE_CUT};
        if (at.module)
            place = module_place(at.module->module, walk->pc - at.bias, walk->interrupted);
        stack->frames[stack->count++] =
            (StackFrame){walk->pc, place.function_start + at.bias, at.bias, walk->interrupted,
                         kind_of(&at, &place.rule)};
        result = walk_step(walk, &place.rule);
    }
    stack->cut = result != STEP_OUTERMOST;
    return stack;
}
