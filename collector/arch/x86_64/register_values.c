#include "register_values.h"

#include "decoder.h"

#include <string.h>

enum { RAX = 0, RDX = 2, RDI = 7 };
enum { ARGUMENTS = 0x03c6, RESULTS = 1 << RAX | 1 << RDX };
enum { WORD = 8, MAX_SLOTS = 4096 };

typedef enum {
    STEP_OTHER,
    STEP_ADD,    /* base + index + displacement, of which either register may be missing */
    STEP_LOAD,   /* `width` bytes from there */
    STEP_EXTEND, /* the sign of the base's lower half */
} StepAction;

static uint64_t scramble(uint64_t name)
{
    name = (name ^ name >> 31) * 0xbf58476d1ce4e5b9 + 1;
    return (name ^ name >> 29) * 0x94d049bb133111eb;
}

static RegisterValue opaque(uint64_t place, unsigned number)
{
    return (RegisterValue){.name = scramble(scramble(place) + number)};
}

static int8_t register_in(const ZydisDecodedOperand *operand)
{
    return (int8_t)(operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                                 : -1);
}

static void take_address(ValueStep *step, const Decoding *decoded, const ZydisDecodedOperand *from,
                         StepAction action)
{
    if (from->mem.segment == ZYDIS_REGISTER_FS || from->mem.segment == ZYDIS_REGISTER_GS ||
        decoded->is.address_width != 64 || (action == STEP_ADD && from->mem.scale > 1))
        return;
    step->action = (uint8_t)action;
    step->width = (uint8_t)(from->size / 8);
    step->base = (int8_t)number_of(from->mem.base);
    step->index = (int8_t)number_of(from->mem.index);
    step->displacement = (uint64_t)from->mem.disp.value;
    if (from->mem.base == ZYDIS_REGISTER_RIP)
        step->displacement += step->address + decoded->is.length;
}

static void take_source(ValueStep *step, const Decoding *decoded, const ZydisDecodedOperand *from)
{
    const bool is_wide = decoded->is.operand_width == 64;
    if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        take_address(step, decoded, from, STEP_LOAD);
    } else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        step->action = STEP_ADD;
        step->displacement = is_wide ? from->imm.value.u : (uint32_t)from->imm.value.u;
    } else if (register_in(from) >= 0 && is_wide) {
        step->action = from->size == 64 ? STEP_ADD : STEP_EXTEND;
        step->base = register_in(from);
    }
}

static void take_sum(ValueStep *step, const ZydisDecodedOperand *added)
{
    if (added->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return;
    step->action = STEP_ADD;
    step->base = step->destination;
    step->index = register_in(added);
    step->displacement = step->index < 0 ? added->imm.value.u : 0;
}

static RegisterSet set_of(int number)
{
    return (RegisterSet)(number < 0 ? 0 : 1 << number);
}

static RegisterSet registers_read(const Decoding *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_RET)
        return RESULTS;
    if (mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return CALLER_SAVED_REGISTERS;
    if (mnemonic == ZYDIS_MNEMONIC_NOP ||
        (mnemonic == ZYDIS_MNEMONIC_XOR && register_in(&operands[0]) >= 0 &&
         register_in(&operands[0]) == register_in(&operands[1])))
        return 0;
    RegisterSet reads = 0;
    for (int i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            reads |= set_of(number_of(operand->mem.base)) | set_of(number_of(operand->mem.index));
        else if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE)
            reads |= set_of(register_in(operand));
    }
    return reads;
}

ValueStep value_step_decode(const Operation *operation)
{
    ValueStep step = {operation->address, .destination = -1, .base = -1, .index = -1};
    Decoding decoded;
    if (!decode(operation->bytes, operation->size, &decoded))
        return step;
    const ZydisDecodedOperand *operands = decoded.operands;
    const ZydisMnemonic mnemonic = decoded.is.mnemonic;
    step.reads = registers_read(&decoded);
    if (mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_JMP) {
        step.changes = mnemonic == ZYDIS_MNEMONIC_CALL ? CALLER_SAVED_REGISTERS : 0;
        take_source(&step, &decoded, &operands[0]);
        return step;
    }
    for (int i = 0; i < decoded.is.operand_count; i++) {
        const int8_t number = register_in(&operands[i]);
        if (number >= 0 && (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            step.changes |= (RegisterSet)(1 << number);
    }
    if (mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        step.changes |= 1 << RAX;
    if (step.changes == 0 || register_in(&operands[0]) < 0 || operands[0].size < 32)
        return step;
    step.destination = register_in(&operands[0]);
    if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
        mnemonic == ZYDIS_MNEMONIC_CDQE)
        take_source(&step, &decoded, &operands[1]);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && operands[0].size == 64)
        take_address(&step, &decoded, &operands[1], STEP_ADD);
    else if (mnemonic == ZYDIS_MNEMONIC_ADD && operands[0].size == 64)
        take_sum(&step, &operands[1]);
    if (step.action == STEP_OTHER)
        step.destination = -1;
    return step;
}

static bool is_copy(const ValueStep *step)
{
    return step->destination >= 0 && step->action == STEP_ADD && step->index < 0 &&
           step->displacement == 0;
}

RegisterSet value_step_destination(const ValueStep *step)
{
    return set_of(step->destination);
}

RegisterSet value_step_uses(const ValueStep *step, bool is_call)
{
    return is_copy(step) ? 0 : step->reads | (is_call ? ARGUMENTS : 0);
}

RegisterSet value_step_holders(const ValueStep *step, RegisterSet holders)
{
    const bool is_copied = is_copy(step) && holders & set_of(step->base);
    return (RegisterSet)(holders & ~step->changes) | (is_copied ? set_of(step->destination) : 0);
}

RegisterSet argument_register(unsigned position)
{
    return set_of(ARGUMENT_NUMBERS[position]);
}

RegisterValues register_values_at_entry(void)
{
    RegisterValues values;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        values.in[i] = opaque(0, i);
    return values;
}

static RegisterValue operand_value(const RegisterValues *values, int number)
{
    return number < 0 ? (RegisterValue){.kind = VALUE_CONSTANT} : values->in[number];
}

static bool is_offset_from(RegisterValue offset, RegisterValue table)
{
    return offset.kind == VALUE_TABLE_OFFSET && table.kind == VALUE_CONSTANT &&
           offset.source == table.name;
}

static RegisterValue add(RegisterValue base, RegisterValue index, const ValueStep *step)
{
    const uint64_t name = base.name + index.name + step->displacement;
    if (step->index < 0 && step->displacement == 0)
        return base;
    if (step->displacement == 0 && (is_offset_from(base, index) || is_offset_from(index, base)))
        return (RegisterValue){name, base.source | index.source, VALUE_TABLE_RELATIVE};
    const bool is_constant = base.kind == VALUE_CONSTANT && index.kind == VALUE_CONSTANT;
    return (RegisterValue){name, .kind = is_constant ? VALUE_CONSTANT : VALUE_OPAQUE};
}

static RegisterValue load(RegisterValue base, RegisterValue index, const ValueStep *step)
{
    const uint64_t address = base.name + step->displacement;
    const RegisterValue unknown = opaque(step->address, GENERAL_REGISTERS);
    if (step->index < 0)
        return step->width == WORD
                   ? (RegisterValue){scramble(address), address,
                                     base.kind == VALUE_CONSTANT ? VALUE_GLOBAL : VALUE_LOADED}
                   : unknown;
    if (base.kind != VALUE_CONSTANT && index.kind != VALUE_CONSTANT)
        return unknown;
    return (RegisterValue){unknown.name,
                           base.kind == VALUE_CONSTANT ? address : index.name + step->displacement,
                           step->width == WORD ? VALUE_TABLE_WORD : VALUE_TABLE_OFFSET};
}

RegisterValue register_values_target(const RegisterValues *values, const ValueStep *step)
{
    const RegisterValue base = operand_value(values, step->base);
    const RegisterValue index = operand_value(values, step->index);
    if (step->action == STEP_ADD)
        return add(base, index, step);
    if (step->action == STEP_LOAD)
        return load(base, index, step);
    return step->action == STEP_EXTEND && base.kind == VALUE_TABLE_OFFSET
               ? base
               : opaque(step->address, GENERAL_REGISTERS);
}

void register_values_apply(RegisterValues *values, const ValueStep *step)
{
    if (step->destination >= 0) {
        values->in[step->destination] = register_values_target(values, step);
        return;
    }
    for (unsigned left = step->changes; left; left &= left - 1) {
        const unsigned number = (unsigned)__builtin_ctz(left);
        values->in[number] = opaque(step->address, number);
    }
}

static bool are_alike(RegisterValue a, RegisterValue b)
{
    return a.kind == b.kind && a.source == b.source &&
           (a.name == b.name || a.kind >= VALUE_TABLE_WORD);
}

bool register_values_join(RegisterValues *values, const RegisterValues *other, uint64_t join)
{
    bool changed = false;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++) {
        if (are_alike(values->in[i], other->in[i]))
            continue;
        const RegisterValue forgotten = opaque(~join, i);
        changed |= !are_alike(values->in[i], forgotten);
        values->in[i] = forgotten;
    }
    return changed;
}

RegisterValue register_values_argument(const RegisterValues *values, unsigned position)
{
    return values->in[ARGUMENT_NUMBERS[position]];
}

/* The object is the second argument where the first is the place for the result. */
bool register_values_find_virtual(const RegisterValues *values, RegisterValue target,
                                  VirtualCall *call)
{
    for (unsigned position = 0; target.kind == VALUE_LOADED && position < 2; position++) {
        const uint64_t object = register_values_argument(values, position).name;
        const uint64_t offset = target.source - scramble(object);
        if (offset % WORD == 0 && offset / WORD < MAX_SLOTS) {
            *call = (VirtualCall){(uint32_t)(offset / WORD),
                                  position == 0 && object == opaque(0, RDI).name};
            return true;
        }
    }
    return false;
}

bool operation_is_trap(const Operation *operation)
{
    return operation->bytes[0] == 0xf4 || memcmp(operation->bytes, "\x0f\x0b", 2) == 0;
}

/* After the call comes a loop that catches speculation: pause and lfence. */
bool code_is_retpoline(const uint8_t *code, size_t size)
{
    static const uint8_t trap[] = {0xf3, 0x90, 0x0f, 0xae, 0xe8};
    return size >= NEAR_JUMP_BYTES + sizeof trap && code[0] == 0xe8 &&
           memcmp(code + NEAR_JUMP_BYTES, trap, sizeof trap) == 0;
}
