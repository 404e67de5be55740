/* What an instruction does to integers, in terms that name no processor. */
#pragma once

#include "common/instruction_classes.h"
#include "machine_code.h"

enum { GENERAL_REGISTERS = 16, STACK_POINTER = 4, FRAME_POINTER = 5, WORD_BYTES = 8 };
enum { NO_REGISTER = 0xff };

typedef enum {
    OPERAND_NONE,
    OPERAND_CONSTANT,
    OPERAND_REGISTER, /* its low bits. A write of 32 clears the rest, and a shorter one keeps it. */
    OPERAND_MEMORY,   /* at base + index * scale + constant */
    OPERAND_IMAGE,    /* memory at the address `constant` of the module, wherever that is loaded */
} OperandKind;

typedef struct {
    uint8_t kind;
    uint8_t base, index, scale; /* `base` is also the register of an OPERAND_REGISTER */
    uint16_t bits;              /* 0 if the extent is not known */
    uint64_t constant;
} EffectOperand;

typedef enum {
    /* It writes what is not known to `changes`, to the flags, and to `to` if that is memory. */
    EFFECT_OTHER,
    EFFECT_NONE,
    EFFECT_MOVE, /* to = left, extended with zeros */
    EFFECT_SIGN_EXTEND,
    EFFECT_ADDRESS, /* to = the address of left */
    EFFECT_SELECT,  /* to = right if the condition holds, else left */
    EFFECT_PUSH,    /* left */
    EFFECT_POP,     /* to */
    EFFECT_LEAVE,   /* the stack pointer becomes the frame pointer, which is then popped */
    EFFECT_CALL,    /* it may write `changes` */
    EFFECT_BRANCH,  /* if the condition holds */
    /* From here on, to = left OP right. Without a `to` they only set the flags. */
    EFFECT_ADD,
    EFFECT_SUBTRACT,
    EFFECT_AND,
    EFFECT_MULTIPLY,
    EFFECT_SHIFT_RIGHT, /* by a constant above 0, as is the next */
    EFFECT_SHIFT_RIGHT_SIGNED,
} EffectKind;

/* What the flags say of the two operands of the subtraction that set them. */
typedef enum {
    TEST_UNKNOWN,
    TEST_EQUAL,
    TEST_LESS, /* signed */
    TEST_GREATER,
    TEST_BELOW, /* unsigned */
    TEST_ABOVE,
    TEST_NEGATIVE, /* their difference is */
} FlagTest;

typedef struct {
    FlagTest test;
    bool is_negated;
} Condition;

typedef enum {
    FLAGS_KEPT,
    FLAGS_LOST,
    FLAGS_OF_RESULT,         /* they tell only whether it is 0, or negative */
    FLAGS_COMPARE_RESULT,    /* with 0 */
    FLAGS_COMPARE_OPERANDS,  /* left with right */
    FLAGS_COMPARE_AS_SIGNED, /* likewise, but TEST_BELOW and TEST_ABOVE mean something else */
    FLAGS_COMPARE_BY_ADDING, /* as that, but TEST_BELOW means its own opposite */
} FlagEffect;

typedef struct {
    uint64_t address;
    EffectKind kind;
    Flow flow; /* unless it goes on or returns, `left` says where to */
    InstructionClass class;
    FlagEffect flags;
    Condition condition;
    EffectOperand to, left, right;
    RegisterSet reads, changes; /* `reads` leaves out those that only form an address */
    uint8_t size;
    uint8_t repeat_counter; /* the register that limits how often it repeats, or NO_REGISTER */
} Effect;

bool effect_decode(const uint8_t *code, size_t size, uint64_t address, Effect *effect);
