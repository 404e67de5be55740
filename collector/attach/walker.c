#include "collector/attach/walker.h"

#include "collector/capture/capture.h"
#include "collector/capture/stack_walk.h"

struct Walker {
    const Remote *remote;
    Capture *capture; /* with no file: it is here to keep the modules */
    AddressSpace *space;
    uint32_t generation;
    pid_t tid;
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
    if (!at->path)
        return CODE_GENERATED;
    if (mapped_code_is_stubs(at->path))
        return CODE_STUB;
    if (!at->module)
        return CODE_UNREADABLE;
    if (rule->kind == RULE_SIGNAL)
        return CODE_SIGNAL;
    return g_str_equal(at->path, "[vdso]") ? CODE_LIBC : kinds[module_kind(at->module->module)];
}

static Rule add_frame(const Walk *frame, void *context)
{
    Walker *walker = context;
    const Location at = address_space_locate(walker->space, walker->tid,
                                             frame->pc - !frame->interrupted, walker->generation);
    const FrameCode own =
        address_space_frame_code(walker->space, at, frame->pc, frame->interrupted);
    CodePlace place = {.rule.kind = RULE_CUT};
    if (own.at.module)
        place = module_place(own.at.module->module, own.pc, own.interrupted);
    walker->stack.frames[walker->stack.count++] =
        (RemoteFrame){frame->pc,          place.function_start + own.at.bias, own.at.bias,
                      frame->interrupted, kind_of(&own.at, &place.rule),      frame->sp};
    return frame_rule_after_push(place.rule, own.pushed);
}

const ThreadStack *walker_take_from(Walker *walker, pid_t tid, mcontext_t registers)
{
    const StackMemory memory = {.fd = walker->remote->memory};
    walker->tid = tid;
    walker->stack.count = 0;
    walker->stack.cut = stack_walk(registers, memory, MAX_FRAMES, add_frame, walker, NULL);
    return &walker->stack;
}

const ThreadStack *walker_take(Walker *walker, const SeizedThread *thread)
{
    return walker_take_from(walker, thread->tid, machine_context(&thread->registers));
}

const char *walker_path_of(Walker *walker, const RemoteFrame *frame)
{
    const uint64_t address = frame->pc - !frame->interrupted;
    return address_space_locate(walker->space, walker->tid, address, walker->generation).path;
}
