#include "redirection.h"

#include "decoder.h"
#include "instructions.h"

#include <string.h>

enum {
    RETURN = 0xc3,
    NEAR_JUMP = 0xe9,
    NEAR_JUMP_BYTES = 5,
    SHORT_JUMP = 0xeb,
    SHORT_JUMP_BYTES = 2
};

static size_t branch_mark_bytes(const uint8_t *head)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    return memcmp(head, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
}

static bool is_padding(const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction one;
    for (size_t at = 0; at < size; at += one.length)
        if (!decode_without_operands(bytes + at, size - at, &one) ||
            (one.mnemonic != ZYDIS_MNEMONIC_NOP && one.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

bool machine_redirect_empty_function(const uint8_t head[FUNCTION_HEAD_BYTES], uint64_t address,
                                     uint64_t target, ProbePatch patches[LOADER_HOOK_PATCHES])
{
    /* movabs $target, %rax; jmp *%rax */
    uint8_t code[] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
    memcpy(code + 2, &target, sizeof target);
    const size_t at = branch_mark_bytes(head);
    if (head[at] != RETURN || !is_padding(head + at + 1, FUNCTION_HEAD_BYTES - at - 1))
        return false;
    patches[0] = (ProbePatch){address + at, 1, false, {RETURN}, {code[0]}};
    patches[1] = (ProbePatch){address + at + 1, sizeof code - 1, .goes_first = true};
    memcpy(patches[1].original, head + at + 1, patches[1].size);
    memcpy(patches[1].patched, code + 1, patches[1].size);
    return true;
}

static bool begins_with_new_jump(const uint8_t *in_memory, const uint8_t *in_file)
{
    if (*in_memory != *in_file && *in_memory != TRAP_BYTE)
        return true;
    const size_t size = *in_file == NEAR_JUMP                               ? NEAR_JUMP_BYTES
                        : *in_file == SHORT_JUMP || *in_memory == TRAP_BYTE ? SHORT_JUMP_BYTES
                                                                            : 1;
    return memcmp(in_memory + 1, in_file + 1, size - 1) != 0;
}

bool machine_is_redirected(const uint8_t in_memory[FUNCTION_HEAD_BYTES],
                           const uint8_t in_file[FUNCTION_HEAD_BYTES])
{
    const size_t at = branch_mark_bytes(in_file);
    return begins_with_new_jump(in_memory, in_file) ||
           (at && begins_with_new_jump(in_memory + at, in_file + at));
}

bool machine_jump_target(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target)
{
    Decoding one;
    return decode(bytes, size, &one) && one.is.mnemonic == ZYDIS_MNEMONIC_JMP &&
           one.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&one.is, one.operands, address, target));
}
