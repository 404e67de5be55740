#include "collector/sampling/unwind.h"

#include "preload/step.h"

#include <string.h>

/* A walk begins at a ucontext_t. Ours is said to lie here, where nothing is ever mapped. */
enum { OWN_CONTEXT = 8 };

/* How far before an instruction of an epilogue the pop of a register is looked for. */
enum { LONGEST_EPILOGUE = 256 };

typedef struct {
    Walk walk; /* first, so that its `read` can find the rest */
    ucontext_t context;
    const SampleRecord *sample;
} SampleWalk;

static bool read_from(const void *bytes, uint64_t size, uint64_t offset, uint64_t *value)
{
    if (size < sizeof *value || offset > size - sizeof *value)
        return false;
    memcpy(value, (const char *)bytes + offset, sizeof *value);
    return true;
}

static bool read_word(Walk *walk, uint64_t address, G_GNUC_UNUSED ReadKind kind, uint64_t *value)
{
    const SampleWalk *own = (const SampleWalk *)walk;
    const uint64_t sp = own->sample->registers[SAMPLED_SP];
    return read_from(own->sample->stack, own->sample->stack_bytes, address - sp, value) ||
           read_from(&own->context, sizeof own->context, address - OWN_CONTEXT, value);
}

static void begin(SampleWalk *own, const SampleRecord *sample)
{
    *own = (SampleWalk){.walk.read = read_word, .sample = sample};
    frame_copy_sampled(&own->context.uc_mcontext, sample->registers);
    walk_enter_context(&own->walk, OWN_CONTEXT);
}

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

static UnwindEntry entry_at(Code *code, Location at, const Walk *walk, bool is_innermost)
{
    if (!at.path)
        return (UnwindEntry){SITE_GENERATED, {.kind = RULE_CUT}};
    const uint64_t pc = walk->pc - at.bias;
    UnwindEntry entry = code_unwind_entry(code, at.module, pc, walk->interrupted);
    for (int i = 0; is_innermost && at.module && i < SAVED_REGISTERS; i++) {
        SavedRegister *saved = frame_saved_register(&entry.rule, i);
        *saved = after_pop(at.module->module, pc, &entry.rule, *saved);
    }
    return entry;
}

StackId unwind_sample(Code *code, const AddressSpace *space, const SampleRecord *sample)
{
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
        return STACK_CUT;
    SampleWalk own;
    begin(&own, sample);
    Walk *walk = &own.walk;
    uint32_t sites[MAX_FRAMES], count = 0;
    StepResult result = STEP_DONE;
    while (result == STEP_DONE && count < MAX_FRAMES) {
        const Location at = address_space_recall(space, walk->pc - !walk->interrupted);
        if (count == 0 && at.module && module_kind(at.module->module) == MODULE_SHIM)
            return NO_ID;
        const UnwindEntry entry = entry_at(code, at, walk, count == 0);
        sites[count++] = entry.number;
        result = walk_step(walk, &entry.rule);
    }
    return code_stack(code, sites, count, result != STEP_OUTERMOST);
}
