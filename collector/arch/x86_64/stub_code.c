#include "stub_code.h"

#include "probe_frame.h"

#include <string.h>

enum { SHIM_CALL_BYTES = 30, OPCODE_NEAR_JUMP = 0xe9, WORD = sizeof(uint64_t) };

uint64_t stub_code_end(const StubCode *code)
{
    return code->start + code->bytes->len;
}

static bool write_distance(uint8_t *bytes, uint64_t from, uint64_t target)
{
    const int32_t distance = (int32_t)(target - from);
    memcpy(bytes, &distance, sizeof distance);
    return from + (uint64_t)distance == target;
}

static void append(StubCode *code, uint64_t original, uint32_t pushed, const void *bytes,
                   guint size)
{
    g_array_append_val(code->rows, ((StubRow){stub_code_end(code), original, pushed}));
    g_byte_array_append(code->bytes, bytes, size);
}

/* Sets the last instruction's 32-bit distance, which begins `back` bytes before its end. */
static void aim(StubCode *code, guint back, uint64_t target)
{
    code->is_out_of_reach |=
        !write_distance(code->bytes->data + code->bytes->len - back, stub_code_end(code), target);
}

/* A lea, which keeps the flags. */
static void move_stack(StubCode *code, uint64_t original, uint32_t pushed, int8_t bytes)
{
    append(code, original, pushed, (uint8_t[]){0x48, 0x8d, 0x64, 0x24, (uint8_t)bytes}, 5);
}

void stub_code_call_shim(StubCode *code, uint64_t original, uint32_t word)
{
    _Static_assert(PROBE_STUB_BYTES_PUSHED == 0x90, "as encoded below");
    uint8_t push_word[5] = {0x68};
    memcpy(push_word + 1, &word, sizeof word);
    move_stack(code, original, 0, -RED_ZONE_BYTES);
    append(code, original, RED_ZONE_BYTES, "\xff\x35\0\0\0\0", 6); /* push tag(%rip) */
    aim(code, sizeof(int32_t), code->tag_slot);
    append(code, original, RED_ZONE_BYTES + sizeof(uint64_t), push_word, sizeof push_word);
    append(code, original, PROBE_STUB_BYTES_PUSHED, "\xff\x15\0\0\0\0",
           6); /* call *routine(%rip) */
    aim(code, sizeof(int32_t), code->routine_slot);
    /* lea 144(%rsp), %rsp */
    append(code, original, PROBE_STUB_BYTES_PUSHED, "\x48\x8d\xa4\x24\x90\0\0\0", 8);
}

void stub_code_jump(StubCode *code, uint64_t original, uint64_t target)
{
    append(code, original, 0, (uint8_t[NEAR_JUMP_BYTES]){OPCODE_NEAR_JUMP}, NEAR_JUMP_BYTES);
    aim(code, sizeof(int32_t), target);
}

/* The opcode is the last byte before the distance, whatever prefixes there are. */
static uint8_t condition_of(const Operation *branch)
{
    const uint8_t *end = branch->bytes + branch->size;
    const bool is_near = branch->size >= 6 && end[-6] == 0x0f;
    return (is_near ? end[-5] : end[-2]) & 0x0f;
}

void stub_code_move(StubCode *code, uint64_t original, const Operation *operation, uint64_t target)
{
    if (operation->kind == OPERATION_JUMP) {
        stub_code_jump(code, original, target);
    } else if (operation->kind == OPERATION_BRANCH) {
        append(code, original, 0, (uint8_t[6]){0x0f, 0x80 | condition_of(operation)}, 6);
        aim(code, sizeof(int32_t), target);
    } else {
        append(code, original, 0, operation->bytes, operation->size);
        if (operation->displacement_at)
            aim(code, (guint)(operation->size - operation->displacement_at), target);
    }
}

void stub_code_leave(StubCode *code, uint64_t original, const Operation *operation, uint64_t target,
                     uint32_t word)
{
    const bool is_conditional = operation->kind == OPERATION_BRANCH;
    if (is_conditional) {
        const uint8_t skip_unless[] = {0x70 | (condition_of(operation) ^ 1),
                                       SHIM_CALL_BYTES + NEAR_JUMP_BYTES};
        append(code, original, 0, skip_unless, sizeof skip_unless);
    }
    stub_code_call_shim(code, original, word);
    if (is_conditional)
        stub_code_jump(code, original, target);
    else
        stub_code_move(code, original, operation, target);
}

void stub_code_undo_call(StubCode *code, uint64_t original)
{
    move_stack(code, original, WORD, WORD);
}

void stub_code_finish_call(StubCode *code, uint64_t original, const Operation *call,
                           uint64_t target)
{
    move_stack(code, original, 0, -WORD);
    if (call->displacement_at)
        append(code, original, WORD, "\xff\x25\0\0\0\0", 6); /* jmp *target(%rip) */
    else
        append(code, original, WORD, (uint8_t[NEAR_JUMP_BYTES]){OPCODE_NEAR_JUMP}, NEAR_JUMP_BYTES);
    aim(code, sizeof(int32_t), target);
}

/* A copy needs no undoing, since its register is popped. */
void stub_code_undo(StubCode *code, uint64_t original, const Operation *operation)
{
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    memcpy(bytes, operation->bytes, sizeof bytes);
    uint8_t *opcode = bytes + ((bytes[0] & 0xf0) == 0x40);
    if (*opcode == 0x83) {
        move_stack(code, original + operation->size, 0, (int8_t)bytes[3]);
    } else if (*opcode != 0x89) {
        *opcode |= 8; /* the pop of the same register */
        append(code, original + operation->size, 0, bytes, operation->size);
    }
}

bool call_write(uint8_t *bytes, size_t size, uint64_t at, uint64_t target)
{
    bytes[0] = 0x67; /* a prefix without effect, if there is a byte to spare */
    bytes[size - NEAR_JUMP_BYTES] = 0xe8;
    return write_distance(bytes + size - sizeof(int32_t), at + size, target);
}

bool jump_write_near(uint8_t *bytes, uint64_t at, uint64_t target)
{
    bytes[0] = OPCODE_NEAR_JUMP;
    return write_distance(bytes + 1, at + NEAR_JUMP_BYTES, target);
}

void jump_write_short(uint8_t *bytes, uint64_t at, uint64_t target)
{
    bytes[0] = 0xeb;
    bytes[1] = (uint8_t)(target - (at + SHORT_JUMP_BYTES));
}
