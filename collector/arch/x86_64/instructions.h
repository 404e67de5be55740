/* Breakpoint instructions, code to inject, and the stepping of displaced instructions. */
#pragma once

#include "registers.h"

enum { TRAP_BYTE = 0xcc, INSTRUCTION_BYTES = 16 };

/* Where the breakpoint is that a thread has just run into. */
uint64_t machine_trap_address(const Registers *registers);

/* Has a thread make a system call at `place`. Returns the INSTRUCTION_BYTES to put there. */
const uint8_t *machine_syscall_code(Registers *registers, uint64_t place, long number,
                                    const uint64_t arguments[4]);
/* Has a new image call execve before anything else. Returns the code to put at its pc. */
const uint8_t *machine_exec_code(Registers *registers, uint64_t path, uint64_t argv, uint64_t envp,
                                 size_t *size);

/* The kernel would not abort a restartable sequence that a thread has been led out of. */
bool machine_is_in_sequence(pid_t tid, int memory, const Registers *registers);
/* Does that for it, as a preemption would. */
void machine_abort_sequence(pid_t tid, int memory, Registers *registers);

/* Traps this thread alone at `address`, by a debug register; with 0, nowhere. */
bool machine_await(pid_t tid, uint64_t address);

/* An instruction whose first byte a breakpoint has taken. */
typedef struct {
    uint64_t address;
    uint8_t bytes[INSTRUCTION_BYTES];
} Displaced;

bool machine_can_displace(const Displaced *instruction);

/* Does what it would do, if it is of the few kinds that most functions begin with. */
bool machine_emulate(const Displaced *instruction, pid_t tid, Registers *registers);

/* One run of it at another address. */
typedef struct {
    uint8_t code[INSTRUCTION_BYTES];
    uint64_t slot, address, next;
    uint64_t borrowed_value;
    int borrowed; /* the register that stands in for the pc, or -1 */
    bool lands_anywhere, calls;
} Detour;

bool machine_begin_detour(Detour *detour, const Displaced *instruction, uint64_t slot,
                          Registers *registers);
/* Whether or not it ran, the thread is then as if it had never left. */
void machine_end_detour(const Detour *detour, int memory, Registers *registers);

/* Reads errno's offset from the thread's handle out of the code of __errno_location. */
bool machine_errno_offset(int memory, uint64_t function, int64_t *offset);
