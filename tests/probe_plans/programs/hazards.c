/* Functions with bytes that must stay where they are, each between the labels NAME_from and
 * NAME_to. It is only planned, and never run. */
#define FUNCTION(name, code)                                                        \
    ".globl " #name "\n.type " #name ",@function\n" #name ": .cfi_startproc\n" code \
    "\n.cfi_endproc\n.size " #name ", . - " #name "\n"
#define ROOM "add $1000, %eax; add $1000, %eax;"

// clang-format off
__asm__(".text\n"
    FUNCTION(system_call, ROOM "system_call_from: syscall; system_call_to: nop; nop; ret")
    FUNCTION(branch_mark, "branch_mark_from: endbr64; branch_mark_to:" ROOM "ret")
    FUNCTION(sequence, ROOM "sequence_from: mov %esi, (%rdi); sequence_to: nop; nop; ret; ud1 0x53053053(%rip), %edi; aborts: ud2")
    FUNCTION(short_jumper, ROOM "jmp short_jump_from")
    FUNCTION(short_jump, "nop; short_jump_from:" ROOM "short_jump_to:" ROOM "ret")
    FUNCTION(far_jump, "nop; far_jump_from:" ROOM "far_jump_to:" ROOM "ret")
    FUNCTION(pointer, "nop; pointer_from:" ROOM "pointer_to:" ROOM "ret")
    FUNCTION(address, "nop; address_from:" ROOM "address_to:" ROOM "ret")
    FUNCTION(lock_prefix, ROOM "jz 1f; lock_prefix_from: lock; 1: incl (%rdi); lock_prefix_to: nop; nop; ret")
    FUNCTION(unknown_table, ROOM "add %rsi, %rdi; jmp *%rdi;" ROOM "ret")
    FUNCTION(reads_itself, ROOM "mov 1f(%rip), %eax; 1:" ROOM "ret")
    FUNCTION(no_instructions, ROOM "ret; .byte 6")
    ".balign 4096; .skip 4093, 0xcc\n" FUNCTION(ends_page, ROOM "ret")
    FUNCTION(returns_elsewhere, ROOM "push %rdi; .cfi_adjust_cfa_offset 8; ret")
    ".globl no_unwind_data\n.type no_unwind_data,@function\nno_unwind_data:" ROOM "ret\n.size no_unwind_data, 11\n"
    ".skip 4096, 0xcc\n"
    FUNCTION(far_jumper, "lea address_from(%rip), %rax; jmp far_jump_from")
    ".data\n.quad pointer_from\n"
    ".balign 32\n.long 0, 0\n.quad sequence_from, sequence_to - sequence_from, aborts\n"
    ".text");
// clang-format on

int main(void)
{
}
