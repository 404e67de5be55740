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
void stub_code_jump(StubCode *code, uint64_t original, uint64_t target);
/* `target` takes the place of the operation's own. */
void stub_code_move(StubCode *code, uint64_t original, const Operation *operation, uint64_t target);
/* The same for a return or a jump, with a call of the shim if it is taken. */
void stub_code_leave(StubCode *code, uint64_t original, const Operation *operation, uint64_t target,
                     uint32_t word);

/* For a stub that `call` was aimed at. The first steps back over the call, whose return address
 * stays in the red zone. The second goes on to `target` as if nothing had come between. */
void stub_code_undo_call(StubCode *code, uint64_t original);
void stub_code_finish_call(StubCode *code, uint64_t original, const Operation *call,
                           uint64_t target);
/* See operation_can_be_undone(). */
void stub_code_undo(StubCode *code, uint64_t original, const Operation *operation);

/* Writes a call of `size` bytes for the address `at`, and returns whether it reaches. */
bool call_write(uint8_t *bytes, size_t size, uint64_t at, uint64_t target);

/* Both write a jump for the address `at`. The first returns whether it reaches. */
bool jump_write_near(uint8_t *bytes, uint64_t at, uint64_t target);
void jump_write_short(uint8_t *bytes, uint64_t at, uint64_t target);
