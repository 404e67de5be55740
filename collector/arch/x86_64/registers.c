#include "registers.h"

#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { USER_CODE_SEGMENT = 0x33 }; /* of a 64-bit program */
enum { SYSCALL_BYTES = 2 };

bool machine_get(pid_t tid, Registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

bool machine_set(pid_t tid, const Registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, 0, registers) == 0;
}

uint64_t machine_pc(const Registers *registers)
{
    return registers->rip;
}

void machine_set_pc(Registers *registers, uint64_t pc)
{
    registers->rip = pc;
}

uint64_t machine_sp(const Registers *registers)
{
    return registers->rsp;
}

void machine_set_sp(Registers *registers, uint64_t sp)
{
    registers->rsp = sp;
}

uint64_t machine_thread_pointer(const Registers *registers)
{
    return registers->fs_base;
}

uint64_t machine_stub_base(const Registers *registers)
{
    return registers->rbx;
}

void machine_set_stub_base(Registers *registers, uint64_t address)
{
    registers->rbx = address;
}

int64_t machine_result(const Registers *registers)
{
    return (int64_t)registers->rax;
}

void machine_set_result(Registers *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

long machine_syscall(const Registers *registers)
{
    return (long)registers->orig_rax;
}

uint64_t machine_syscall_argument(const Registers *registers, unsigned position)
{
    const Registers *r = registers;
    return (uint64_t[SYSCALL_ARGUMENTS]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}[position];
}

void machine_set_syscall(Registers *r, long number, const uint64_t *arguments, unsigned count)
{
    r->orig_rax = (uint64_t)number;
    while (count--)
        *(Register *[]){&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9}[count] =
            arguments[count];
}

/* The instruction leaves the address that follows it in rcx. */
void machine_set_syscall_return(Registers *registers, uint64_t pc)
{
    registers->rip = registers->rcx = pc;
}

void machine_repeat_syscall(Registers *registers, long number, const uint64_t *arguments,
                            unsigned count)
{
    machine_set_syscall(registers, machine_syscall(registers), arguments, count);
    registers->rip -= SYSCALL_BYTES;
    registers->rax = (Register)number;
}

bool machine_will_restart(const Registers *registers)
{
    const int64_t error = -machine_result(registers);
    return machine_syscall(registers) >= 0 &&
           (error == ERESTARTSYS || error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK);
}

Registers machine_resumption(Registers registers)
{
    enum { ERESTARTNOINTR = 513 }; /* restarted even after a handler */
    const long number = machine_syscall(&registers);
    if (machine_will_restart(&registers) ||
        (number >= 0 && machine_result(&registers) == -ERESTARTNOINTR))
        machine_repeat_syscall(&registers, number, NULL, 0);
    return registers;
}

/* A restart moves rip back, and leaves rcx. */
bool machine_undo_restart(Registers *registers)
{
    if (registers->rcx != registers->rip + SYSCALL_BYTES)
        return false;
    registers->rip = registers->rcx;
    registers->orig_rax = registers->rax;
    machine_set_result(registers, -ERESTARTSYS);
    return true;
}

void machine_divert(Registers *registers, uint64_t pc, uint64_t sp)
{
    enum { DIRECTION_FLAG = 1 << 10 };
    registers->rip = pc;
    registers->rsp = sp;
    registers->rax = 0;
    registers->eflags &= ~(Register)DIRECTION_FLAG;
}

bool machine_set_call(Registers *registers, int memory, uint64_t function,
                      const uint64_t arguments[3], uint64_t return_to)
{
    machine_divert(registers, function, registers->rsp - sizeof return_to);
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    return pwrite(memory, &return_to, sizeof return_to, (off_t)registers->rsp) == sizeof return_to;
}

void machine_leave_syscall(Registers *registers)
{
    registers->orig_rax = (uint64_t)-1;
}

uint64_t machine_argument(const Registers *registers, unsigned position)
{
    const Registers *r = registers;
    return (Register[ARGUMENT_REGISTERS]){r->rdi, r->rsi, r->rdx, r->rcx, r->r8, r->r9}[position];
}

bool machine_is_native(const Registers *registers)
{
    return registers->cs == USER_CODE_SEGMENT;
}

mcontext_t machine_context(const Registers *r)
{
    /* These are in the order of REG_R8 to REG_CSGSFS. */
    const uint64_t values[] = {r->r8,
                               r->r9,
                               r->r10,
                               r->r11,
                               r->r12,
                               r->r13,
                               r->r14,
                               r->r15,
                               r->rdi,
                               r->rsi,
                               r->rbp,
                               r->rbx,
                               r->rdx,
                               r->rax,
                               r->rcx,
                               r->rsp,
                               r->rip,
                               r->eflags,
                               r->cs | r->ss << 48};
    mcontext_t context = {0};
    memcpy(context.gregs, values, sizeof values);
    return context;
}

/* The kernel's frame has the user's code segment, and points at the registers just above it. */
size_t machine_find_signal_frame(const uint64_t *words, size_t count, uint64_t address)
{
    enum { MOST_BYTES_TO_REGISTERS = 512 };
    const size_t segments = offsetof(mcontext_t, gregs[REG_CSGSFS]) / sizeof *words;
    const size_t pointer = offsetof(mcontext_t, fpregs) / sizeof *words;
    for (size_t i = pointer; i < count; i++)
        if ((uint16_t)words[i - pointer + segments] == USER_CODE_SEGMENT &&
            words[i] - (address + i * sizeof *words) < MOST_BYTES_TO_REGISTERS)
            return i - pointer + REG_RIP;
    return 0;
}
