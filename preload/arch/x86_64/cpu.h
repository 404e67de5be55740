/* The shim's instructions and frame layout. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/rseq.h>

#define INLINE static inline __attribute__((always_inline))

/* Where a wrapper's frame pointer points. */
typedef struct {
    uintptr_t caller_rbp;
    uintptr_t return_address;
    long stack_arguments[];
} WrapperFrame;

enum { REGISTER_ARGUMENTS = 6 };

/* What the kernel maps for a program that does not ask for more. */
#define LOWEST_ADDRESS UINT64_C(0x10000)
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

/* Makes the function that this is inlined into push all its caller's callee-saved registers. With a
 * frame pointer they lie in these words, as in Rule.saved_words. */
enum { PUSHED_REGISTERS = 5, WRAPPER_SAVED_WORDS = (2 << PUSHED_REGISTERS) - 1 };
INLINE void cpu_push_registers(void)
{
    __asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
}

INLINE long cpu_syscall(long number, const long *arguments)
{
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                       "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define CPU_CLOCK_SOURCE "tsc" /* what the kernel calls the counter */
INLINE uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Waits for what came before. Else the counter is read while a lock's cache line is on its way, and
 * the lock seems to be taken before its last holder let go. */
INLINE void cpu_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

INLINE void cpu_pause(void)
{
    __builtin_ia32_pause();
}

/* A compare-and-swap of a word that no signal can divide. It is not atomic between processors, and
 * so costs no more than a store. */
INLINE bool cpu_replace_in_thread(void *word, uint64_t expected, uint64_t wanted)
{
    bool is_replaced = false;
    __asm__ volatile("cmpxchg %[wanted], %[word]"
                     : "=@ccz"(is_replaced), "+a"(expected), [word] "+m"(*(uint64_t *)word)
                     : [wanted] "r"(wanted)
                     : "memory");
    return is_replaced;
}

/* As in cpu_publish(). */
INLINE void cpu_prefetch_ahead_of(const void *slot)
{
    __asm__("prefetchw 512(%0)" : : "r"(slot));
}

/* The same as pthread_self(). glibc keeps it at the top of a thread's stack. */
INLINE uintptr_t cpu_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

/* Enough to unwind from here, for as long as the calling function has not returned. */
INLINE void cpu_save_registers(uint64_t *pc, uint64_t *registers)
{
    __asm__ volatile("mov %%rbx, 3*8(%1); mov %%rbp, 6*8(%1); mov %%rsp, 7*8(%1)\n"
                     "mov %%r12, 12*8(%1); mov %%r13, 13*8(%1); mov %%r14, 14*8(%1)\n"
                     "mov %%r15, 15*8(%1); lea -1(%%rip), %0"
                     : "=a"(*pc)
                     : "d"(registers)
                     : "memory");
}

INLINE bool cpu_has_rseq(void)
{
    const volatile struct rseq *area = (void *)(cpu_thread_pointer() + (size_t)__rseq_offset);
    return __rseq_size != 0 && (int32_t)area->cpu_id >= 0;
}

/* What the sequence must read afresh each time that it starts. */
typedef struct {
    ptrdiff_t rseq_offset;
    const uint64_t *ready;
    const _Atomic uint64_t *token;
    void *const *ring;
    const uint16_t *slot_mask;
} RseqTarget;

enum { RING_SLOTS_AT = 384 };

/* Begins a sequence that ends at label 2, with the ring in r11 and its head in rax. */
#define RSEQ_BEGIN                                                               \
    ".pushsection .data.rel.ro, \"aw\"\n"                                        \
    ".balign 32\n"                                                               \
    "3: .long 0, 0\n"                                                            \
    ".quad 1f, 2f - 1f, 0f\n"                                                    \
    ".popsection\n"                                                              \
    ".byte 0x0f, 0x1f, 0x80\n" /* a no-op that ends in the kernel's signature */ \
    ".long %c[signature]\n"                                                      \
    "0: lea 3b(%%rip), %%rax\n"                                                  \
    "mov %%rax, %%fs:8(%[rseq])\n"                                               \
    "1: mov %[ready], %%rax\n"                                                   \
    "not %%rax\n"                                                                \
    "cmp %[token], %%rax\n"                                                      \
    "jne %l[refused]\n"                                                          \
    "mov %[ring], %%r11\n"                                                       \
    "mov (%%r11), %%rax\n"
#define RSEQ_INPUTS(to)                                                                      \
    [rseq] "r"((to)->rseq_offset), [ready] "m"(*(to)->ready), [ring] "m"(*(to)->ring),       \
        [token] "m"(*(to)->token), [mask] "m"(*(to)->slot_mask), [slots] "i"(RING_SLOTS_AT), \
        [signature] "i"(RSEQ_SIG)

/* Appends a slot to the thread's ring, or returns false having changed nothing.
 *
 * This is a restartable sequence: the kernel starts it afresh after a signal handler or another
 * interruption. So a handler that records, forks or never comes back leaves no half-made slot.
 * The prefetch takes the line back from the collector before a lock instruction must wait for it.
 */
INLINE bool cpu_publish(const RseqTarget *to, uint64_t time, uint64_t header, uint64_t object,
                        uint64_t value)
{
    __asm__ goto(RSEQ_BEGIN "cmp 8(%%r11), %%rax\n"
                            "jae %l[refused]\n"
                            "movzwl %[mask], %%r10d\n"
                            "and %%eax, %%r10d\n"
                            "shl $5, %%r10d\n"
                            "mov %[time], %c[slots](%%r11, %%r10)\n"
                            "mov %[header], %c[slots]+8(%%r11, %%r10)\n"
                            "mov %[object], %c[slots]+16(%%r11, %%r10)\n"
                            "mov %[value], %c[slots]+24(%%r11, %%r10)\n"
                            "prefetchw %c[slots]+512(%%r11, %%r10)\n"
                            "inc %%rax\n"
                            "mov %%rax, (%%r11)\n"
                            "2:\n"
                 :
                 : [time] "r"(time), [header] "r"(header), [object] "r"(object), [value] "r"(value),
                   RSEQ_INPUTS(to)
                 : "rax", "r10", "r11", "cc", "memory"
                 : refused);
    return true;
refused:
    return false;
}

/* The same for several slots, of which there is at least one. */
INLINE bool cpu_publish_many(const RseqTarget *to, const void *slots, uint64_t count)
{
    __asm__ goto(RSEQ_BEGIN "lea (%%rax, %[count]), %%r9\n"
                            "cmp 8(%%r11), %%r9\n"
                            "ja %l[refused]\n"
                            "mov %[from], %%r8\n"
                            "4: movzwl %[mask], %%r10d\n"
                            "and %%eax, %%r10d\n"
                            "shl $5, %%r10d\n"
                            "movups (%%r8), %%xmm0\n"
                            "movups 16(%%r8), %%xmm1\n"
                            "movups %%xmm0, %c[slots](%%r11, %%r10)\n"
                            "movups %%xmm1, %c[slots]+16(%%r11, %%r10)\n"
                            "prefetchw %c[slots]+512(%%r11, %%r10)\n"
                            "add $32, %%r8\n"
                            "inc %%rax\n"
                            "cmp %%r9, %%rax\n"
                            "jne 4b\n"
                            "mov %%rax, (%%r11)\n"
                            "2:\n"
                 :
                 : [from] "r"(slots), [count] "r"(count), RSEQ_INPUTS(to)
                 : "rax", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "cc", "memory"
                 : refused);
    return true;
refused:
    return false;
}
_Static_assert(offsetof(struct rseq, rseq_cs) == 8, "cpu_publish knows this");

/* A vfork child returns on its parent's stack, so no C frame may be live across the system call.
 * `before` gets the WrapperFrame; `after` runs in the parent only, and gets the raw result. */
#define CPU_VFORK_STUB(before, after)     \
    __asm__(".pushsection .text\n"        \
            ".globl vfork\n"              \
            ".type vfork, @function\n"    \
            "vfork: .cfi_startproc\n"     \
            "push %rbp\n"                 \
            ".cfi_adjust_cfa_offset 8\n"  \
            "mov %rsp, %rdi\n"            \
            "call " #before "\n"          \
            "pop %rbp\n"                  \
            ".cfi_adjust_cfa_offset -8\n" \
            "pop %rdx\n"                  \
            ".cfi_adjust_cfa_offset -8\n" \
            ".cfi_register %rip, %rdx\n"  \
            "mov %eax, %esi\n"            \
            "mov $58, %eax\n"             \
            "syscall\n"                   \
            "push %rdx\n"                 \
            ".cfi_adjust_cfa_offset 8\n"  \
            ".cfi_restore %rip\n"         \
            "mov %rax, %rdi\n"            \
            "test %rax, %rax\n"           \
            "jnz " #after "\n"            \
            "ret\n"                       \
            ".cfi_endproc\n"              \
            ".size vfork, . - vfork\n"    \
            ".popsection")
