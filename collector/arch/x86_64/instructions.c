#include "instructions.h"

#include "decoder.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

uint64_t machine_trap_address(const Registers *registers)
{
    return registers->rip - 1;
}

const uint8_t *machine_syscall_code(Registers *registers, uint64_t place, long number,
                                    const uint64_t arguments[4])
{
    static const uint8_t code[INSTRUCTION_BYTES] = {0x0f, 0x05};
    machine_set_syscall(registers, -1, arguments, 4);
    registers->rip = place;
    registers->rax = (Register)number;
    return code;
}

const uint8_t *machine_exec_code(Registers *registers, uint64_t path, uint64_t argv, uint64_t envp,
                                 size_t *size)
{
    static const uint8_t code[] = {
        0xb8, SYS_execve,     0, 0, 0, 0x0f, 0x05, /* mov eax, execve; syscall */
        0xbf, 0x7e,           0, 0, 0,             /* mov edi, 126 */
        0xb8, SYS_exit_group, 0, 0, 0, 0x0f, 0x05, /* mov eax, exit_group; syscall */
    };
    registers->rdi = path;
    registers->rsi = argv;
    registers->rdx = envp;
    *size = sizeof code;
    return code;
}

uint64_t machine_abort_handler(pid_t tid, int memory, const Registers *registers)
{
    struct __ptrace_rseq_configuration area = {0};
    struct rseq state;
    struct rseq_cs sequence;
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof area, &area);
    return pread(memory, &state, sizeof state, (off_t)area.rseq_abi_pointer) > 0 &&
                   pread(memory, &sequence, sizeof sequence, (off_t)state.rseq_cs) > 0 &&
                   registers->rip - sequence.start_ip < sequence.post_commit_offset
               ? sequence.abort_ip
               : 0;
}

bool machine_set_debug_trap(pid_t tid, uint64_t address)
{
    const size_t place = offsetof(struct user, u_debugreg[0]);
    const size_t control = offsetof(struct user, u_debugreg[7]);
    return (!address || ptrace(PTRACE_POKEUSER, tid, place, address) == 0) &&
           ptrace(PTRACE_POKEUSER, tid, control, (long)(address != 0)) == 0;
}

static Register *numbered(Registers *r, int number)
{
    return (Register *[]){
        &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp, &r->rsi, &r->rdi,
        &r->r8,  &r->r9,  &r->r10, &r->r11, &r->r12, &r->r13, &r->r14, &r->r15}[number];
}

/* NULL unless the operand is a general register of 32 or 64 bits. */
static Register *register_of(Registers *registers, const ZydisDecodedOperand *operand)
{
    const int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32
                           ? number_of(operand->reg.value)
                           : -1;
    return number < 0 ? NULL : numbered(registers, number);
}

static int pc_relative_operand(const Decoding *decoded)
{
    for (int i = 0; i < decoded->is.operand_count; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (decoded->operands[i].mem.base == ZYDIS_REGISTER_RIP ||
             decoded->operands[i].mem.base == ZYDIS_REGISTER_EIP))
            return i;
    return -1;
}

static bool uses(const Decoding *decoded, int number)
{
    for (int i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if ((operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             number_of(operand->reg.value) == number) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && number_of(operand->mem.base) == number))
            return true;
    }
    return false;
}

/* Rewrites [rip + k] as [register + k]. Prefixes decide which register a ModRM byte means, so the
 * decoder is asked. Returns the register, or -1. */
static int borrow_register(const Decoding *decoded, int operand, uint8_t *code)
{
    enum { WITH_DISPLACEMENT = 0x80, REG_FIELD = 0x38, MEANS_SIB = 4 };
    uint8_t *modrm = &code[decoded->is.raw.modrm.offset];
    for (int field = 0; field < 8; field++) {
        Decoding rewritten;
        *modrm = (uint8_t)(WITH_DISPLACEMENT | (*modrm & REG_FIELD) | field);
        if (field == MEANS_SIB || !decode(code, INSTRUCTION_BYTES, &rewritten))
            continue;
        const int number = number_of(rewritten.operands[operand].mem.base);
        if (number >= 0 && !uses(decoded, number))
            return number;
    }
    return -1;
}

/* These cannot be single-stepped elsewhere: they may block, or reveal the trap flag. */
static bool resists_stepping(const ZydisDecodedInstruction *is)
{
    return is->meta.category == ZYDIS_CATEGORY_SYSCALL ||
           is->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
           is->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || is->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
           is->mnemonic == ZYDIS_MNEMONIC_PUSHFQ || is->mnemonic == ZYDIS_MNEMONIC_POPFQ ||
           is->mnemonic == ZYDIS_MNEMONIC_PUSHF || is->mnemonic == ZYDIS_MNEMONIC_POPF;
}

bool machine_begin_step(DisplacedStep *step, const Displaced *instruction, uint64_t slot,
                        Registers *registers)
{
    Decoding decoded;
    if (!decode(instruction->bytes, INSTRUCTION_BYTES, &decoded) || resists_stepping(&decoded.is))
        return false;
    const ZydisDecodedInstruction *is = &decoded.is;
    *step = (DisplacedStep){.slot = slot,
                            .address = instruction->address,
                            .next = instruction->address + is->length,
                            .borrowed = -1,
                            .is_indirect = is->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                                           !is->raw.imm[0].is_relative,
                            .calls = is->mnemonic == ZYDIS_MNEMONIC_CALL};
    memcpy(step->code, instruction->bytes, is->length);
    const int operand = pc_relative_operand(&decoded);
    if (operand >= 0) {
        step->borrowed = borrow_register(&decoded, operand, step->code);
        if (step->borrowed < 0)
            return false;
        step->borrowed_value = *numbered(registers, step->borrowed);
        *numbered(registers, step->borrowed) = step->next;
    }
    registers->rip = slot;
    return true;
}

void machine_end_step(const DisplacedStep *step, int memory, Registers *registers)
{
    const bool ran = registers->rip != step->slot;
    if (step->borrowed >= 0)
        *numbered(registers, step->borrowed) = step->borrowed_value;
    if (!ran || !step->is_indirect)
        registers->rip += step->address - step->slot;
    if (ran && step->calls)
        (void)!pwrite(memory, &step->next, sizeof step->next, (off_t)registers->rsp);
}

bool machine_can_displace(const Displaced *instruction)
{
    return machine_begin_step(&(DisplacedStep){0}, instruction, 0, &(Registers){0});
}

/* /proc/PID/mem would write to a guard page. If this fails, so will the instruction. */
static bool push(pid_t tid, Registers *registers, Register value)
{
    const struct iovec here = {&value, sizeof value};
    const struct iovec there = {(void *)(registers->rsp - sizeof value), sizeof value};
    if (process_vm_writev(tid, &here, 1, &there, 1, 0) != sizeof value)
        return false;
    registers->rsp -= sizeof value;
    return true;
}

static void subtract(Registers *registers, Register *target, Register amount)
{
    enum { LOW_FLAGS = 0xd5, OVERFLOW_BIT = 11 };
    Register flags = 0; /* lahf leaves the low ones in its second byte, and seto in its first */
    __asm__("sub %2, %0; lahf; seto %%al" : "+r"(*target), "+&a"(flags) : "r"(amount) : "cc");
    registers->eflags &= ~(Register)(LOW_FLAGS | 1 << OVERFLOW_BIT);
    registers->eflags |= (flags >> 8 & LOW_FLAGS) | (flags & 1) << OVERFLOW_BIT;
}

bool machine_emulate(const Displaced *instruction, pid_t tid, Registers *registers)
{
    Decoding decoded;
    if (!decode(instruction->bytes, INSTRUCTION_BYTES, &decoded))
        return false;
    const ZydisDecodedOperand *operands = decoded.operands;
    const int count = decoded.is.operand_count_visible;
    Register *first = count > 0 ? register_of(registers, &operands[0]) : NULL;
    const Register *second = count > 1 ? register_of(registers, &operands[1]) : NULL;
    const bool wide = decoded.is.operand_width == 64;
    Register next = instruction->address + decoded.is.length;
    switch (decoded.is.mnemonic) {
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_NOP:
        break;
    case ZYDIS_MNEMONIC_PUSH:
        if (!first || !push(tid, registers, *first))
            return false;
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (!first || !second)
            return false;
        *first = wide ? *second : (uint32_t)*second;
        break;
    case ZYDIS_MNEMONIC_SUB:
        if (!first || !wide || operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        subtract(registers, first, operands[1].imm.value.u);
        break;
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        if (!decoded.is.raw.imm[0].is_relative ||
            (decoded.is.mnemonic == ZYDIS_MNEMONIC_CALL && !push(tid, registers, next)))
            return false;
        next += operands[0].imm.value.u;
        break;
    default:
        return false;
    }
    registers->rip = next;
    return true;
}

bool machine_errno_offset(int memory, uint64_t function, int64_t *offset)
{
    enum { LOOKED_AT = 3 };
    for (int i = 0; i < LOOKED_AT; i++) {
        uint8_t bytes[INSTRUCTION_BYTES] = {0};
        Decoding decoded;
        if (pread(memory, bytes, sizeof bytes, (off_t)function) <= 0 ||
            !decode(bytes, INSTRUCTION_BYTES, &decoded) ||
            decoded.is.mnemonic == ZYDIS_MNEMONIC_RET)
            return false;
        function += decoded.is.length;
        const ZydisDecodedOperand *source = &decoded.operands[1];
        if (decoded.is.mnemonic != ZYDIS_MNEMONIC_MOV && decoded.is.mnemonic != ZYDIS_MNEMONIC_ADD)
            continue;
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            *offset = source->imm.value.s;
            return true;
        }
        if (pc_relative_operand(&decoded) == 1)
            return pread(memory, offset, sizeof *offset,
                         (off_t)function + source->mem.disp.value) == sizeof *offset;
    }
    return false;
}
