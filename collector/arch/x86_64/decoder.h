/* Private to this folder. */
#pragma once

#include "control_transfer.h"

#include <Zydis/Zydis.h>
#include <stdbool.h>

_Static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) >= 4, "Heddle needs Zydis 4.0 or later");

typedef struct {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoding;

static inline bool decode(const uint8_t *bytes, size_t size, Decoding *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->is, decoded->operands));
}

/* Quicker, as it leaves out the operands. */
static inline bool decode_without_operands(const void *bytes, size_t size,
                                           ZydisDecodedInstruction *is)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, is));
}

/* The number of the 64-bit register that this is, or is a part of; -1 for other kinds. */
static inline int number_of(ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

static inline Flow flow_of(const Decoding *decoded)
{
    static const uint8_t flows[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
        [ZYDIS_CATEGORY_CALL] = FLOW_CALL,
        [ZYDIS_CATEGORY_UNCOND_BR] = FLOW_JUMP,
        [ZYDIS_CATEGORY_COND_BR] = FLOW_BRANCH,
        [ZYDIS_CATEGORY_RET] = FLOW_RETURN};
    return flows[decoded->is.meta.category];
}
