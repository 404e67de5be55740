#include "collector/attach/stacks.h"

#include "collector/capture/address_space.h"
#include "preload/step.h"

/* A walk begins at a ucontext_t. Ours is said to lie here, where nothing is ever mapped. */
enum { OWN_CONTEXT = 8 };

struct Stacks {
    Walk walk; /* first, so that read_word can find the rest */
    const Remote *remote;
    Recording *recording; /* with no file: it is here to keep the modules */
    AddressSpace *space;
    uint32_t generation;
    ucontext_t context;
    ThreadStack stack;
};

mcontext_t registers_as_context(const Registers *r)
{
    const uint64_t values[NGREG] = {
        [REG_R8] = r->r8,
        [REG_R9] = r->r9,
        [REG_R10] = r->r10,
        [REG_R11] = r->r11,
        [REG_R12] = r->r12,
        [REG_R13] = r->r13,
        [REG_R14] = r->r14,
        [REG_R15] = r->r15,
        [REG_RDI] = r->rdi,
        [REG_RSI] = r->rsi,
        [REG_RBP] = r->rbp,
        [REG_RBX] = r->rbx,
        [REG_RDX] = r->rdx,
        [REG_RAX] = r->rax,
        [REG_RCX] = r->rcx,
        [REG_RSP] = r->rsp,
        [REG_RIP] = r->rip,
        [REG_EFL] = r->eflags,
        [REG_CSGSFS] = r->cs | r->ss << 48,
    };
    mcontext_t context = {0};
    memcpy(context.gregs, values, sizeof values);
    return context;
}

static bool read_word(Walk *walk, uint64_t address, G_GNUC_UNUSED ReadKind kind, uint64_t *value)
{
    const Stacks *stacks = (Stacks *)walk;
    if (address - OWN_CONTEXT > sizeof stacks->context - sizeof *value)
        return remote_read(stacks->remote, address, value, sizeof *value);
    memcpy(value, (const char *)&stacks->context + (address - OWN_CONTEXT), sizeof *value);
    return true;
}

Stacks *stacks_new(const Remote *remote)
{
    Stacks *stacks = g_new0(Stacks, 1);
    stacks->remote = remote;
    stacks->recording = recording_new(&(RecordOptions){0}, NULL);
    stacks->space = address_space_new(stacks->recording, 0, remote->tid, 0);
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
    Walk *walk = &stacks->walk;
    ThreadStack *stack = &stacks->stack;
    stacks->context.uc_mcontext = registers_as_context(&thread->registers);
    *walk = (Walk){.read = read_word};
    walk_enter_context(walk, OWN_CONTEXT);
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
