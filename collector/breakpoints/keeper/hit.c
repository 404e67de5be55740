#include "collector/breakpoints/keeper/hit.h"

#include "collector/breakpoints/keeper/line.h"
#include "collector/breakpoints/keeper/own_trap.h"
#include "collector/os/procfs.h"

/* For which a thread's system calls are followed, as what is looked for may never come. */
enum { MOST_STOPS = 200 };

static void ask_about_modules(Task *task)
{
    space_renew(task->space);
    line_ask(task, (Report){REPORT_MODULES, .value = task->space->generation});
}

/* In two steps, so that the loader is watched before its list is read. */
void hit_introduce(Task *task, pid_t exec_tid)
{
    line_ask(task, (Report){REPORT_IMAGE, .other = exec_tid, .value = task->space->generation});
    line_ask(task, (Report){REPORT_MODULES, .value = task->space->generation});
}

static void ask_about_call(Task *task, ReportKind kind, uint32_t tag, const Registers *registers)
{
    const uint64_t address = line_ask(task, (Report){kind, .value = tag, .registers = *registers});
    if (address == task->awaited)
        return;
    if (machine_await(task->tid, address))
        task->awaited = address;
    else if (machine_get(task->tid, &(Registers){0}))
        line_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_NO_RETURNS});
}

static bool was_undone(Task *task, uint64_t address, uint64_t sp)
{
    for (Undone *undone = task->undone; undone < task->undone + MAX_UNDONE; undone++)
        if (undone->address == address && undone->sp == sp) {
            const bool resumed = !undone->in_handler;
            *undone = (Undone){0};
            return resumed;
        }
    return false;
}

static void discount(Task *task, const Registers *registers, bool in_handler)
{
    task->undone[task->next_undone++ % MAX_UNDONE] =
        (Undone){machine_pc(registers), machine_sp(registers), in_handler};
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
    for (Undone *undone = task->undone; undone < task->undone + MAX_UNDONE; undone++) {
        undone->in_handler &=
            undone->address != machine_pc(&registers) || undone->sp != machine_sp(&registers);
        in_any |= undone->in_handler;
    }
    task->stops_to_follow = in_any ? task->stops_to_follow - 1 : 0;
}

static void note_turn(Task *task, const Trap *trap, const Registers *after)
{
    if (trap->hooks & HOOK_LOOP && space_trap(task->space, machine_pc(after)))
        discount(task, after, false);
}

/* A handler must not see the slot's address. */
static void correct_fault(pid_t tid, const Detour *detour)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code > 0 &&
        (uint64_t)info.si_addr == detour->slot) {
        info.si_addr = (void *)detour->address;
        ptrace(PTRACE_SETSIGINFO, tid, 0, &info);
    }
}

/* The trap stays in, so no other thread slips past. No signal is delivered in the slot, so no
 * handler or unwinder meets it: the thread goes back to the trap, and will hit it again. */
static HitOutcome step_aside(Task *task, const Trap *trap, const Displaced *instruction,
                             Registers *registers)
{
    Space *space = task->space;
    Detour detour;
    Registers aside = *registers;
    if (!machine_begin_detour(&detour, instruction, space->slot, &aside) ||
        !space_fill_slot(space, detour.code)) {
        /* Another thread's exec has ended this one, or else the program has changed its code. */
        if (!machine_set(task->tid, registers))
            return HIT_OVERTAKEN;
        space_lift(space);
        line_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_REWRITTEN});
        return HIT_PASSED;
    }
    machine_set(task->tid, &aside);
    Stop stop;
    bool alive = true, stepped = true;
    /* A string instruction takes a step for each repetition. */
    while (alive && stepped && machine_pc(&aside) == detour.slot) {
        ptrace(PTRACE_SINGLESTEP, task->tid, 0, 0);
        stop = stops_await(task->tid);
        alive = stop_event(stop) != PTRACE_EVENT_EXEC && machine_get(task->tid, &aside);
        stepped = stop_signal(stop) == SIGTRAP && stop_cause(stop) == TRAP_TRACE;
    }
    space_clear_slot(space);
    if (alive) {
        const bool ran = machine_pc(&aside) != detour.slot;
        machine_end_detour(&detour, space->memory, &aside);
        machine_set(task->tid, &aside);
        *registers = aside;
        if (ran)
            note_turn(task, trap, registers);
        if (stepped)
            return HIT_PASSED;
        correct_fault(task->tid, &detour);
        task->owes_step_trap = hit_is_pending(task);
        if (!ran)
            discount(task, registers,
                     stop_signal(stop) &&
                         procfs_has_signal(task->tid, "SigCgt", stop_signal(stop)));
    }
    stops_put_back(stop);
    return HIT_OVERTAKEN;
}

static HitOutcome pass_trap(Task *task, Trap trap, Registers *registers)
{
    machine_set_pc(registers, trap.address);
    if (task->space->lifted) {
        machine_set(task->tid, registers);
        return HIT_PASSED;
    }
    if (trap.hooks & HOOK_LOADER)
        ask_about_modules(task);
    if (trap.hooks & HOOK_SYSCALL)
        task->stops_to_hook = MOST_STOPS;
    if (!was_undone(task, trap.address, machine_sp(registers)) && trap.tag != NO_TAG)
        ask_about_call(task, REPORT_HIT, trap.tag, registers);
    const Displaced instruction = space_instruction(task->space, &trap);
    if (!machine_emulate(&instruction, task->tid, registers))
        return step_aside(task, &trap, &instruction, registers);
    note_turn(task, &trap, registers);
    machine_set(task->tid, registers);
    return HIT_PASSED;
}

/* The trap that a turn leads to is passed at once, so that no handler can jump away in between. */
static HitOutcome pass_traps(Task *task, Trap trap, Registers *registers)
{
    const HitOutcome outcome = pass_trap(task, trap, registers);
    const Trap *next = outcome == HIT_PASSED && trap.hooks & HOOK_LOOP
                           ? space_trap(task->space, machine_pc(registers))
                           : NULL;
    return next ? pass_trap(task, *next, registers) : outcome;
}

static HitOutcome pass_on(Task *task, int cause)
{
    Sigtrap *state = &task->sigtrap;
    if (!sigtrap_is_caught(state) || sigtrap_is_fatal(state, task->tid, cause))
        return sigtrap_deliver(state, task->tid, cause) ? HIT_FOREIGN : HIT_IGNORED;
    own_trap_deliver(task, cause);
    return HIT_OVERTAKEN;
}

HitOutcome hit_handle(Task *task, Stop stop)
{
    Registers registers;
    const int cause = stop_cause(stop);
    if (!machine_get(task->tid, &registers))
        return HIT_OVERTAKEN;
    if (cause == TRAP_TRACE && task->owes_step_trap) {
        task->owes_step_trap = false;
        return HIT_PASSED;
    }
    const Trap *trap =
        cause == SI_KERNEL ? space_trap(task->space, machine_trap_address(&registers)) : NULL;
    if (!trap && cause != TRAP_HWBKPT)
        return pass_on(task, cause);
    sigtrap_note_trap(&task->sigtrap, task->tid);
    if (trap)
        return pass_traps(task, *trap, &registers);
    if (!task->space->lifted)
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
