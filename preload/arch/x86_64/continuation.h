/* How a thread finishes a system call that its tracer has cut short, with no more help from the
 * tracer. The tracer writes a Continuation into its memory, and a stub makes the calls that are
 * listed there. The stub then returns to where the original call would have, with the registers as
 * that left them. It uses no stack. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

/* The sixth argument of every step is that of the original call. */
enum { STEP_ARGUMENTS = 5, CONTINUATION_STEPS = 5, CONTINUATION_PIECES = 4 };

/* Which results of a step become the call's. */
enum { RETURNS_NONE, RETURNS_ERROR, RETURNS_ANY };

typedef struct {
    uint64_t arguments[STEP_ARGUMENTS];
    uint64_t sum_at; /* a 32-bit count to which a positive result is added, or 0 */
    int32_t expected;
    uint16_t number;
    uint8_t returns;
    /* The next step, by the result. CONTINUATION_STEPS ends the call, and so does EINTR. */
    uint8_t if_expected : 4, otherwise : 4;
} ContinuationStep;

/* It must fit in the unused part of glibc's thread descriptor. */
typedef struct {
    /* The stub keeps the Continuation's address in a register, whose old value is here. It ends by
     * exchanging the two, so a Continuation that begins with its own address is free. */
    uint64_t saved_base;
    uint64_t pc, sp, arguments[STEP_ARGUMENTS]; /* of the original call */
    int64_t result;
    int64_t deadline_us;
    struct pollfd poll;
    int32_t readable_bytes; /* the call ends if a step sets this to 0 */
    /* The room that a recvmsg has for ancillary data, or 0. A step that receives any ends the call,
     * and its size and MSG_CTRUNC are copied to the program's msghdr. */
    uint32_t control_bytes;
    uint16_t ending_events; /* the call ends if a poll finds one of these */
    uint16_t number;        /* of the original call */
    uint8_t step;
    uint8_t is_partial; /* `result` counts what was done before the stub was entered */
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
} Continuation;

_Static_assert(sizeof(ContinuationStep) == 56 && offsetof(Continuation, poll) == 80 &&
                   offsetof(Continuation, step) == 100 && offsetof(Continuation, steps) == 104,
               "the stub has these numbers in it");

/* DWARF's call frame rules: the CFA is stored at rbx + 16, rip at rbx + 8 and rbx at rbx + 0. */
#define STUB_RULES 0x0f, 3, 0x73, 16, 0x06, 0x10, 16, 2, 0x73, 8, 0x10, 3, 2, 0x73, 0
/* Once the Continuation is free, the CFA is r11, rip is in rcx, and rbx is the program's. */
#define STUB_TAIL_RULES 0x0c, 11, 0, 0x09, 16, 2, 0x08, 3

#define STUB_QUOTE(...) #__VA_ARGS__
#define STUB_TEXT(...) STUB_QUOTE(__VA_ARGS__)

/* Defines NAME, NAME_return, which follows its system call, NAME_tail and NAME_end. It can run at
 * any address. It has unwind data, as the thread may be cancelled in it. Every byte counts, as the
 * vDSO has only about 200 for it. */
#define CONTINUATION_STUB(name)                                                              \
    extern const char(name)[] __attribute__((visibility("hidden"))),                         \
        name##_return[] __attribute__((visibility("hidden"))),                               \
        name##_tail[] __attribute__((visibility("hidden"))),                                 \
        name##_end[] __attribute__((visibility("hidden")));                                  \
    __asm__(".pushsection .text." #name ", \"axR\"\n"                                        \
            ".type " #name ", @function\n" #name ": .cfi_startproc\n"                        \
            ".cfi_escape " STUB_TEXT(                                                        \
                STUB_RULES) "\n"                                                             \
                            "1: mov %cl, 100(%rbx)\n" /* step */                             \
                            "imul $56, %ecx\n"                                               \
                            "lea 104(%rbx, %rcx), %rcx\n"                                    \
                            "mov (%rcx), %rdi\n"                                             \
                            "mov 8(%rcx), %rsi\n"                                            \
                            "mov 16(%rcx), %rdx\n"                                           \
                            "mov 24(%rcx), %r10\n"                                           \
                            "mov 32(%rcx), %r8\n"                                            \
                            "movzwl 52(%rcx), %eax\n" /* number */                           \
                            "syscall\n" #name "_return: movzbl 100(%rbx), %ecx\n"            \
                            "imul $56, %ecx\n"                                               \
                            "lea 104(%rbx, %rcx), %rcx\n"                                    \
                            "cqo\n"                                                          \
                            "or $2, %edx\n"                                                  \
                            "test %dl, 54(%rcx)\n" /* returns */                             \
                            "jz 2f\n"                                                        \
                            "mov %rax, 64(%rbx)\n"    /* result */                           \
                            "2: mov 40(%rcx), %rdx\n" /* sum_at */                           \
                            "test %rdx, %rdx\n"                                              \
                            "jz 3f\n"                                                        \
                            "test %eax, %eax\n"                                              \
                            "jle 3f\n"                                                       \
                            "add %eax, (%rdx)\n"                                             \
                            "cmpl $0, 92(%rbx)\n" /* control_bytes */                        \
                            "je 3f\n"                                                        \
                            "mov 32(%rbx), %rdx\n" /* the program's msghdr */                \
                            "mov 40(%rsi), %edi\n" /* msg_controllen */                      \
                            "mov %edi, 40(%rdx)\n"                                           \
                            "mov 48(%rsi), %esi\n" /* msg_flags */                           \
                            "and $8, %esi\n"       /* MSG_CTRUNC */                          \
                            "or %esi, 48(%rdx)\n"                                            \
                            "or %esi, %edi\n"                                                \
                            "jnz 4f\n"                                                       \
                            "3: cmp $-4, %eax\n" /* EINTR */                                 \
                            "je 4f\n"                                                        \
                            "cmpl $0, 88(%rbx)\n" /* readable_bytes */                       \
                            "je 4f\n"                                                        \
                            "movzwl 86(%rbx), %edx\n" /* poll.revents */                     \
                            "test %edx, 96(%rbx)\n"   /* ending_events */                    \
                            "jnz 4f\n"                                                       \
                            "cmp 48(%rcx), %eax\n"    /* expected */                         \
                            "movzbl 55(%rcx), %ecx\n" /* if_expected and otherwise */        \
                            "je 5f\n"                                                        \
                            "shr $4, %ecx\n"                                                 \
                            "5: and $15, %ecx\n"                                             \
                            "cmp $5, %ecx\n"                                                 \
                            "jb 1b\n"                                                        \
                            "4: mov 8(%rbx), %rcx\n" /* pc */                                \
                            "mov 16(%rbx), %r11\n"   /* sp */                                \
                            "mov 24(%rbx), %rdi\n"                                           \
                            "mov 32(%rbx), %rsi\n"                                           \
                            "mov 40(%rbx), %rdx\n"                                           \
                            "mov 48(%rbx), %r10\n"                                           \
                            "mov 56(%rbx), %r8\n"                                            \
                            "mov 64(%rbx), %rax\n"                                           \
                            "xchg %rbx, (%rbx)\n" #name "_tail:\n"                           \
                            ".cfi_escape " STUB_TEXT(STUB_TAIL_RULES) "\n"                   \
                                                                      "mov %r11, %rsp\n"     \
                                                                      "jmp *%rcx\n" #name    \
                                                                      "_end: .cfi_endproc\n" \
                                                                      ".size " #name         \
                                                                      ", . - " #name "\n"    \
                                                                      ".popsection")
