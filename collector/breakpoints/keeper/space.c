#include "collector/breakpoints/keeper/space.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stops.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t last_generation;

static bool peek(const Space *space, uint64_t address, void *bytes, size_t size)
{
    return pread(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool poke(const Space *space, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Executable bytes that no thread runs, found with no system call in the program: the vDSO's
 * first section header, which is empty by definition. Without a vDSO, the entry
 * code, which runs once. */
static uint64_t find_slot(const Space *space, pid_t tid)
{
    const uint64_t vdso = procfs_auxiliary_value(tid, AT_SYSINFO_EHDR);
    Elf64_Ehdr header;
    uint8_t byte = 0;
    if (vdso && peek(space, vdso, &header, sizeof header) && header.e_shoff &&
        peek(space, vdso + header.e_shoff, &byte, 1) &&
        poke(space, vdso + header.e_shoff, &byte, 1))
        return vdso + header.e_shoff;
    return procfs_auxiliary_value(tid, AT_ENTRY);
}

static Space *open_space(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    Space *space = g_rc_box_new0(Space);
    space->memory = open(path, O_RDWR | O_CLOEXEC);
    space->traps = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    space->generation = ++last_generation;
    return space;
}

Space *space_new(pid_t tid)
{
    Space *space = open_space(tid);
    space->slot = find_slot(space, tid);
    peek(space, space->slot, space->under_slot, sizeof space->under_slot);
    return space;
}

Space *space_fork(const Space *parent, pid_t child)
{
    Space *space = open_space(child);
    space->slot = parent->slot;
    memcpy(space->under_slot, parent->under_slot, sizeof space->under_slot);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, parent->traps);
    for (void *trap; g_hash_table_iter_next(&iterator, &trap, NULL);)
        g_hash_table_add(space->traps, g_memdup2(trap, sizeof(Trap)));
    /* The memory was copied earlier, perhaps while the slot or the traps were still in. */
    space_clear_slot(space);
    if (parent->lifted)
        space_lift(space);
    return space;
}

Space *space_hold(Space *space)
{
    return g_rc_box_acquire(space);
}

static void clear_space(void *data)
{
    Space *space = data;
    if (space->memory >= 0)
        close(space->memory);
    g_hash_table_unref(space->traps);
}

void space_drop(Space *space)
{
    g_rc_box_release_full(space, clear_space);
}

static bool is_in_place(const Space *space, uint64_t address)
{
    uint8_t byte = 0;
    return peek(space, address, &byte, 1) && byte == TRAP_BYTE;
}

const Trap *space_trap(const Space *space, uint64_t address)
{
    return g_hash_table_lookup(space->traps, &address);
}

/* Read afresh each time: relocation, or the program, may have changed its operands. */
static Displaced read_instruction(const Space *space, uint64_t address)
{
    Displaced instruction = {address, {TRAP_BYTE}};
    peek(space, address, instruction.bytes, sizeof instruction.bytes);
    return instruction;
}

Displaced space_instruction(const Space *space, const Trap *trap)
{
    Displaced instruction = read_instruction(space, trap->address);
    instruction.bytes[0] = trap->original;
    return instruction;
}

bool space_plant(Space *space, const Breakpoint *plant)
{
    Trap *planted = g_hash_table_lookup(space->traps, &plant->address);
    if (planted) {
        planted->tag = MIN(planted->tag, plant->tag);
        planted->hooks |= plant->hooks;
    }
    if (planted || space->lifted)
        return true;
    const Displaced instruction = read_instruction(space, plant->address);
    const Trap trap = {plant->address, plant->tag, plant->hooks, instruction.bytes[0]};
    /* One byte, so that a running thread sees the old instruction or the trap. */
    if (!machine_can_displace(&instruction) || !poke(space, trap.address, &(uint8_t){TRAP_BYTE}, 1))
        return false;
    g_hash_table_add(space->traps, g_memdup2(&trap, sizeof trap));
    return true;
}

static gboolean is_gone(void *trap, G_GNUC_UNUSED void *value, void *space)
{
    return !is_in_place(space, ((Trap *)trap)->address);
}

void space_renew(Space *space)
{
    space->generation = ++last_generation;
    g_hash_table_foreach_remove(space->traps, is_gone, space);
}

void space_lift(Space *space)
{
    if (space->lifted)
        return;
    space->lifted = true;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, space->traps);
    for (Trap *trap; g_hash_table_iter_next(&iterator, (void **)&trap, NULL);)
        if (is_in_place(space, trap->address))
            poke(space, trap->address, &trap->original, 1);
}

/* Returns what prctl did, or -1. */
static int64_t prctl_within(pid_t child, const Registers *born, uint64_t option, uint64_t value)
{
    Registers registers = *born;
    machine_repeat_syscall(&registers, SYS_prctl, (uint64_t[]){option, value}, 2);
    machine_set(child, &registers);
    /* Only SIGSTOP can come between, and is passed on. */
    for (long passed = 0; ptrace(PTRACE_SINGLESTEP, child, 0, passed) == 0;) {
        const Stop stop = stops_await(child);
        if (!WIFSTOPPED(stop.status)) {
            stops_put_back(stop);
            break;
        }
        passed = stop_signal(stop);
        if (passed == SIGTRAP && machine_get(child, &registers))
            return machine_result(&registers);
    }
    return -1;
}

/* A child of an undumpable process has its parent's traps, and would die on the first. Only it can
 * let them be taken out. It is as it was again before it runs any code of its own. */
void space_lift_from_within(Space *space, pid_t child)
{
    Registers born;
    uint64_t mask = 0, all_but_trap = ~(UINT64_C(1) << (SIGTRAP - 1));
    space->lifted = true;
    if (g_hash_table_size(space->traps) == 0 || !machine_get(child, &born))
        return;
    ptrace(PTRACE_GETSIGMASK, child, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, child, sizeof mask, &all_but_trap);
    const bool was_dumpable = prctl_within(child, &born, PR_GET_DUMPABLE, 0) == 1;
    prctl_within(child, &born, PR_SET_DUMPABLE, 1);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, space->traps);
    for (Trap *trap; g_hash_table_iter_next(&iterator, (void **)&trap, NULL);) {
        long word = ptrace(PTRACE_PEEKTEXT, child, trap->address, 0);
        if (memcmp(&word, &(uint8_t){TRAP_BYTE}, 1) != 0)
            continue;
        memcpy(&word, &trap->original, 1);
        ptrace(PTRACE_POKETEXT, child, trap->address, word);
    }
    prctl_within(child, &born, PR_SET_DUMPABLE, was_dumpable);
    machine_set(child, &born);
    ptrace(PTRACE_SETSIGMASK, child, sizeof mask, &mask);
}

bool space_fill_slot(Space *space, const uint8_t code[INSTRUCTION_BYTES])
{
    return poke(space, space->slot, code, INSTRUCTION_BYTES);
}

void space_clear_slot(const Space *space)
{
    poke(space, space->slot, space->under_slot, sizeof space->under_slot);
}
