#include "machine_code.h"

#include "common/arrays.h"
#include "decoder.h"

#include <string.h>

/* Returns 0 if it depends on a register. */
static uint64_t operand_address(const Decoding *decoded, int index, uint64_t pc)
{
    ZyanU64 address = 0;
    return ZYAN_SUCCESS(
               ZydisCalcAbsoluteAddress(&decoded->is, &decoded->operands[index], pc, &address))
               ? address
               : 0;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_outside_frame(const Instruction *instruction, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP &&
           !(operand->mem.base == ZYDIS_REGISTER_RBP && instruction->has_frame_pointer);
}

static void note_effects(Instruction *instruction, const Decoding *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands, *source = &operands[1];
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    for (int i = 0; i < decoded->is.operand_count; i++)
        instruction->stores |= (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
                               is_outside_frame(instruction, &operands[i]);
    if (decoded->is.operand_count_visible != 2 || decoded->is.operand_width != 64 ||
        is_register(operands, ZYDIS_REGISTER_RSP))
        return;
    instruction->has_frame_pointer |=
        is_register(operands, ZYDIS_REGISTER_RBP) && is_register(source, ZYDIS_REGISTER_RSP);
    instruction->adds = mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_LEA;
    instruction->steps_back =
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
            ? mnemonic == (source->imm.value.s < 0 ? ZYDIS_MNEMONIC_ADD : ZYDIS_MNEMONIC_SUB)
            : is_outside_frame(instruction, source) && source->mem.disp.value < 0 &&
                  source->mem.base != ZYDIS_REGISTER_RIP;
}

static RegisterSet register_in(const ZydisDecodedOperand *operand)
{
    const int number =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : -1;
    return (RegisterSet)(number < 0 ? 0 : 1 << number);
}

static void note_registers(Instruction *instruction, const Decoding *decoded)
{
    for (int i = 0; i < decoded->is.operand_count; i++)
        if (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_WRITE)
            instruction->changes |= register_in(&decoded->operands[i]);
    if (instruction->flow == FLOW_CALL)
        instruction->changes |= CALLER_SAVED_REGISTERS;
    if (decoded->is.mnemonic == ZYDIS_MNEMONIC_MOV)
        instruction->copies = register_in(&decoded->operands[1]);
}

unsigned machine_argument_in(RegisterSet registers)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(ARGUMENT_NUMBERS); i++)
        if (registers >> ARGUMENT_NUMBERS[i] & 1)
            return i + 1;
    return 0;
}

bool machine_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *instruction)
{
    Decoding decoded;
    if (!decode(code, size, &decoded))
        return false;
    const ZydisDecodedOperand *operands = decoded.operands;
    const ZydisMnemonic mnemonic = decoded.is.mnemonic;
    *instruction = (Instruction){.next = address + decoded.is.length,
                                 .flow = flow_of(&decoded),
                                 .is_landing_pad = mnemonic == ZYDIS_MNEMONIC_ENDBR64,
                                 .has_frame_pointer = instruction->has_frame_pointer};
    if (instruction->flow != FLOW_ON && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        instruction->slot = operand_address(&decoded, 0, address);
    else if (instruction->flow != FLOW_ON)
        instruction->target = operand_address(&decoded, 0, address);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA)
        instruction->address = operand_address(&decoded, 1, address);
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        instruction->immediate = operands[1].imm.value.u;
    note_effects(instruction, &decoded);
    note_registers(instruction, &decoded);
    return true;
}

GArray *machine_find_loops_to_start(const GArray *code, uint64_t start)
{
    GArray *found = ARRAY_OF(uint64_t);
    ZydisDecodedInstruction is;
    for (guint at = 0;
         at < code->len && decode_without_operands(code->data + at, code->len - at, &is);
         at += is.length)
        if (is.raw.imm[0].is_relative && is.mnemonic != ZYDIS_MNEMONIC_CALL &&
            is.raw.imm[0].value.s == -(int64_t)(at + is.length))
            g_array_append_vals(found, &(uint64_t){start + at}, 1);
    return found;
}

static uint64_t constant_at(const uint8_t *bytes)
{
    int32_t constant = 0;
    memcpy(&constant, bytes, sizeof constant);
    return (uint64_t)constant;
}

/* A prefix, the opcode, and a ModRM byte that says "relative to rip": lea, mov, or a load into a
 * vector register, which is how GCC fetches the pair of functions that a std::function holds. */
static bool is_relative_reference(const uint8_t *bytes)
{
    static const uint8_t vector_loads[] = {0x10, 0x12, 0x16, 0x28, 0x6f, 0x7e};
    if ((bytes[2] & 0xc7) != 0x05)
        return false;
    if (bytes[1] == 0x8d || bytes[1] == 0x8b)
        return (bytes[0] & 0xf8) == 0x48;
    return memchr(vector_loads, bytes[1], sizeof vector_loads) != NULL;
}

void machine_search_references(const GArray *code, uint64_t start, bool is_fixed, uint64_t low,
                               uint64_t high, GArray *found)
{
    enum { PREFIX = 3, LENGTH = PREFIX + sizeof(int32_t) };
    for (guint at = 0; at + LENGTH <= code->len; at++) {
        const uint8_t *bytes = (const uint8_t *)code->data + at;
        bool relative = is_relative_reference(bytes);
        if (!relative && !is_fixed)
            continue;
        uint64_t address = (relative ? start + at + LENGTH : 0) + constant_at(bytes + PREFIX);
        if (address >= low && address < high)
            g_array_append_val(found, address);
    }
}

void machine_search_jumps(const GArray *code, uint64_t start, GArray *found)
{
    enum { LENGTH = 1 + sizeof(int32_t) };
    for (guint at = 1; at + LENGTH <= code->len; at++) {
        const uint8_t *opcode = (const uint8_t *)code->data + at;
        bool is_conditional = opcode[-1] == 0x0f && (*opcode & 0xf0) == 0x80;
        if (*opcode != 0xe9 && !is_conditional)
            continue;
        uint64_t next = start + at + LENGTH;
        g_array_append_val(found, ((FarJump){next + constant_at(opcode + 1), next}));
    }
}
