#include "go_code.h"

#include "common/arrays.h"
#include "decoder.h"
#include "kernel_registers.h"

#include <stddef.h>

enum { GENERAL_REGISTERS = 16 };

#define WORD(name) (offsetof(KernelRegisters, name) / sizeof(uint64_t))

/* In Zydis's order. */
static const uint8_t REGISTER_WORDS[GENERAL_REGISTERS] = {
    WORD(rax), WORD(rcx), WORD(rdx), WORD(rbx), WORD(sp),  WORD(rbp), WORD(rsi), WORD(rdi),
    WORD(r8),  WORD(r9),  WORD(r10), WORD(r11), WORD(r12), WORD(r13), WORD(r14), WORD(r15)};

static bool decode_at(const GArray *code, uint64_t offset, Decoding *decoded)
{
    return offset < code->len &&
           decode((const uint8_t *)code->data + offset, code->len - offset, decoded);
}

/* GENERAL_REGISTERS if it is none of them. */
static unsigned register_of(const ZydisDecodedOperand *operand)
{
    const unsigned number = (unsigned)operand->reg.value - ZYDIS_REGISTER_RAX;
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? MIN(number, GENERAL_REGISTERS)
                                                        : GENERAL_REGISTERS;
}

/* A func value begins with its code's address, and an interface's table never does. */
static void note_load(const Decoding *decoded, bool *holds_first_word)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    if (decoded->is.mnemonic == ZYDIS_MNEMONIC_MOV)
        holds_first_word[register_of(decoded->operands)] =
            source->type == ZYDIS_OPERAND_TYPE_MEMORY
                ? source->mem.disp.value == 0
                : holds_first_word[register_of(source)] && register_of(source) < GENERAL_REGISTERS;
}

static bool classify(const Decoding *decoded, const bool *holds_first_word, GoTransfer *transfer)
{
    const ZydisDecodedOperand *operand = decoded->operands;
    const bool is_direct = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const unsigned callee = register_of(operand);
    transfer->target = is_direct ? transfer->next + operand->imm.value.u : 0;
    switch (decoded->is.meta.category) {
    case ZYDIS_CATEGORY_RET:
        transfer->kind = GO_RETURN;
        return true;
    case ZYDIS_CATEGORY_UNCOND_BR:
        transfer->kind = GO_JUMP_OUT;
        return is_direct;
    case ZYDIS_CATEGORY_CALL:
        transfer->kind = is_direct                  ? GO_CALL
                         : holds_first_word[callee] ? GO_CALL_VALUE
                                                    : GO_CALL_METHOD;
        transfer->callee_word = REGISTER_WORDS[callee % GENERAL_REGISTERS];
        return is_direct || callee < GENERAL_REGISTERS;
    default:
        return false;
    }
}

GArray *go_code_transfers(const GArray *code, uint64_t start)
{
    GArray *transfers = ARRAY_OF(GoTransfer);
    bool holds_first_word[GENERAL_REGISTERS + 1] = {false};
    Decoding decoded;
    for (uint64_t at = 0; decode_at(code, at, &decoded); at += decoded.is.length) {
        GoTransfer transfer = {.address = start + at, .next = start + at + decoded.is.length};
        note_load(&decoded, holds_first_word);
        if (classify(&decoded, holds_first_word, &transfer) &&
            (transfer.kind != GO_JUMP_OUT || transfer.target - start >= code->len))
            g_array_append_val(transfers, transfer);
    }
    return transfers;
}

uint64_t go_code_previous(const GArray *code, uint64_t start, uint64_t address)
{
    Decoding decoded;
    for (uint64_t at = 0; decode_at(code, at, &decoded); at += decoded.is.length)
        if (start + at + decoded.is.length == address)
            return start + at;
    return start;
}

uint8_t go_code_argument_word(int position)
{
    return position == 0 ? WORD(rax) : WORD(rbx);
}
