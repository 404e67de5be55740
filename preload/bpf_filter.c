#include "preload/bpf_filter.h"

#include "elf_abi.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stddef.h>

#define WORDS_OF(field)                                           \
    (((1U << sizeof((struct seccomp_data *)NULL)->field / 4) - 1) \
     << offsetof(struct seccomp_data, field) / 4)

static uint32_t compute(uint32_t operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return operand ? a / operand : 0;
    case BPF_AND:
        return a & operand;
    case BPF_OR:
        return a | operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << (operand & 31);
    case BPF_RSH:
        return a >> (operand & 31);
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return a == operand ? step->jt : step->jf;
    case BPF_JGT:
        return a > operand ? step->jt : step->jf;
    case BPF_JGE:
        return a >= operand ? step->jt : step->jf;
    case BPF_JSET:
        return a & operand ? step->jt : step->jf;
    default:
        return step->k;
    }
}

typedef union {
    struct seccomp_data call;
    uint32_t words[sizeof(struct seccomp_data) / 4];
} BpfInput;

static uint32_t load(const struct sock_filter *step, const BpfInput *input, const uint32_t *memory)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return input->words[step->k % sizeof *input / 4];
    case BPF_MEM:
        return memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof *input;
    default:
        return step->k;
    }
}

/* Sets a bit in `*words_read` for each word of the input that the verdict depends on. */
static uint32_t run(const BpfFilter *filter, const BpfInput *input, uint32_t *words_read)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t at = 0; at < filter->length; at++) {
        const struct sock_filter *step = &filter->code[at];
        const uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, input, memory);
            if (BPF_MODE(step->code) == BPF_ABS)
                *words_read |= 1U << step->k % sizeof *input / 4;
            break;
        case BPF_LDX:
            x = load(step, input, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            a = compute(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        default:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
        }
    }
    /* The kernel refuses a filter that can run off its end. */
    return SECCOMP_RET_ALLOW;
}

bool bpf_filter_allows(BpfFilter *filter, long number, const long *arguments)
{
    _Atomic uint64_t *remembered =
        (unsigned long)number < REMEMBERED_CALLS ? &filter->always_allowed[number / 64] : NULL;
    const uint64_t bit = UINT64_C(1) << (number & 63);
    if (remembered && atomic_load_explicit(remembered, memory_order_relaxed) & bit)
        return true;
    BpfInput input = {.call = {.nr = (int)number, .arch = SECCOMP_ARCHITECTURE}};
    for (size_t i = 0; i < sizeof input.call.args / sizeof *input.call.args; i++)
        input.call.args[i] = (uint64_t)arguments[i];
    uint32_t words_read = 0;
    const uint32_t action = run(filter, &input, &words_read) & SECCOMP_RET_ACTION_FULL;
    if ((action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG) ||
        words_read & WORDS_OF(instruction_pointer))
        return false;
    if (remembered && !(words_read & WORDS_OF(args)))
        *remembered |= bit;
    return true;
}
