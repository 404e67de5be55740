/* How to get from a frame to its caller's, on x86-64. Rules are read from unwind data, and
 * the shim applies them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* DWARF's register numbers. */
enum { REGISTER_RBX = 3, REGISTER_RBP = 6, REGISTER_RSP = 7, REGISTER_COUNT = 16 };
#define CALLEE_SAVED_NUMBERS REGISTER_RBX, REGISTER_RBP, 12, 13, 14, 15

typedef enum {
    RULE_CUT,       /* no unwind data, or none that a rule can express */
    RULE_OUTERMOST, /* the stack is whole and ends here */
    RULE_OFFSET,    /* frame address = base + offset */
    RULE_INDIRECT,  /* frame address = *(base + offset) + addend */
    RULE_SIGNAL,    /* the stack pointer is at the kernel's ucontext_t */
} RuleKind;

typedef enum {
    SAVED_NOT,      /* the register still has the caller's value */
    SAVED_LOST,     /* the caller's value cannot be had */
    SAVED_AT_FRAME, /* at frame address + offset */
    SAVED_AT_RBP,   /* at this frame's rbp + offset */
} SavedKind;

typedef struct {
    int32_t kind : 4; /* SavedKind */
    int32_t offset : 28;
} SavedRegister;

/* The frame address is the caller's stack pointer; the return address lies just below it. */
typedef struct {
    uint8_t kind; /* RuleKind */
    uint8_t base; /* a register */
    int16_t addend;
    int32_t offset;
    SavedRegister rbp, rbx;
    uint16_t saved_words;  /* a bit for each word that holds a callee-saved register */
    bool is_frame_pointer; /* it comes from no unwind data, but from a runtime's convention */
} Rule;

static inline Rule rule_of_frame_pointer(void)
{
    return (Rule){RULE_OFFSET,
                  REGISTER_RBP,
                  .offset = 16,
                  .rbp = {SAVED_AT_FRAME, -16},
                  .rbx.kind = SAVED_LOST,
                  .is_frame_pointer = true};
}

/* Bit 0 stands for the word below the return address, and the others for those below that. */
static inline uint64_t rule_saved_word(uint64_t frame_address, uint32_t bit)
{
    return frame_address - (2 + (uint64_t)bit) * sizeof(uint64_t);
}

/* A callee-saved register lies at this offset from the frame address. */
static inline void rule_note_saved_word(Rule *rule, int64_t offset)
{
    for (uint32_t bit = 0; bit < 8 * sizeof rule->saved_words; bit++)
        if (rule_saved_word(0, bit) == (uint64_t)offset)
            rule->saved_words |= (uint16_t)(1 << bit);
}

enum { CONTEXT_BASE_BYTES = 7 };

/* Whether a function begins as glibc's __start_context does: perhaps with endbr64, and then by
 * moving rbx to rsp. */
static inline bool code_is_context_base(const uint8_t code[CONTEXT_BASE_BYTES])
{
    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa)
        code += 4;
    return code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xdc;
}
