// usage: kept-registers CALLS
// Calls w_idle, which changes nothing, with a pattern in every register, the flags and errno, and
// exits with 1 if any differs afterwards. The calls take the shim's fast way and its slow ones,
// with each width of vector in turn.
// build: gcc -O2 -g -pthread $SRC -o $OUT
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    uint8_t vectors[32][64];
    uint64_t general[15], flags;
} State;

enum { ARITHMETIC_FLAGS = 0x8d5 };

__thread State before __attribute__((aligned(64))), after __attribute__((aligned(64)));

void call_with_xmm(void), call_with_ymm(void), call_with_zmm(void);

__asm__(".text\n"
        ".type w_idle, @function\n"
        "w_idle: .cfi_startproc\n"
        ".rept 4; lea 0(%rax), %rax; .endr\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size w_idle, . - w_idle\n"
        ".macro move_state state, move, kind, count, loads\n"
        ".irp n, "
        "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".if \\n < \\count && \\loads; \\move %fs:\\state@tpoff + 64 * \\n, %\\kind\\n\n"
        ".elseif \\n < \\count; \\move %\\kind\\n, %fs:\\state@tpoff + 64 * \\n; .endif\n"
        ".endr\n"
        "at = 2048\n"
        ".irp name, rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"
        ".if \\loads; mov %fs:\\state@tpoff + at, %\\name\n"
        ".else; mov %\\name, %fs:\\state@tpoff + at; .endif\n"
        "at = at + 8\n"
        ".endr\n"
        ".endm\n"
        ".macro caller move, kind, count\n"
        ".type call_with_\\kind, @function\n"
        "call_with_\\kind: .cfi_startproc\n"
        ".irp name, rbx,rbp,r12,r13,r14,r15\n"
        "push %\\name; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\name, 0\n"
        ".endr\n"
        "move_state before, \\move, \\kind, \\count, 1\n"
        "pushq %fs:before@tpoff + at; popfq\n"
        "call w_idle\n"
        "pushfq; popq %fs:after@tpoff + at\n"
        "move_state after, \\move, \\kind, \\count, 0\n"
        ".irp name, r15,r14,r13,r12,rbp,rbx\n"
        "pop %\\name; .cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size call_with_\\kind, . - call_with_\\kind\n"
        ".endm\n"
        "caller movups, xmm, 16\n"
        "caller vmovups, ymm, 16\n"
        "caller vmovups, zmm, 32\n");

static void *check(void *calls)
{
    const int level = __builtin_cpu_supports("avx512f") ? 2 : !!__builtin_cpu_supports("avx");
    void (*const callers[])(void) = {call_with_xmm, call_with_ymm, call_with_zmm};
    uint64_t seed = 1;
    for (long call = 0; call < (long)calls; call++) {
        for (size_t at = 0; at < sizeof before; at += sizeof seed) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            memcpy((char *)&before + at, &seed, sizeof seed);
        }
        before.flags = before.flags >> 32 & ARITHMETIC_FLAGS;
        after = before;
        errno = (int)call;
        if (level)
            __asm__ volatile("vzeroupper");
        callers[call % (level + 1)]();
        after.flags &= ARITHMETIC_FLAGS;
        if (*(volatile int *)&errno != (int)call || memcmp(&before, &after, sizeof before) != 0) {
            printf("call %ld changed something\n", call);
            exit(1);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    void *calls = (void *)atol(argv[argc - 1]);
    pthread_t thread;
    pthread_create(&thread, NULL, check, calls);
    pthread_join(thread, NULL);
    // A child that bypasses libc joins inside its first probe, where it derives a key with AES.
    const long child = syscall(SYS_fork);
    check(calls);
    int status = 0;
    return child && (wait(&status) < 0 || status);
}
