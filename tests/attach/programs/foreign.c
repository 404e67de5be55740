// A program with a loader of its own, which only says "ready" and waits for its input to end.
// build: gcc -O2 -nostdlib -static-pie $SRC -o $OUT.loader
// build: gcc -O2 -nostdlib -pie $SRC -o $OUT -Wl,--dynamic-linker=$OUT.loader
#include <sys/syscall.h>

static void call(long number, long first, const void *second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
}

void _start(void)
{
    char byte;
    call(SYS_write, 1, "ready\n", 6);
    call(SYS_read, 0, &byte, 1);
    call(SYS_exit, 0, 0, 0);
}
