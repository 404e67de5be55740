#include "collector/attach/walker.h"

#include "collector/breakpoints/stack_copy.h"
#include "collector/capture/capture.h"

struct Walker {
    const Remote *remote;
    Capture *capture; /* with no file: it is here to keep the modules */
    AddressSpace *space;
    uint32_t generation;
    StackCopy copy;
    ThreadStack stack;
};

Walker *walker_new(const Remote *remote)
{
    Walker *walker = g_new0(Walker, 1);
    walker->remote = remote;
    walker->capture = capture_new(&(RecordOptions){0}, NULL);
    walker->space = address_space_new(walker->capture->code, 0, remote->tid, NULL, 0);
    return walker;
}

void walker_free(Walker *walker)
{
    address_space_free(walker->space);
    capture_free(walker->capture);
    g_free(walker);
}

void walker_expire(Walker *walker)
{
    walker->generation++;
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

const ThreadStack *walker_take(Walker *walker, const SeizedThread *thread)
{
    ThreadStack *stack = &walker->stack;
    Walk *walk = stack_copy_begin(&walker->copy, walker->remote->memory, &thread->registers);
    StepResult result = STEP_DONE;
    for (stack->count = 0; result == STEP_DONE && stack->count < MAX_FRAMES;) {
        const Location at = address_space_locate(walker->space, thread->tid,
                                                 walk->pc - !walk->interrupted, walker->generation);
        CodePlace place = {.rule.kind = RULE_CUT};
        if (at.module)
            place = module_place(at.module->module, walk->pc - at.bias, walk->interrupted);
        stack->frames[stack->count++] =
            (RemoteFrame){walk->pc, place.function_start + at.bias, at.bias, walk->interrupted,
                          kind_of(&at, &place.rule)};
        result = walk_step(walk, &place.rule);
    }
    stack->cut = result != STEP_OUTERMOST;
    return stack;
}
