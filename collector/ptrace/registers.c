#include "collector/ptrace/registers.h"

#include <sys/ptrace.h>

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

void machine_set_syscall(Registers *registers, long number, const uint64_t arguments[5])
{
    registers->orig_rax = (uint64_t)number;
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
}

bool machine_will_restart(const Registers *registers)
{
    const int64_t error = -machine_result(registers);
    return machine_syscall(registers) >= 0 &&
           (error == ERESTARTSYS || error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK);
}

void machine_leave_syscall(Registers *registers)
{
    registers->orig_rax = (uint64_t)-1;
}
