#include "collector/breakpoints/stack.h"

#include "call_frame.h"
#include "collector/capture/python_stack.h"
#include "collector/capture/stack_walk.h"

typedef struct {
    UnwindEntry entry;
    bool in_shim;
} CallerSite;

static CallerSite site_at(WatchedThread *thread, uint64_t pc, bool interrupted)
{
    WatchedProcess *process = thread->process;
    void *key = (void *)(pc << 1 | interrupted);
    const CallerSite *kept = g_hash_table_lookup(process->places, key);
    if (kept)
        return *kept;
    AddressSpace *space = watched_tracee(process)->space;
    const Location at = address_space_locate(space, thread->tid, pc - !interrupted, 0);
    CallerSite site = {.in_shim = at.module && module_kind(at.module->module) == MODULE_SHIM};
    const RuleQuestion question = {pc, interrupted, at.path ? 0 : UNLOADS_OF_GENERATED_CODE};
    site.entry = address_space_unwind(space, thread->tid, &question);
    g_hash_table_insert(process->places, key, g_memdup2(&site, sizeof site));
    return site;
}

/* A call that was left by longjmp or cancellation is no longer among the callers. */
static void look_for_open_call(Callers *callers, const WatchedThread *thread, const Walk *walk)
{
    for (guint i = thread->open->len; !callers->still_open && i > 0; i--) {
        const OpenCall *call = &g_array_index(thread->open, OpenCall, i - 1);
        if (call->return_pc == walk->pc && call->return_sp == walk->sp)
            callers->still_open = i;
    }
    callers->signalled |= !callers->still_open && walk->interrupted;
}

/* A libc without unwind data, such as musl, cuts the walk at `sp` before it reaches the open call.
 * That call is still under way if its return address is in place a little further up. */
static void look_beyond_cut(Callers *callers, const WatchedThread *thread, uint64_t sp)
{
    uint64_t words[2048];
    for (guint i = thread->open->len; !callers->still_open && i > 0; i--) {
        const OpenCall *call = &g_array_index(thread->open, OpenCall, i - 1);
        const size_t count = (call->return_sp - sp) / sizeof *words;
        if (count == 0 || count > G_N_ELEMENTS(words) ||
            !watched_read(thread->process, sp, words, count * sizeof *words) ||
            words[count - 1] != call->return_pc)
            continue;
        callers->still_open = i;
        callers->signalled |= machine_find_signal_frame(words, count, sp);
    }
}

typedef struct {
    Callers *callers;
    WatchedThread *thread;
    const Rule *at_entry; /* for the function itself; NULL once the walk is past that */
} CallersWalk;

static Rule add_caller(const Walk *frame, void *context)
{
    CallersWalk *walk = context;
    Callers *callers = walk->callers;
    if (walk->at_entry)
        return *(const Rule *)g_steal_pointer(&walk->at_entry);
    if (callers->count == 0) {
        callers->return_pc = frame->pc;
        callers->return_sp = frame->sp;
    }
    look_for_open_call(callers, walk->thread, frame);
    const CallerSite site = site_at(walk->thread, frame->pc, frame->interrupted);
    callers->in_shim += site.in_shim && callers->in_shim == callers->count;
    callers->stack_pointers[callers->count] = frame->sp;
    callers->sites[callers->count++] = site.entry.number;
    saved_pointers_add_frame(&callers->pointers, frame, &site.entry.rule);
    return site.entry.rule;
}

void callers_walk(Callers *callers, WatchedThread *thread, const Registers *registers,
                  KnownModule *module, uint64_t address)
{
    callers->return_pc = callers->return_sp = 0;
    callers->count = callers->in_shim = callers->still_open = 0;
    callers->signalled = false;
    callers->handle = machine_thread_pointer(registers);
    const mcontext_t context = machine_context(registers);
    saved_pointers_begin(&callers->pointers, &context);

    /* Unwind data also knows the entries that no call reaches, such as _start. */
    Rule rule = code_unwind_entry(thread->process->tasks->code, module, address, true).rule;
    if (rule.kind == RULE_CUT)
        rule = frame_entry_rule();
    uint64_t end_sp = 0;
    callers->cut = stack_walk(context, (StackMemory){.fd = thread->process->memory}, 1 + MAX_FRAMES,
                              add_caller, &(CallersWalk){callers, thread, &rule}, &end_sp);
    saved_pointers_drop_stack(&callers->pointers, callers->return_sp, end_sp);
    if (callers->cut)
        look_beyond_cut(callers, thread, end_sp);
}

StackId callers_stack(const Callers *callers, const WatchedThread *thread, uint32_t skipped)
{
    Code *code = thread->process->tasks->code;
    uint32_t numbers[MAX_FRAMES];
    NativeStack stack = {thread->tid,
                         callers->handle,
                         numbers,
                         callers->stack_pointers + skipped,
                         callers->count - skipped,
                         callers->cut};
    memcpy(numbers, callers->sites + skipped, stack.count * sizeof *numbers);
    python_stack_complete(code, watched_tracee(thread->process)->space, &stack);
    return code_stack(code, numbers, stack.count, stack.cut);
}
