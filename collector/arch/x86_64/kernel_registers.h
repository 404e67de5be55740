/* A thread's registers as the kernel saves them on its way in. The BPF program reads this too. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    uint64_t number; /* of the system call */
    uint64_t pc, cs, flags, sp, ss;
} KernelRegisters;

enum { KERNEL_ARGUMENTS = 6, KERNEL_CALL_BYTES = 2 }; /* the latter of its instruction */

static inline void kernel_registers_arguments(const KernelRegisters *registers, uint64_t *arguments)
{
    arguments[0] = registers->rdi;
    arguments[1] = registers->rsi;
    arguments[2] = registers->rdx;
    arguments[3] = registers->r10;
    arguments[4] = registers->r8;
    arguments[5] = registers->r9;
}

/* Where Go keeps the running goroutine. */
static inline uint64_t kernel_registers_goroutine(const KernelRegisters *registers)
{
    return registers->r14;
}

#ifdef __bpf__

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

struct thread_info {
    uint32_t status;
} __attribute__((preserve_access_index));

#define THREAD_POINTER fsbase

/* The thread is in a 32-bit system call, whose number means something else. */
enum { STATUS_FOREIGN_CALL = 2 };

#else

#include <sys/ucontext.h>

/* As far as /proc/TID/syscall shows them. */
static inline KernelRegisters kernel_registers_of_call(uint64_t number, const uint64_t *arguments,
                                                       uint64_t sp, uint64_t pc)
{
    return (KernelRegisters){.rdi = arguments[0],
                             .rsi = arguments[1],
                             .rdx = arguments[2],
                             .r10 = arguments[3],
                             .r8 = arguments[4],
                             .r9 = arguments[5],
                             .number = number,
                             .pc = pc,
                             .sp = sp};
}

static inline mcontext_t kernel_registers_context(const KernelRegisters *registers)
{
    return (mcontext_t){.gregs = {[REG_R12] = (greg_t)registers->r12,
                                  [REG_R13] = (greg_t)registers->r13,
                                  [REG_R14] = (greg_t)registers->r14,
                                  [REG_R15] = (greg_t)registers->r15,
                                  [REG_RBP] = (greg_t)registers->rbp,
                                  [REG_RBX] = (greg_t)registers->rbx,
                                  [REG_RDI] = (greg_t)registers->rdi,
                                  [REG_RSP] = (greg_t)registers->sp,
                                  [REG_RIP] = (greg_t)registers->pc}};
}

#endif
