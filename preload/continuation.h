/* How a thread finishes a system call that its tracer has cut short, with no more help from the
 * tracer. A Continuation is pushed on its stack, and a stub makes the calls that are listed there.
 * The stub then returns to where the original call would have, with the registers as that left
 * them. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

/* The sixth argument of every step is that of the original call. */
enum { STEP_ARGUMENTS = 5, CONTINUATION_STEPS = 5, CONTINUATION_PIECES = 4 };

typedef struct {
    uint64_t arguments[STEP_ARGUMENTS];
    uint64_t sum_at;        /* a 32-bit count to which a positive result is added, or 0 */
    int64_t returned_below; /* a result that is less than this becomes the call's */
    int32_t expected;
    uint16_t number;
    /* The next step, by the result. CONTINUATION_STEPS ends the call, and so does EINTR. */
    uint8_t if_expected, otherwise;
} ContinuationStep;

/* It is kept small, as it may lie on a coroutine's stack. */
typedef struct {
    uint64_t pc, arguments[STEP_ARGUMENTS]; /* of the original call */
    int64_t result;
    uint32_t step;
    int32_t readable_bytes; /* the call ends if a step sets this to 0 */
    struct pollfd poll;
    uint16_t ending_events; /* or if a step finds one of these */
    /* For a tracer that takes the thread out of the stub again. */
    uint16_t number;
    uint32_t is_partial; /* `result` counts what was done before the stub was entered */
    int64_t deadline_us;
    ContinuationStep steps[CONTINUATION_STEPS];
    /* What the steps' arguments point to. */
    union {
        struct {
            struct iovec pieces[CONTINUATION_PIECES];
            struct msghdr messages[2];
        };
        struct {
            struct timespec timeout;
            uint64_t ring_options[3];
        };
    };
    char red_zone[128];
} Continuation;

_Static_assert(sizeof(ContinuationStep) == 64 && offsetof(ContinuationStep, expected) == 56 &&
                   offsetof(Continuation, ending_events) == 72 &&
                   offsetof(Continuation, steps) == 88 && sizeof(Continuation) == 712,
               "the stub has these numbers in it");

/* Defines NAME, NAME_return, which follows its system call, and NAME_end. It can run at any
 * address. It has unwind data, as the thread may be cancelled in it. */
#define CONTINUATION_STUB(name)                                       \
    extern const char(name)[] __attribute__((visibility("hidden"))),  \
        name##_return[] __attribute__((visibility("hidden"))),        \
        name##_end[] __attribute__((visibility("hidden")));           \
    __asm__(".pushsection .text." #name ", \"axR\"\n"                 \
            ".type " #name ", @function\n" #name ": .cfi_startproc\n" \
            ".cfi_def_cfa_offset 712\n"                               \
            ".cfi_offset %rip, -712\n"                                \
            "1: mov %ecx, 56(%rsp)\n" /* step */                      \
            "shl $6, %ecx\n"                                          \
            "lea 88(%rsp, %rcx), %rcx\n"                              \
            "mov (%rcx), %rdi\n"                                      \
            "mov 8(%rcx), %rsi\n"                                     \
            "mov 16(%rcx), %rdx\n"                                    \
            "mov 24(%rcx), %r10\n"                                    \
            "mov 32(%rcx), %r8\n"                                     \
            "movzwl 60(%rcx), %eax\n" /* number */                    \
            "syscall\n" #name "_return: mov 56(%rsp), %ecx\n"         \
            "shl $6, %ecx\n"                                          \
            "lea 88(%rsp, %rcx), %rcx\n"                              \
            "cmp 48(%rcx), %rax\n" /* returned_below */               \
            "jge 2f\n"                                                \
            "mov %rax, 48(%rsp)\n"    /* result */                    \
            "2: mov 40(%rcx), %rdx\n" /* sum_at */                    \
            "test %rdx, %rdx\n"                                       \
            "jz 3f\n"                                                 \
            "test %rax, %rax\n"                                       \
            "jle 3f\n"                                                \
            "add %eax, (%rdx)\n"                                      \
            "3: cmp $-4, %rax\n" /* EINTR */                          \
            "je 4f\n"                                                 \
            "cmpl $0, 60(%rsp)\n" /* readable_bytes */                \
            "je 4f\n"                                                 \
            "movzwl 70(%rsp), %edx\n" /* poll.revents */              \
            "test %dx, 72(%rsp)\n"    /* ending_events */             \
            "jnz 4f\n"                                                \
            "cmp 56(%rcx), %eax\n"    /* expected */                  \
            "movzbl 62(%rcx), %edx\n" /* if_expected */               \
            "movzbl 63(%rcx), %ecx\n" /* otherwise */                 \
            "cmove %edx, %ecx\n"                                      \
            "cmp $5, %ecx\n"                                          \
            "jb 1b\n"                                                 \
            "4: mov (%rsp), %rcx\n"                                   \
            "mov 8(%rsp), %rdi\n"                                     \
            "mov 16(%rsp), %rsi\n"                                    \
            "mov 24(%rsp), %rdx\n"                                    \
            "mov 32(%rsp), %r10\n"                                    \
            "mov 40(%rsp), %r8\n"                                     \
            "mov 48(%rsp), %rax\n"                                    \
            "lea 712(%rsp), %rsp\n"                                   \
            ".cfi_def_cfa_offset 0\n"                                 \
            ".cfi_register %rip, %rcx\n"                              \
            "jmp *%rcx\n" #name "_end: .cfi_endproc\n"                \
            ".size " #name ", . - " #name "\n"                        \
            ".popsection")
