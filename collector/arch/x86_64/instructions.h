/* Breakpoint instructions, code to inject, and the stepping of displaced instructions. */
#pragma once

#include "registers.h"

enum { TRAP_BYTE = 0xcc, INSTRUCTION_BYTES = 16 };

/* Returns the address of the breakpoint that was just hit. */
uint64_t machine_trap_address(const Registers *registers);

/* Has a thread make a system call at `place`. Returns the INSTRUCTION_BYTES to put there. */
const uint8_t *machine_syscall_code(Registers *registers, uint64_t place, long number,
                                    const uint64_t arguments[4]);
/* Has a new image call execve before anything else. Returns the code to put at its pc. */
const uint8_t *machine_exec_code(Registers *registers, uint64_t path, uint64_t argv, uint64_t envp,
                                 size_t *size);

/* Returns where a preemption would send a thread that is in a restartable sequence, or else 0.
 * The kernel does not abort a sequence that a tracer has led the thread out of. */
uint64_t machine_abort_handler(pid_t tid, int memory, const Registers *registers);

/* Traps this thread alone at `address`, by a debug register; with 0, nowhere. */
bool machine_set_debug_trap(pid_t tid, uint64_t address);

/* An instruction that a breakpoint has overwritten. */
typedef struct {
    uint64_t address;
    uint8_t bytes[INSTRUCTION_BYTES];
} Displaced;

bool machine_can_displace(const Displaced *instruction);

/* Emulates it, if it is one of the few kinds that most functions begin with. */
bool machine_emulate(const Displaced *instruction, pid_t tid, Registers *registers);

/* A single step of a copy, at another address. */
typedef struct {
    uint8_t code[INSTRUCTION_BYTES];
    uint64_t slot, address, next;
    uint64_t borrowed_value;
    int borrowed; /* the register that stands in for the pc, or -1 */
    bool is_indirect, calls;
} DisplacedStep;

bool machine_begin_step(DisplacedStep *step, const Displaced *instruction, uint64_t slot,
                        Registers *registers);
/* Moves the thread back to the original code, whether or not the copy ran. */
void machine_end_step(const DisplacedStep *step, int memory, Registers *registers);

/* Reads errno's offset from the thread pointer out of the code of __errno_location. */
bool machine_errno_offset(int memory, uint64_t function, int64_t *offset);
