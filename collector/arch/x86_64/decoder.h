/* Private to this folder. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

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
