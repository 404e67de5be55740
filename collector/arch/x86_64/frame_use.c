#include "frame_use.h"

#include "decoder.h"

enum { MAX_PATHS = 32, MAX_PATH_INSTRUCTIONS = 64 };

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           number_of(operand->reg.value) == number_of(name);
}

static bool uses_frame(const Decoding *one)
{
    for (unsigned i = 0; i < one->is.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &one->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RBP &&
            operand->mem.disp.value < 0)
            return true;
    }
    return one->is.mnemonic == ZYDIS_MNEMONIC_LEAVE ||
           (one->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
            is_register(&one->operands[0], ZYDIS_REGISTER_RSP) &&
            is_register(&one->operands[1], ZYDIS_REGISTER_RBP));
}

static bool ends_path(const Decoding *one)
{
    const ZydisInstructionCategory category = one->is.meta.category;
    for (unsigned i = 0; i < one->is.operand_count; i++)
        if (is_register(&one->operands[i], ZYDIS_REGISTER_RBP) &&
            one->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_INTERRUPT ||
           one->is.mnemonic == ZYDIS_MNEMONIC_UD2 || one->is.mnemonic == ZYDIS_MNEMONIC_HLT;
}

typedef struct {
    size_t starts[MAX_PATHS], count;
} Paths;

static void add_path(Paths *paths, size_t start)
{
    for (size_t i = 0; i < paths->count; i++)
        if (paths->starts[i] == start)
            return;
    if (paths->count < MAX_PATHS)
        paths->starts[paths->count++] = start;
}

static bool follow(const uint8_t *code, size_t size, size_t at, Paths *paths)
{
    Decoding one;
    for (int i = 0; i < MAX_PATH_INSTRUCTIONS && at < size && decode(code + at, size - at, &one);
         i++) {
        if (uses_frame(&one))
            return true;
        at += one.is.length;
        if (one.is.raw.imm[0].is_relative && one.is.meta.category != ZYDIS_CATEGORY_CALL)
            add_path(paths, at + (size_t)one.is.raw.imm[0].value.s);
        if (ends_path(&one))
            break;
    }
    return false;
}

bool machine_uses_frame(const uint8_t *code, size_t size, size_t at)
{
    Paths paths = {{at}, 1};
    for (size_t i = 0; i < paths.count; i++)
        if (follow(code, size, paths.starts[i], &paths))
            return true;
    return false;
}
