#include "movable.h"

#include "decoder.h"

#include <emmintrin.h>
#include <string.h>

static OperationKind kind_of(const ZydisDecodedInstruction *is)
{
    if (is->mnemonic == ZYDIS_MNEMONIC_NOP || is->mnemonic == ZYDIS_MNEMONIC_INT3)
        return OPERATION_FILLER;
    if (is->mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        return OPERATION_BRANCH_MARK;
    if (is->mnemonic == ZYDIS_MNEMONIC_CALL)
        return OPERATION_CALL;
    if (is->mnemonic == ZYDIS_MNEMONIC_JMP)
        return is->raw.imm[0].is_relative ? OPERATION_JUMP : OPERATION_INDIRECT_JUMP;
    if (is->meta.category == ZYDIS_CATEGORY_RET)
        return OPERATION_RETURN;
    return is->raw.imm[0].is_relative ? OPERATION_BRANCH : OPERATION_PLAIN;
}

/* The others, such as loop, jrcxz and xbegin, have no form that reaches a stub. */
static bool is_jcc(const ZydisDecodedInstruction *is)
{
    return (is->opcode & 0xf0) == (is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80);
}

/* A call leaves its address on the stack, the kernel restarts a system call by stepping back to it,
 * and the handler of a deliberate trap looks at where it came from. */
static bool is_movable(const ZydisDecodedInstruction *is, OperationKind kind)
{
    switch (is->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return false;
    default:
        return is->meta.category != ZYDIS_CATEGORY_SYSCALL &&
               is->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
               is->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR &&
               (kind != OPERATION_RETURN || is->mnemonic == ZYDIS_MNEMONIC_RET) &&
               (kind != OPERATION_BRANCH || is_jcc(is));
    }
}

bool operation_decode(const uint8_t *code, size_t size, uint64_t address, Operation *operation)
{
    ZydisDecodedInstruction is;
    if (!decode_without_operands(code, size, &is))
        return false;
    const OperationKind kind = kind_of(&is);
    *operation = (Operation){address, .size = is.length, .kind = (uint8_t)kind,
                             .is_movable = is_movable(&is, kind)};
    memcpy(operation->bytes, code, is.length);
    const uint64_t next = address + is.length;
    if (is.raw.imm[0].is_relative) {
        operation->target = next + (uint64_t)is.raw.imm[0].value.s;
    } else if (is.raw.disp.size == 32 && is.raw.modrm.mod == 0 && is.raw.modrm.rm == 5) {
        operation->target = next + (uint64_t)is.raw.disp.value;
        operation->displacement_at = is.raw.disp.offset;
        operation->takes_address = is.mnemonic == ZYDIS_MNEMONIC_LEA;
        operation->is_movable &= is.address_width == 64;
    } else if (is.raw.disp.size == 32) {
        operation->constant = (uint32_t)is.raw.disp.value;
    }
    if (is.raw.imm[0].size >= 32 && !is.raw.imm[0].is_relative)
        operation->constant = (uint32_t)is.raw.imm[0].value.u;
    return true;
}

bool operation_can_be_undone(const Operation *operation, uint32_t *pushed)
{
    enum { MAX_ALLOCATION = 64 }; /* what lies below it must stay within the red zone */
    const bool has_rex = (operation->bytes[0] & 0xf0) == 0x40;
    const unsigned high = has_rex && (operation->bytes[0] & 1) ? 8 : 0;
    const uint8_t *opcode = operation->bytes + has_rex;
    if ((opcode[0] & 0xf8) == 0x50) {
        *pushed |= 1U << (high + (opcode[0] & 7));
        return true;
    }
    if (opcode[0] == 0x89 && opcode[1] >= 0xc0)
        return *pushed >> (high + (opcode[1] & 7)) & 1;
    return memcmp(operation->bytes, "\x48\x83\xec", 3) == 0 &&
           operation->bytes[3] <= MAX_ALLOCATION;
}

bool operation_is_aimable_call(const Operation *operation)
{
    /* Linkers relax a call through the GOT to a direct one with a prefix. */
    return operation->bytes[0] == 0xe8 || memcmp(operation->bytes, "\x67\xe8", 2) == 0 ||
           memcmp(operation->bytes, "\xff\x15", 2) == 0;
}

static int whole_register(ZydisRegister part)
{
    return (int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static JumpDestination destination_in(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (JumpDestination){DESTINATION_UNKNOWN, .holder = whole_register(operand->reg.value)};
    const bool is_absolute =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RIP;
    return (JumpDestination){DESTINATION_LOADED,
                             .table = is_absolute ? (uint64_t)operand->mem.disp.value : 0};
}

JumpDestination destination_of_jump(const Operation *jump)
{
    Decoding decoded;
    return decode(jump->bytes, jump->size, &decoded) ? destination_in(&decoded.operands[0])
                                                     : (JumpDestination){0};
}

static bool writes(const Decoding *decoded, int holder)
{
    for (int i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            whole_register(operand->reg.value) == holder)
            return true;
    }
    return false;
}

void destination_trace_back(JumpDestination *destination, const Operation *earlier)
{
    Decoding decoded;
    if (!decode(earlier->bytes, earlier->size, &decoded) || !writes(&decoded, destination->holder))
        return;
    const ZydisMnemonic mnemonic = decoded.is.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        *destination = destination_in(&decoded.operands[1]);
    else if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB ||
             (mnemonic == ZYDIS_MNEMONIC_LEA && !earlier->displacement_at))
        destination->kind = DESTINATION_SUM;
    else
        destination->kind = DESTINATION_LOADED;
}

static __m128i matches(__m128i bytes, uint8_t mask, uint8_t value)
{
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

static void add_reference(const uint8_t *code, uint64_t address, GArray *found)
{
    const bool is_absolute = code[0] == 0xc7 || (code[0] & 0xf8) == 0xb8;
    const size_t opcode_size = code[0] == 0x0f || code[0] == 0x8d || code[0] == 0xc7 ? 2 : 1;
    int32_t operand = 0;
    memcpy(&operand, code + opcode_size, sizeof operand);
    const uint64_t base = is_absolute ? 0 : address + opcode_size + sizeof operand;
    const CodeReference reference = {address, base + (uint64_t)operand,
                                     code[0] == 0xe9 || code[0] == 0x0f ? REFERENCE_JUMP
                                     : code[0] == 0xe8                  ? REFERENCE_CALL
                                                                        : REFERENCE_ADDRESS};
    g_array_append_val(found, reference);
}

void code_references_search(const uint8_t *code, size_t size, uint64_t address, bool is_fixed,
                            GArray *found)
{
    for (size_t at = 0; at < size; at += sizeof(__m128i)) {
        const __m128i first = _mm_loadu_si128((const void *)(code + at));
        const __m128i second = _mm_loadu_si128((const void *)(code + at + 1));
        const __m128i call_or_jmp = matches(first, 0xfe, 0xe8);
        const __m128i jcc = matches(first, 0xff, 0x0f) & matches(second, 0xf0, 0x80);
        const __m128i lea = matches(first, 0xff, 0x8d) & matches(second, 0xc7, 0x05);
        __m128i any = call_or_jmp | jcc | lea;
        if (is_fixed) /* a mov of an immediate to a register */
            any |= matches(first, 0xf8, 0xb8) |
                   (matches(first, 0xff, 0xc7) & matches(second, 0xf8, 0xc0));
        for (unsigned hits = (unsigned)_mm_movemask_epi8(any); hits; hits &= hits - 1) {
            const size_t hit = at + (size_t)__builtin_ctz(hits);
            add_reference(code + hit, address + hit, found);
        }
    }
}
