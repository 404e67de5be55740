#include "collector/sampling/unwind.h"

#include "collector/capture/python_stack.h"
#include "collector/capture/stack_walk.h"
#include "collector/os/procfs.h"
#include "frame_use.h"

/* How far before an instruction of an epilogue the pop of a register is looked for. */
enum { LONGEST_EPILOGUE = 256 };

typedef struct {
    Code *code;
    AddressSpace *space;
    pid_t pid;
    uint32_t *sites, count;
    uint64_t *stack_pointers;
} SampleWalk;

/* Unwind data goes on naming a register's slot after its pop, and the copy lacks what is below the
 * stack pointer. The register then has the value again, unless a leaf saved it in the red zone:
 * what tells the two apart is whether the slot was within the stack just before. */
static SavedRegister after_pop(Module *module, uint64_t pc, const Rule *rule, SavedRegister saved)
{
    if (!frame_is_below_stack(rule, saved))
        return saved;
    for (uint64_t back = 1; back <= LONGEST_EPILOGUE; back++) {
        const CodePlace place = module_place(module, pc - back, true);
        if (place.rule.kind == RULE_OFFSET && !frame_is_below_stack(&place.rule, saved))
            return (SavedRegister){.kind = SAVED_NOT};
        if (place.function_start == pc - back)
            break;
    }
    return saved;
}

static bool may_be_return_address(const SampleWalk *walk, uint64_t word, uint64_t nearby_code)
{
    enum { CODE_REACH = 256 << 20 };
    return word - nearby_code + CODE_REACH < 2UL * CODE_REACH ||
           address_space_recall(walk->space, word).path;
}

/* Before a function has set its frame pointer, and after it has restored its caller's, the chain
 * would skip that caller. Its return address is then one of the two words on top of the stack. */
static bool has_own_frame(const SampleWalk *walk, const Walk *frame)
{
    Walk *reader = (Walk *)frame;
    const Rule rule = rule_of_frame_pointer();
    uint64_t top = 0, next = 0, chain = 0, caller = 0;
    if (!walk_register(reader, rule.base, &chain) ||
        !frame->read(reader, chain + sizeof chain, READ_CODE, &caller) ||
        !frame->read(reader, frame->sp, READ_CODE, &top) ||
        !frame->read(reader, frame->sp + sizeof top, READ_CODE, &next))
        return false;
    return chain == frame->sp || !(may_be_return_address(walk, top, frame->pc) ||
                                   may_be_return_address(walk, top, caller) ||
                                   may_be_return_address(walk, next, frame->pc) ||
                                   may_be_return_address(walk, next, caller));
}

/* Unused slots keep old return addresses, so the stack alone cannot tell for many functions. This
 * does not hold for V8's builtins, some of which work in their caller's frame. */
static bool is_in_body(const SampleWalk *walk, uint64_t pc)
{
    uint8_t code[2 * PAGE_BYTES];
    const size_t size = procfs_read_memory(walk->pid, pc - pc % PAGE_BYTES, code, sizeof code);
    return machine_uses_frame(code, size, pc % PAGE_BYTES);
}

/* A sample that is inside the shim gets no frames. */
static Rule add_frame(const Walk *frame, void *context)
{
    SampleWalk *walk = context;
    const FrameCode own = address_space_frame_code(
        walk->space, address_space_recall(walk->space, frame->pc - !frame->interrupted), frame->pc,
        frame->interrupted);
    const Location at = own.at;
    const bool is_innermost = walk->count == 0 && at.module;
    UnwindEntry entry = {SITE_GENERATED, {.kind = RULE_CUT}};
    if (is_innermost && module_kind(at.module->module) == MODULE_SHIM)
        return entry.rule;
    if (at.path)
        entry = code_unwind_entry(walk->code, at.module, own.pc, own.interrupted);
    JitImage *jit = at.path ? NULL : address_space_jit(walk->space, walk->pid);
    if (jit)
        entry = code_generated_entry(walk->code, jit, frame->pc, frame->interrupted);
    const bool keeps_chain =
        jit ? jit->process != NULL : at.module && at.module->runtime == RUNTIME_V8;
    if (keeps_chain && entry.rule.kind == RULE_CUT &&
        (has_own_frame(walk, frame) || (jit && is_in_body(walk, frame->pc))))
        entry.rule = rule_of_frame_pointer();
    for (int i = 0; is_innermost && i < SAVED_REGISTERS; i++) {
        SavedRegister *saved = frame_saved_register(&entry.rule, i);
        *saved = after_pop(at.module->module, own.pc, &entry.rule, *saved);
    }
    walk->stack_pointers[walk->count] = frame->sp;
    walk->sites[walk->count++] = entry.number;
    return frame_rule_after_push(entry.rule, own.pushed);
}

StackId unwind_sample(Code *code, AddressSpace *space, const SampleRecord *sample,
                      CPythonGroups python)
{
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
        return STACK_CUT;
    mcontext_t registers = {0};
    frame_copy_sampled(&registers, sample->registers);
    uint32_t sites[MAX_FRAMES];
    uint64_t stack_pointers[MAX_FRAMES];
    SampleWalk walk = {code, space, (pid_t)sample->id.pid, sites, 0, stack_pointers};
    const StackMemory copy = {-1, sample->stack, sample->stack_bytes};
    const bool cut = stack_walk(registers, copy, MAX_FRAMES, add_frame, &walk, NULL);
    NativeStack stack = {.numbers = sites, stack_pointers, walk.count, cut};
    if (python.next)
        python_stack_merge(&stack, python);
    return stack.count ? code_sampled_stack(code, sites, stack.count, stack.cut) : NO_ID;
}
