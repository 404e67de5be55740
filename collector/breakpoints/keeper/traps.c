#include "collector/breakpoints/keeper/traps.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/seccomp.h"
#include "collector/ptrace/stops.h"
#include "common/hash_table.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t last_generation;

static bool peek(const Traps *traps, uint64_t address, void *bytes, size_t size)
{
    return pread(traps->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool poke(const Traps *traps, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(traps->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Executable bytes that no thread runs, found with no system call in the program: the vDSO's first
 * section header, which is empty by definition. Without a vDSO, the entry code, which runs once. */
static uint64_t find_slot(const Traps *traps, pid_t tid)
{
    const uint64_t vdso = procfs_auxiliary_value(tid, AT_SYSINFO_EHDR);
    Elf64_Ehdr header;
    uint8_t byte = 0;
    if (vdso && peek(traps, vdso, &header, sizeof header) && header.e_shoff &&
        peek(traps, vdso + header.e_shoff, &byte, 1) &&
        poke(traps, vdso + header.e_shoff, &byte, 1))
        return vdso + header.e_shoff;
    return procfs_auxiliary_value(tid, AT_ENTRY);
}

static Traps *open_traps(pid_t tid)
{
    Traps *traps = g_rc_box_new0(Traps);
    traps->memory = procfs_open_memory(tid, O_RDWR);
    traps->by_address = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    traps->generation = ++last_generation;
    return traps;
}

Traps *traps_new(pid_t tid)
{
    Traps *traps = open_traps(tid);
    traps->slot = find_slot(traps, tid);
    peek(traps, traps->slot, traps->under_slot, sizeof traps->under_slot);
    return traps;
}

Traps *traps_fork(const Traps *parent, pid_t child)
{
    Traps *traps = open_traps(child);
    traps->slot = parent->slot;
    memcpy(traps->under_slot, parent->under_slot, sizeof traps->under_slot);
    HASH_TABLE_FOR_EACH(parent->by_address, key, trap)
        g_hash_table_add(traps->by_address, g_memdup2(trap, sizeof(Trap)));
    /* The memory was copied earlier, perhaps while the slot or the traps were still in. */
    traps_clear_slot(traps);
    if (parent->removed)
        traps_remove(traps);
    return traps;
}

Traps *traps_ref(Traps *traps)
{
    return g_rc_box_acquire(traps);
}

static void clear_traps(void *data)
{
    Traps *traps = data;
    if (traps->memory >= 0)
        close(traps->memory);
    g_hash_table_unref(traps->by_address);
}

void traps_unref(Traps *traps)
{
    g_rc_box_release_full(traps, clear_traps);
}

static bool is_in_place(const Traps *traps, uint64_t address)
{
    uint8_t byte = 0;
    return peek(traps, address, &byte, 1) && byte == TRAP_BYTE;
}

const Trap *traps_find(const Traps *traps, uint64_t address)
{
    return g_hash_table_lookup(traps->by_address, &address);
}

/* Read afresh each time: relocation, or the program, may have changed its operands. */
static Displaced read_instruction(const Traps *traps, uint64_t address)
{
    Displaced instruction = {address, {TRAP_BYTE}};
    peek(traps, address, instruction.bytes, sizeof instruction.bytes);
    return instruction;
}

Displaced traps_instruction(const Traps *traps, const Trap *trap)
{
    Displaced instruction = read_instruction(traps, trap->address);
    instruction.bytes[0] = trap->original;
    return instruction;
}

bool traps_insert(Traps *traps, const Breakpoint *breakpoint)
{
    Trap *existing = g_hash_table_lookup(traps->by_address, &breakpoint->address);
    if (existing) {
        existing->tag = MIN(existing->tag, breakpoint->tag);
        existing->hooks |= breakpoint->hooks;
    }
    if (existing || traps->removed)
        return true;
    const Displaced instruction = read_instruction(traps, breakpoint->address);
    const Trap trap = {breakpoint->address, breakpoint->tag, breakpoint->hooks,
                       instruction.bytes[0]};
    /* The trap is one byte, so a running thread sees the old instruction or the trap. */
    if (!machine_can_displace(&instruction) || !poke(traps, trap.address, &(uint8_t){TRAP_BYTE}, 1))
        return false;
    g_hash_table_add(traps->by_address, g_memdup2(&trap, sizeof trap));
    return true;
}

static gboolean is_gone(void *trap, G_GNUC_UNUSED void *value, void *traps)
{
    return !is_in_place(traps, ((Trap *)trap)->address);
}

void traps_renew(Traps *traps)
{
    traps->generation = ++last_generation;
    g_hash_table_foreach_remove(traps->by_address, is_gone, traps);
}

void traps_remove(Traps *traps)
{
    if (traps->removed)
        return;
    traps->removed = true;
    HASH_TABLE_FOR_EACH(traps->by_address, key, value) {
        const Trap *trap = value;
        if (is_in_place(traps, trap->address))
            poke(traps, trap->address, &trap->original, 1);
    }
}

static bool may_become_dumpable(pid_t tid)
{
    return seccomp_allows(tid, SYS_prctl, (uint64_t[SYSCALL_ARGUMENTS]){PR_GET_DUMPABLE}) &&
           seccomp_allows(tid, SYS_prctl, (uint64_t[SYSCALL_ARGUMENTS]){PR_SET_DUMPABLE, 1}) &&
           seccomp_allows(tid, SYS_prctl, (uint64_t[SYSCALL_ARGUMENTS]){PR_SET_DUMPABLE, 0});
}

bool traps_can_leave_child(pid_t tid)
{
    const int memory = procfs_open_memory(tid, O_RDWR);
    if (memory >= 0)
        close(memory);
    return memory >= 0 || may_become_dumpable(tid);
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
 * let them be taken out. It is restored before it runs any code of its own. */
void traps_remove_from_within(Traps *traps, pid_t child)
{
    Registers born;
    uint64_t mask = 0, all_but_trap = ~(UINT64_C(1) << (SIGTRAP - 1));
    /* Under such a filter they came out before the fork, unless that was made without libc. The
     * child then stands to die of a trap, so even a call that may be forbidden is worth trying. */
    const bool are_out = traps->removed && !may_become_dumpable(child);
    traps->removed = true;
    if (are_out || g_hash_table_size(traps->by_address) == 0 || !machine_get(child, &born))
        return;
    ptrace(PTRACE_GETSIGMASK, child, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, child, sizeof mask, &all_but_trap);
    const bool was_dumpable = prctl_within(child, &born, PR_GET_DUMPABLE, 0) == 1;
    prctl_within(child, &born, PR_SET_DUMPABLE, 1);
    HASH_TABLE_FOR_EACH(traps->by_address, key, value) {
        const Trap *trap = value;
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

bool traps_fill_slot(Traps *traps, const uint8_t code[INSTRUCTION_BYTES])
{
    return poke(traps, traps->slot, code, INSTRUCTION_BYTES);
}

void traps_clear_slot(const Traps *traps)
{
    poke(traps, traps->slot, traps->under_slot, sizeof traps->under_slot);
}
