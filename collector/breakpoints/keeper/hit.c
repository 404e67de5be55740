#include "collector/breakpoints/keeper/hit.h"

#include "collector/breakpoints/keeper/client.h"
#include "collector/breakpoints/keeper/program_trap.h"
#include "collector/os/procfs.h"

/* A limit on following a thread's system calls, as the awaited one may never come. */
enum { MOST_STOPS = 200 };

static void ask_about_modules(Task *task)
{
    traps_renew(task->traps);
    client_ask(task, (Report){REPORT_MODULES, .value = task->traps->generation});
}

/* This takes two steps, so that the loader is watched before its list is read. */
void hit_report_image(Task *task, pid_t exec_tid)
{
    if (client_ask(task,
                   (Report){REPORT_IMAGE, .other = exec_tid, .value = task->traps->generation}))
        task->traps->removed = true;
    else
        client_ask(task, (Report){REPORT_MODULES, .value = task->traps->generation});
}

static void ask_about_call(Task *task, ReportKind kind, uint32_t tag, const Registers *registers)
{
    const uint64_t address =
        client_ask(task, (Report){kind, .value = tag, .registers = *registers});
    if (address == task->awaited)
        return;
    if (machine_set_debug_trap(task->tid, address))
        task->awaited = address;
    else if (machine_get(task->tid, &(Registers){0}))
        client_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_NO_RETURNS});
}

static bool is_repeat(Task *task, uint64_t address, uint64_t sp)
{
    for (RepeatedHit *repeat = task->repeats; repeat < task->repeats + MAX_REPEATS; repeat++)
        if (repeat->address == address && repeat->sp == sp) {
            const bool resumed = !repeat->in_handler;
            *repeat = (RepeatedHit){0};
            return resumed;
        }
    return false;
}

static void expect_repeat(Task *task, const Registers *registers, bool in_handler)
{
    task->repeats[task->next_repeat++ % MAX_REPEATS] =
        (RepeatedHit){machine_pc(registers), machine_sp(registers), in_handler};
    if (in_handler)
        task->stops_to_follow = MOST_STOPS;
}

/* As sigreturn ends, the thread is where the signal struck. */
void hit_follow_handler(Task *task)
{
    Registers registers;
    if (!task->stops_to_follow || !machine_get(task->tid, &registers))
        return;
    bool in_any = false;
    for (RepeatedHit *repeat = task->repeats; repeat < task->repeats + MAX_REPEATS; repeat++) {
        repeat->in_handler &=
            repeat->address != machine_pc(&registers) || repeat->sp != machine_sp(&registers);
        in_any |= repeat->in_handler;
    }
    task->stops_to_follow = in_any ? task->stops_to_follow - 1 : 0;
}

static void note_loop(Task *task, const Trap *trap, const Registers *after)
{
    if (trap->hooks & HOOK_LOOP && traps_find(task->traps, machine_pc(after)))
        expect_repeat(task, after, false);
}

/* A handler must not see the address of the displaced instruction. */
static void correct_fault(pid_t tid, const DisplacedStep *step)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code > 0 &&
        (uint64_t)info.si_addr == step->slot) {
        info.si_addr = (void *)step->address;
        ptrace(PTRACE_SETSIGINFO, tid, 0, &info);
    }
}

/* The trap stays in, so no other thread slips past. No signal is delivered in the slot, so no
 * handler or unwinder meets it: the thread goes back to the trap, and will hit it again. */
static HitOutcome step_displaced(Task *task, const Trap *trap, const Displaced *instruction,
                                 Registers *registers)
{
    Traps *traps = task->traps;
    DisplacedStep step;
    Registers moved = *registers;
    if (!machine_begin_step(&step, instruction, traps->slot, &moved) ||
        !traps_fill_slot(traps, step.code)) {
        /* Another thread's exec has ended this one, or else the program has changed its code. */
        if (!machine_set(task->tid, registers))
            return HIT_OVERTAKEN;
        traps_remove(traps);
        client_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_REWRITTEN});
        return HIT_PASSED;
    }
    machine_set(task->tid, &moved);
    Stop stop;
    bool alive = true, stepped = true;
    /* A string instruction takes a step for each repetition. */
    while (alive && stepped && machine_pc(&moved) == step.slot) {
        ptrace(PTRACE_SINGLESTEP, task->tid, 0, 0);
        stop = stops_await(task->tid);
        alive = stop_event(stop) != PTRACE_EVENT_EXEC && machine_get(task->tid, &moved);
        stepped = stop_signal(stop) == SIGTRAP && stop_cause(stop) == TRAP_TRACE;
    }
    traps_clear_slot(traps);
    if (alive) {
        const bool ran = machine_pc(&moved) != step.slot;
        machine_end_step(&step, traps->memory, &moved);
        machine_set(task->tid, &moved);
        *registers = moved;
        if (ran)
            note_loop(task, trap, registers);
        if (stepped)
            return HIT_PASSED;
        correct_fault(task->tid, &step);
        task->has_step_pending = hit_is_pending(task);
        if (!ran)
            expect_repeat(task, registers,
                          stop_signal(stop) &&
                              procfs_has_signal(task->tid, "SigCgt", stop_signal(stop)));
    }
    stops_put_back(stop);
    return HIT_OVERTAKEN;
}

static HitOutcome pass_trap(Task *task, Trap trap, Registers *registers)
{
    machine_set_pc(registers, trap.address);
    /* If the keeper is killed while it waits, the thread must not go on in mid-instruction. */
    machine_set(task->tid, registers);
    if (trap.hooks & HOOK_FORK && !task->traps->removed && !traps_can_leave_child(task->tid)) {
        traps_remove(task->traps);
        client_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_CONFINED});
    }
    if (task->traps->removed)
        return HIT_PASSED;
    if (trap.hooks & HOOK_LOADER)
        ask_about_modules(task);
    if (trap.hooks & HOOK_SYSCALL)
        task->stops_to_hook = MOST_STOPS;
    if (!is_repeat(task, trap.address, machine_sp(registers)) && trap.tag != NO_TAG)
        ask_about_call(task, REPORT_HIT, trap.tag, registers);
    const Displaced instruction = traps_instruction(task->traps, &trap);
    if (!machine_emulate(&instruction, task->tid, registers))
        return step_displaced(task, &trap, &instruction, registers);
    note_loop(task, &trap, registers);
    machine_set(task->tid, registers);
    return HIT_PASSED;
}

/* The trap that a loop leads to is passed at once, so that no handler can jump away in between. */
static HitOutcome pass_traps(Task *task, Trap trap, Registers *registers)
{
    const HitOutcome outcome = pass_trap(task, trap, registers);
    const Trap *next = outcome == HIT_PASSED && trap.hooks & HOOK_LOOP
                           ? traps_find(task->traps, machine_pc(registers))
                           : NULL;
    return next ? pass_trap(task, *next, registers) : outcome;
}

static HitOutcome pass_on(Task *task, int cause)
{
    Sigtrap *state = &task->sigtrap;
    if (!sigtrap_is_caught(state) || sigtrap_is_fatal(state, task->tid, cause))
        return sigtrap_deliver(state, task->tid, cause) ? HIT_FOREIGN : HIT_IGNORED;
    program_trap_deliver(task, cause);
    return HIT_OVERTAKEN;
}

HitOutcome hit_handle(Task *task, Stop stop)
{
    Registers registers;
    const int cause = stop_cause(stop);
    if (!machine_get(task->tid, &registers))
        return HIT_OVERTAKEN;
    if (cause == TRAP_TRACE && task->has_step_pending) {
        task->has_step_pending = false;
        return HIT_PASSED;
    }
    const Trap *trap =
        cause == SI_KERNEL ? traps_find(task->traps, machine_trap_address(&registers)) : NULL;
    if (!trap && cause != TRAP_HWBKPT)
        return pass_on(task, cause);
    sigtrap_note_trap(&task->sigtrap, task->tid);
    if (trap)
        return pass_traps(task, *trap, &registers);
    if (!task->traps->removed)
        ask_about_call(task, REPORT_RETURN, 0, &registers);
    return HIT_PASSED;
}

bool hit_is_pending(const Task *task)
{
    siginfo_t info;
    for (struct __ptrace_peeksiginfo_args place = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, task->tid, &place, &info) == 1; place.off++)
        if (info.si_signo == SIGTRAP && info.si_code > 0)
            return true;
    return false;
}
