#include "effects.h"

#include "decoder.h"

enum { RCX = 1, ALL_BUT_STACK_POINTER = 0xffff & ~(1 << STACK_POINTER) };

static bool is_one_of(int value, const int *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == value)
            return true;
    return false;
}

#define IS_ONE_OF(value, ...) \
    is_one_of((int)(value), (const int[]){__VA_ARGS__}, G_N_ELEMENTS(((const int[]){__VA_ARGS__})))

static uint8_t register_or_none(ZydisRegister name)
{
    return name == ZYDIS_REGISTER_NONE ? NO_REGISTER : (uint8_t)number_of(name);
}

static EffectOperand constant(uint64_t value)
{
    return (EffectOperand){OPERAND_CONSTANT, .bits = 64, .constant = value};
}

/* With a segment, a short address or a vector of indexes, only the base is of use. */
static bool is_plain_address(const Decoding *decoded, const ZydisDecodedOperand *operand)
{
    return decoded->is.address_width == 64 && operand->mem.segment != ZYDIS_REGISTER_FS &&
           operand->mem.segment != ZYDIS_REGISTER_GS &&
           IS_ONE_OF(operand->mem.type, ZYDIS_MEMOP_TYPE_MEM, ZYDIS_MEMOP_TYPE_AGEN);
}

static EffectOperand memory_operand(const Decoding *decoded, const ZydisDecodedOperand *operand,
                                    uint64_t next)
{
    const uint64_t offset = (uint64_t)operand->mem.disp.value;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return (EffectOperand){OPERAND_IMAGE, .bits = operand->size, .constant = next + offset};
    return (EffectOperand){OPERAND_MEMORY,
                           register_or_none(operand->mem.base),
                           register_or_none(operand->mem.index),
                           operand->mem.scale,
                           is_plain_address(decoded, operand) ? operand->size : 0,
                           offset};
}

/* OPERAND_NONE for one that is not modelled, such as ah. */
static EffectOperand read_operand(const Decoding *decoded, int index, uint64_t next)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    if (index >= decoded->is.operand_count)
        return (EffectOperand){0};
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant(operand->imm.value.u + (operand->imm.is_relative ? next : 0));
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_plain_address(decoded, operand))
        return memory_operand(decoded, operand, next);
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || number_of(operand->reg.value) < 0 ||
        (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
        return (EffectOperand){0};
    return (EffectOperand){OPERAND_REGISTER, (uint8_t)number_of(operand->reg.value),
                           .bits = operand->size};
}

static Condition read_condition(const ZydisDecodedInstruction *is)
{
    /* By bits 1 to 3 of the opcode: o, b, e, be, s, p, l, le. Bit 0 negates. */
    static const Condition conditions[] = {
        {TEST_UNKNOWN, false},  {TEST_BELOW, false},   {TEST_EQUAL, false}, {TEST_ABOVE, true},
        {TEST_NEGATIVE, false}, {TEST_UNKNOWN, false}, {TEST_LESS, false},  {TEST_GREATER, true}};
    Condition condition = conditions[is->opcode >> 1 & 7];
    condition.is_negated ^= is->opcode & 1;
    return condition;
}

static bool is_conditional_jump(const ZydisDecodedInstruction *is)
{
    return is->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           is->opcode >> 4 == (is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 7 : 8);
}

static bool has_vector_register(const Decoding *decoded)
{
    for (int i = 0; i < decoded->is.operand_count; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            IS_ONE_OF(ZydisRegisterGetClass(decoded->operands[i].reg.value), ZYDIS_REGCLASS_X87,
                      ZYDIS_REGCLASS_MMX, ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_YMM,
                      ZYDIS_REGCLASS_ZMM, ZYDIS_REGCLASS_MASK))
            return true;
    return false;
}

static InstructionClass classify(const Decoding *decoded, bool loads, bool stores)
{
    const ZydisInstructionCategory category = decoded->is.meta.category;
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    if (IS_ONE_OF(category, ZYDIS_CATEGORY_SYSCALL, ZYDIS_CATEGORY_INTERRUPT,
                  ZYDIS_CATEGORY_SYSTEM) ||
        mnemonic == ZYDIS_MNEMONIC_CPUID)
        return CLASS_SYSTEM;
    if (decoded->is.attributes & ZYDIS_ATTRIB_HAS_LOCK || mnemonic == ZYDIS_MNEMONIC_MFENCE ||
        (mnemonic == ZYDIS_MNEMONIC_XCHG && stores))
        return CLASS_ATOMIC;
    if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET)
        return CLASS_CALL;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
        return CLASS_BRANCH;
    if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV)
        return CLASS_DIVIDE;
    if (IS_ONE_OF(mnemonic, ZYDIS_MNEMONIC_MUL, ZYDIS_MNEMONIC_IMUL, ZYDIS_MNEMONIC_MULX))
        return CLASS_MULTIPLY;
    return has_vector_register(decoded) ? CLASS_VECTOR
           : stores                     ? CLASS_STORE
           : loads                      ? CLASS_LOAD
                                        : CLASS_SIMPLE;
}

/* What is true of any instruction, from the decoder's tables. */
static void describe_generally(const Decoding *decoded, uint64_t next, Effect *effect)
{
    bool loads = false, stores = false;
    for (int i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        const bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        const bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            const int number = number_of(operand->reg.value);
            const RegisterSet bit = (RegisterSet)(number < 0 ? 0 : 1 << number);
            effect->changes |= writes ? bit : 0;
            effect->reads |= reads ? bit : 0;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            loads |= reads;
            stores |= writes;
            if (writes)
                effect->to = memory_operand(decoded, operand, next);
        }
    }
    const ZydisAccessedFlags *flags = decoded->is.cpu_flags;
    const bool sets_flags =
        flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    effect->flags = sets_flags ? FLAGS_LOST : FLAGS_KEPT;
    effect->class = classify(decoded, loads, stores);
    /* These write beyond their operand. */
    if (IS_ONE_OF(decoded->is.meta.category, ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_XSAVE,
                  ZYDIS_CATEGORY_XSAVEOPT, ZYDIS_CATEGORY_PUSH, ZYDIS_CATEGORY_POP) &&
        effect->to.bits > 8)
        effect->to.bits = 0;
    if (decoded->is.attributes &
            (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE) &&
        effect->changes >> RCX & 1)
        effect->repeat_counter = RCX;
    if (decoded->is.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        effect->to.bits = 0;
        effect->changes |= 1 << 6 | 1 << 7; /* rsi and rdi, which some tables leave out */
    }
    if (effect->class == CLASS_SYSTEM) {
        effect->changes |= CALLER_SAVED_REGISTERS;
        effect->flags = FLAGS_LOST;
    }
}

typedef struct {
    EffectKind kind;
    FlagEffect flags;
    EffectOperand to, left, right;
} Meaning;

static Meaning shift_meaning(ZydisMnemonic mnemonic, EffectOperand first, EffectOperand second)
{
    if (second.kind != OPERAND_CONSTANT || second.constant == 0 || second.constant >= first.bits)
        return (Meaning){0};
    if (mnemonic == ZYDIS_MNEMONIC_SHL)
        return (Meaning){EFFECT_MULTIPLY, FLAGS_OF_RESULT, first, first,
                         constant(UINT64_C(1) << second.constant)};
    return (Meaning){mnemonic == ZYDIS_MNEMONIC_SHR ? EFFECT_SHIFT_RIGHT
                                                    : EFFECT_SHIFT_RIGHT_SIGNED,
                     FLAGS_OF_RESULT, first, first, second};
}

/* But for the carry, adding a constant sets the flags as subtracting its negative does. */
static Meaning addition_meaning(EffectOperand first, EffectOperand second, FlagEffect flags)
{
    if (second.kind == OPERAND_CONSTANT && first.bits > 0 && first.bits <= 64 &&
        second.constant << (64 - first.bits) << 1 != 0) /* neither 0 nor the least */
        return (Meaning){EFFECT_SUBTRACT, flags, first, first, constant(-second.constant)};
    return (Meaning){EFFECT_ADD, FLAGS_OF_RESULT, first, first, second};
}

static Meaning find_meaning(const Decoding *decoded, uint64_t next)
{
    const EffectOperand first = read_operand(decoded, 0, next), none = {0};
    const EffectOperand second = read_operand(decoded, 1, next), zero = constant(0);
    const bool is_one_register = first.kind == OPERAND_REGISTER &&
                                 second.kind == OPERAND_REGISTER && first.base == second.base;
    const int operands = decoded->is.operand_count_visible;
    if (decoded->is.meta.category == ZYDIS_CATEGORY_CMOV)
        return (Meaning){EFFECT_SELECT, FLAGS_KEPT, first, first, second};
    switch (decoded->is.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return (Meaning){EFFECT_MOVE, FLAGS_KEPT, first, second, zero};
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_CWDE:
        return (Meaning){EFFECT_SIGN_EXTEND, FLAGS_KEPT, first, second, zero};
    case ZYDIS_MNEMONIC_LEA:
        return (Meaning){EFFECT_ADDRESS, FLAGS_KEPT, first, second, zero};
    case ZYDIS_MNEMONIC_ADD:
        return addition_meaning(first, second, FLAGS_COMPARE_BY_ADDING);
    case ZYDIS_MNEMONIC_INC:
        return addition_meaning(first, constant(1), FLAGS_COMPARE_AS_SIGNED);
    case ZYDIS_MNEMONIC_DEC:
        return addition_meaning(first, constant(UINT64_MAX), FLAGS_COMPARE_AS_SIGNED);
    case ZYDIS_MNEMONIC_SUB:
        return (Meaning){EFFECT_SUBTRACT, FLAGS_COMPARE_OPERANDS, first, first, second};
    case ZYDIS_MNEMONIC_CMP:
        return (Meaning){EFFECT_SUBTRACT, FLAGS_COMPARE_OPERANDS, none, first, second};
    case ZYDIS_MNEMONIC_NEG:
        return (Meaning){EFFECT_SUBTRACT, FLAGS_COMPARE_OPERANDS, first, zero, first};
    case ZYDIS_MNEMONIC_NOT:
        return (Meaning){EFFECT_SUBTRACT, FLAGS_KEPT, first, constant(UINT64_MAX), first};
    case ZYDIS_MNEMONIC_AND:
        return (Meaning){EFFECT_AND, FLAGS_COMPARE_RESULT, first, first, second};
    case ZYDIS_MNEMONIC_TEST:
        return (Meaning){EFFECT_AND, FLAGS_COMPARE_RESULT, none, first, second};
    case ZYDIS_MNEMONIC_XOR:
        return is_one_register ? (Meaning){EFFECT_MOVE, FLAGS_LOST, first, zero, zero}
                               : (Meaning){0};
    case ZYDIS_MNEMONIC_IMUL:
        return operands == 1 ? (Meaning){0}
                             : (Meaning){EFFECT_MULTIPLY, FLAGS_LOST, first, second,
                                         operands == 2 ? first : read_operand(decoded, 2, next)};
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return shift_meaning(decoded->is.mnemonic, first, second);
    case ZYDIS_MNEMONIC_PUSH:
        return (Meaning){decoded->is.operand_width == 64 ? EFFECT_PUSH : EFFECT_OTHER, FLAGS_KEPT,
                         none, first, zero};
    case ZYDIS_MNEMONIC_POP:
        return (Meaning){first.kind == OPERAND_REGISTER && first.bits == 64 ? EFFECT_POP
                                                                            : EFFECT_OTHER,
                         FLAGS_KEPT, first, zero, zero};
    case ZYDIS_MNEMONIC_LEAVE:
        return (Meaning){EFFECT_LEAVE, FLAGS_KEPT, none, zero, zero};
    case ZYDIS_MNEMONIC_NOP:
        return (Meaning){EFFECT_NONE, FLAGS_KEPT, none, zero, zero};
    default:
        return (Meaning){0};
    }
}

bool effect_decode(const uint8_t *code, size_t size, uint64_t address, Effect *effect)
{
    Decoding decoded;
    if (!decode(code, size, &decoded))
        return false;
    const uint64_t next = address + decoded.is.length;
    *effect = (Effect){address, .size = decoded.is.length, .repeat_counter = NO_REGISTER};
    describe_generally(&decoded, next, effect);
    effect->flow = flow_of(&decoded);
    if (effect->flow != FLOW_ON)
        effect->left = read_operand(&decoded, 0, next);
    if (effect->flow == FLOW_CALL) {
        effect->kind = EFFECT_CALL;
        effect->changes = CALLER_SAVED_REGISTERS;
        effect->flags = FLAGS_LOST;
        return true;
    }
    if (effect->flow == FLOW_BRANCH && is_conditional_jump(&decoded.is)) {
        effect->kind = EFFECT_BRANCH;
        effect->condition = read_condition(&decoded.is);
        return true;
    }
    const Meaning meaning = find_meaning(&decoded, next);
    const bool lacks_destination =
        !meaning.to.kind && effect->changes & ALL_BUT_STACK_POINTER && meaning.kind != EFFECT_LEAVE;
    if (!meaning.kind || !meaning.left.kind || !meaning.right.kind || lacks_destination)
        return true;
    if (meaning.kind == EFFECT_NONE)
        effect->class = CLASS_SIMPLE;
    if (meaning.kind == EFFECT_SELECT)
        effect->condition = read_condition(&decoded.is);
    effect->kind = meaning.kind;
    effect->flags = meaning.flags;
    effect->to = meaning.to;
    effect->left = meaning.left;
    effect->right = meaning.right;
    return true;
}
