/* The routine that stubs call. It makes a ProbeFrame, and has two functions in C do the work. */
#pragma once

#include "cpu.h"
#include "probe_frame.h"

#include <cpuid.h>

_Static_assert(offsetof(ProbeFrame, rbp) == 120 && offsetof(ProbeFrame, arguments) == 40 &&
                   offsetof(ProbeFrame, return_address) - offsetof(ProbeFrame, word) ==
                       PROBE_STUB_BYTES_PUSHED,
               "CPU_PROBE_ROUTINE knows these");

/* The slow way saves xmm0 to xmm15. Nothing that the shim calls uses the x87 stack, the mask
 * registers or zmm16 to zmm31, but a loader that was built for AVX clears the upper bits of the
 * first sixteen. They are seldom in use at a call. If they may be, xsave keeps them, for which a
 * small stack may have no room. */
typedef struct {
    uint32_t upper_components; /* for xsave; 0 if there are no upper bits */
    uint32_t bytes;            /* that xsave needs */
    uint32_t tells_use;        /* xgetbv can say which components are in use */
} VectorState;

static inline VectorState cpu_vector_state(void)
{
    enum { AVX = 2, ZMM_HIGH_HALVES = 6, XSAVE_LEAF = 0xd, HAS_XGETBV_1 = 1 << 2 };
    uint32_t a = 0, b = 0, c = 0, d = 0, enabled = 0;
    __cpuid(1, a, b, c, d);
    if (c & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
    VectorState state = {.upper_components = enabled & (1 << AVX | 1 << ZMM_HIGH_HALVES)};
    if (!state.upper_components)
        return state;
    __cpuid_count(XSAVE_LEAF, enabled & 1 << ZMM_HIGH_HALVES ? ZMM_HIGH_HALVES : AVX, a, b, c, d);
    state.bytes = a + b;
    __cpuid_count(XSAVE_LEAF, 1, a, b, c, d);
    state.tells_use = a & HAS_XGETBV_1;
    return state;
}

/* A walk and the search for context pointers begin at a wrapper's frame, with the callee-saved
 * registers below it. These lay one out in the red zone, and put back what was there. */
typedef struct {
    uint64_t words[1 + PUSHED_REGISTERS];
} BorrowedWords;

INLINE uint64_t *probe_frame_below_return(ProbeFrame *frame, size_t words)
{
    return frame->red_zone + RED_ZONE_BYTES / sizeof(uint64_t) - words;
}

INLINE const WrapperFrame *probe_frame_borrow(ProbeFrame *frame, bool with_registers,
                                              BorrowedWords *borrowed)
{
    for (size_t i = 0; i < 1 + (with_registers ? PUSHED_REGISTERS : 0); i++) {
        uint64_t *place = probe_frame_below_return(frame, 1 + i);
        borrowed->words[i] = *place;
        *place = i ? frame->callee_saved[i - 1] : frame->rbp;
    }
    return (const WrapperFrame *)((uintptr_t)&frame->return_address - sizeof frame->rbp);
}

INLINE void probe_frame_give_back(ProbeFrame *frame, bool with_registers,
                                  const BorrowedWords *borrowed)
{
    for (size_t i = 0; i < 1 + (with_registers ? PUSHED_REGISTERS : 0); i++)
        *probe_frame_below_return(frame, 1 + i) = borrowed->words[i];
}

/* Of the registers that reach a function unchanged from a tail jump, even by way of the loader. */
INLINE uint64_t probe_frame_digest(const ProbeFrame *frame)
{
    uint64_t digest = frame->result + frame->rbp * 0x9e3779b97f4a7c15;
    for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
        digest = (digest << 7 | digest >> 57) + frame->arguments[i];
    for (size_t i = 0; i < PUSHED_REGISTERS; i++)
        digest = (digest << 7 | digest >> 57) + frame->callee_saved[i];
    return digest;
}

/* `gate` is a pointer to a word that is 0 while nothing is recorded. `quickly` gets the ProbeFrame,
 * and may use general registers alone. If it returns false, `slowly` gets the same, and may use
 * all. `state` is a VectorState. lahf and sahf keep five flags, and seto the sixth; popf is far
 * slower. */
#define CPU_PROBE_ROUTINE(gate, quickly, slowly, state)                        \
    __asm__(".pushsection .text\n"                                             \
            ".p2align 4\n"                                                     \
            ".globl " PROBE_ROUTINE_SYMBOL "\n"                                \
            ".protected " PROBE_ROUTINE_SYMBOL "\n"                            \
            ".type " PROBE_ROUTINE_SYMBOL ", @function\n" PROBE_ROUTINE_SYMBOL \
            ": .cfi_startproc\n"                                               \
            "endbr64\n"                                                        \
            "push %rbp\n"                                                      \
            ".cfi_adjust_cfa_offset 8\n"                                       \
            ".cfi_offset %rbp, -16\n"                                          \
            "mov %rsp, %rbp\n"                                                 \
            ".cfi_def_cfa_register %rbp\n"                                     \
            "push %rax\n"                                                      \
            "seto %al\n"                                                       \
            "lahf\n"                                                           \
            "push %rax\n"                                                      \
            "mov " #gate "(%rip), %rax\n"                                      \
            "cmpl $0, (%rax)\n"                                                \
            "je 2f\n"                                                          \
            ".irp name, r11,r10,r9,r8,rcx,rdx,rsi,rdi,r15,r14,r13,r12,rbx\n"   \
            "push %\\name\n"                                                   \
            ".endr\n"                                                          \
            "mov %rsp, %rdi\n"                                                 \
            "and $-16, %rsp\n"                                                 \
            "call " #quickly "\n"                                              \
            "test %al, %al\n"                                                  \
            "jz 3f\n"                                                          \
            "1: lea -80(%rbp), %rsp\n"                                         \
            ".irp name, rdi,rsi,rdx,rcx,r8,r9,r10,r11\n"                       \
            "pop %\\name\n"                                                    \
            ".endr\n"                                                          \
            "2: pop %rax\n"                                                    \
            "add $0x7f, %al\n"                                                 \
            "sahf\n"                                                           \
            "pop %rax\n"                                                       \
            ".cfi_remember_state\n"                                            \
            "pop %rbp\n"                                                       \
            ".cfi_def_cfa %rsp, 8\n"                                           \
            ".cfi_restore %rbp\n"                                              \
            "ret\n"                                                            \
            ".cfi_restore_state\n"                                             \
            "3: lea -120(%rbp), %rdi\n"                                        \
            "mov " #state "(%rip), %eax\n"                                     \
            "cmpl $0, " #state "+8(%rip)\n"                                    \
            "je 4f\n"                                                          \
            "mov $1, %ecx\n"                                                   \
            "xgetbv\n"                                                         \
            "4: test %eax, " #state "(%rip)\n"                                 \
            "jnz 5f\n"                                                         \
            "sub $256, %rsp\n"                                                 \
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"                  \
            "movaps %xmm\\n, 16*\\n(%rsp)\n"                                   \
            ".endr\n"                                                          \
            "call " #slowly "\n"                                               \
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"                  \
            "movaps 16*\\n(%rsp), %xmm\\n\n"                                   \
            ".endr\n"                                                          \
            "jmp 1b\n"                                                         \
            "5: mov " #state "+4(%rip), %eax\n"                                \
            "sub %rax, %rsp\n"                                                 \
            "and $-64, %rsp\n"                                                 \
            "xor %edx, %edx\n"                                                 \
            ".irp at, 512,520,528,536,544,552,560,568\n"                       \
            "mov %rdx, \\at(%rsp)\n"                                           \
            ".endr\n"                                                          \
            "mov " #state "(%rip), %eax\n"                                     \
            "or $2, %eax\n"                                                    \
            "xsave (%rsp)\n"                                                   \
            "call " #slowly "\n"                                               \
            "mov " #state "(%rip), %eax\n"                                     \
            "or $2, %eax\n"                                                    \
            "xor %edx, %edx\n"                                                 \
            "xrstor (%rsp)\n"                                                  \
            "jmp 1b\n"                                                         \
            ".cfi_endproc\n"                                                   \
            ".size " PROBE_ROUTINE_SYMBOL ", . - " PROBE_ROUTINE_SYMBOL "\n"   \
            ".popsection")
