/* Writes the instructions of stubs. Their sizes do not depend on any address or value. */
#pragma once

#include "movable.h"

/* From `address` on, the thread is as it would be before `original`, but for the stack pointer. */
typedef struct {
    uint64_t address, original;
    uint32_t pushed; /* by how many bytes that is lower */
} StubRow;

typedef struct {
    GByteArray *bytes;
    GArray *rows; /* StubRow, by address */
    uint64_t start;
    uint64_t tag_slot, routine_slot; /* the words that hold them */
    bool is_out_of_reach;
} StubCode;

uint64_t stub_code_end(const StubCode *code);

/* In each, `original` is the address of the instruction that the code stands for. */
void stub_code_call_shim(StubCode *code, uint64_t original, uint32_t word);
/* Adds to the stack pointer, and keeps the flags. */
void stub_code_move_stack(StubCode *code, uint64_t original, int8_t bytes);
void stub_code_jump(StubCode *code, uint64_t original, uint64_t target);
/* `target` takes the place of the operation's own. */
void stub_code_move(StubCode *code, uint64_t original, const Operation *operation, uint64_t target);
/* The same for a return or a jump, with a call of the shim if it is taken. */
void stub_code_leave(StubCode *code, uint64_t original, const Operation *operation, uint64_t target,
                     uint32_t word);

/* Both write a jump for the address `at`. The first returns whether it reaches. */
bool jump_write_near(uint8_t *bytes, uint64_t at, uint64_t target);
void jump_write_short(uint8_t *bytes, uint64_t at, uint64_t target);
