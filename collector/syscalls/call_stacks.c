#include "collector/syscalls/call_stacks.h"

#include "collector/capture/libc_symbols.h"

/* libc takes at most this many frames from one of its functions to the kernel. */
enum { MAX_LIBC_FRAMES = 8 };

typedef struct CallSite {
    UnwindEntry entry;
    const BoundaryRow *row; /* if the function is one that the shim would wrap */
    bool is_in_go;
    bool is_in_libc; /* as a library of its own */
    uint64_t key;
} CallSite;

typedef struct {
    ObservedProcess *process;
    SavedPointers *pointers;
    const CallSite *inner[MAX_LIBC_FRAMES];
    uint32_t sites[MAX_FRAMES], count;
    const CallSite *last;
    FirstFrame first;
} CallWalk;

static const BoundaryRow *row_at(ObservedProcess *process, KnownModule *known, uint64_t address)
{
    LibcSymbols *libc = g_hash_table_lookup(process->wrappers, known);
    if (!libc) {
        libc = libc_symbols_find(known->module);
        g_hash_table_insert(process->wrappers, known, libc);
        known->start_code = known->start_code ?: g_array_ref(libc->start_code);
    }
    HASH_TABLE_FOR_EACH(libc->row_ends, start, end)
        if (address >= (uint64_t)start && address < (uint64_t)end)
            return g_hash_table_lookup(libc->rows, start);
    return NULL;
}

static const CallSite *find_site(ObservedProcess *process, uint64_t pc, bool interrupted)
{
    void *key = (void *)(pc << 1 | interrupted);
    CallSite *site = g_hash_table_lookup(process->sites, key);
    if (site)
        return site;
    const AddressSpace *space = process->tracee->space;
    const FrameCode own = address_space_frame_code(
        space, address_space_recall(space, pc - !interrupted), pc, interrupted);
    site = g_new(CallSite, 1);
    *site = (CallSite){.entry = {SITE_GENERATED, {.kind = RULE_CUT}}, .key = (uint64_t)key};
    if (own.at.module) {
        site->row = row_at(process, own.at.module, own.pc - !own.interrupted);
        const GoTable *go = module_go_table(own.at.module->module);
        site->is_in_go = go && go_table_find(go, own.pc, &(GoFunction){0});
        site->is_in_libc = module_kind(own.at.module->module) == MODULE_LIBC;
    }
    if (own.at.path || !process->knows_mappings)
        site->entry =
            code_unwind_entry(process->all->tasks->code, own.at.module, own.pc, own.interrupted);
    site->entry.rule = frame_rule_after_push(site->entry.rule, own.pushed);
    g_hash_table_insert(process->sites, key, site);
    return site;
}

/* The table alone would take a quarter of the collector's time. */
static const CallSite *site_at(ObservedProcess *process, uint64_t pc, bool interrupted)
{
    const CallSite **recent = &process->recent_sites[pc % G_N_ELEMENTS(process->recent_sites)];
    if (!*recent || (*recent)->key != (pc << 1 | interrupted))
        *recent = find_site(process, pc, interrupted);
    return *recent;
}

/* The instruction that has entered the kernel. glibc ends clone's unwind entry just before it. */
static const CallSite *kernel_site(ObservedProcess *process, uint64_t next_pc)
{
    const CallSite *site = site_at(process, next_pc - KERNEL_CALL_BYTES, true);
    return site->entry.rule.kind == RULE_CUT && site->is_in_libc
               ? site_at(process, next_pc - KERNEL_CALL_BYTES - 1, true)
               : site;
}

static Rule add_frame(const Walk *frame, void *context)
{
    CallWalk *walk = context;
    const CallSite *site =
        walk->count ? site_at(walk->process, frame->pc, frame->interrupted)
        : walk->first == FIRST_IN_KERNEL
            ? kernel_site(walk->process, frame->pc)
            : site_at(walk->process, frame->pc, walk->first == FIRST_AT_INSTRUCTION);
    if (walk->count < MAX_LIBC_FRAMES)
        walk->inner[walk->count] = site;
    walk->sites[walk->count++] = site->entry.number;
    walk->last = site;
    if (walk->pointers)
        saved_pointers_add_frame(walk->pointers, frame, &site->entry.rule);
    return site->entry.rule;
}

/* The function that the program called stays if it says more than the system call does, as
 * pthread_cond_wait does of a futex. */
static uint32_t count_libc_frames(const CallWalk *walk, const BoundaryRow *row)
{
    const uint32_t known = MIN(walk->count, MAX_LIBC_FRAMES);
    uint32_t outer = 0;
    for (uint32_t i = 0; i < known && walk->inner[i]->entry.rule.kind != RULE_SIGNAL; i++) {
        if (walk->inner[i]->row || (walk->inner[i]->is_in_libc && outer == i))
            outer = i + 1;
        else if (outer)
            break;
    }
    const BoundaryRow *called = outer ? walk->inner[outer - 1]->row : NULL;
    return outer - (outer && !(called && (called->role == row->role || called->id == ID_syscall)));
}

static void walk_stack(CallWalk *walk, const KernelRegisters *registers, StackMemory memory)
{
    const mcontext_t context = kernel_registers_context(registers);
    walk->count = 0;
    if (walk->pointers)
        saved_pointers_begin(walk->pointers, &context);
    uint64_t end_sp = 0;
    stack_walk(context, memory, MAX_FRAMES, add_frame, walk, &end_sp);
    if (walk->pointers)
        saved_pointers_drop_stack(walk->pointers, registers->sp, end_sp);
}

static StackId stack_without(const CallWalk *walk, uint32_t skipped)
{
    skipped = MIN(skipped, walk->count);
    /* A return address of 0 is no end here, since it may be from a page that could not be read. */
    return code_stack(walk->process->all->tasks->code, walk->sites + skipped, walk->count - skipped,
                      walk->last->entry.rule.kind != RULE_OUTERMOST);
}

StackId call_stack(ObservedProcess *process, const BoundaryRow *row,
                   const KernelRegisters *registers, StackMemory memory, SavedPointers *pointers,
                   StackId go_callers)
{
    CallWalk walk;
    walk.process = process;
    walk.pointers = pointers;
    walk.first = FIRST_IN_KERNEL;
    walk_stack(&walk, registers, memory);
    const uint32_t skipped = row ? count_libc_frames(&walk, row) : 0;
    if (go_callers == STACK_CUT || !walk.last->is_in_go)
        return stack_without(&walk, skipped);
    Code *code = process->all->tasks->code;
    StackId stack = go_callers;
    for (uint32_t i = walk.count; i-- > skipped;) {
        const SiteId site = code_site(code, walk.sites[i]);
        if (site != NO_ID)
            stack = trace_writer_stack(code_recording(code)->writer, stack, site);
    }
    return stack;
}

GoStack call_stack_of_goroutine(ObservedProcess *process, FirstFrame first, uint64_t pc,
                                uint64_t sp, StackMemory memory, uint32_t skipped)
{
    CallWalk walk;
    walk.process = process;
    walk.pointers = NULL;
    walk.first = first;
    walk_stack(&walk, &(KernelRegisters){.pc = pc, .sp = sp}, memory);
    GoStack stack = {.id = stack_without(&walk, skipped)};
    for (uint32_t i = 1; i <= NEAREST_CALLERS && i < walk.count; i++)
        stack.callers[i - 1] = walk.inner[i]->key >> 1;
    return stack;
}

bool call_stack_is_in_go(ObservedProcess *process, uint64_t pc)
{
    return kernel_site(process, pc)->is_in_go;
}
