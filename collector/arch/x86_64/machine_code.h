/* Reads a module's machine code, as far as choosing functions needs. */
#pragma once

#include "control_transfer.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_INSTRUCTION_BYTES = 15 };

/* A bit for each general register. */
typedef uint16_t RegisterSet;

enum { CALLER_SAVED_REGISTERS = 0x0fc7 }; /* rax, rcx, rdx, rsi, rdi, and r8 to r11 */
static const uint8_t ARGUMENT_NUMBERS[] = {7, 6, 2, 1, 8, 9}; /* rdi, rsi, rdx, rcx, r8, r9 */

typedef struct {
    uint64_t next;
    Flow flow;
    uint64_t target, slot;       /* where it leads, or the word which holds that; else 0 */
    uint64_t address, immediate; /* the constant that it loads, or 0 */
    RegisterSet changes;         /* with a call, all that its callee may change */
    RegisterSet copies;          /* the register that it moves to another */
    bool is_landing_pad;         /* it only marks a target for indirect branches */
    bool stores;                 /* it writes outside the stack frame */
    bool steps_back;             /* it subtracts from a pointer or reads below one */
    bool adds;                   /* it adds to a pointer */
    bool has_frame_pointer;      /* carried over from the previous instruction */
} Instruction;

/* `instruction` holds the previous one of the function, or zeros. */
bool machine_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *instruction);

/* The position, from 1, of the first argument of a call that is in one of `registers`, or 0. */
unsigned machine_argument_in(RegisterSet registers);

/* Returns the addresses at which a function branches back to its first instruction. */
GArray *machine_find_loops_to_start(const GArray *code, uint64_t start);

typedef struct {
    uint64_t target, next;
} FarJump;

/* These search bytes without decoding them, which is quick and rarely wrong. They append the
 * addresses in a range that the code refers to, and its FarJumps in order. */
void machine_search_references(const GArray *code, uint64_t start, bool is_fixed, uint64_t low,
                               uint64_t high, GArray *found);
void machine_search_jumps(const GArray *code, uint64_t start, GArray *found);
