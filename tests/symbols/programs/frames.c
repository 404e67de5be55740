/* One frame of each unusual kind, at labels named in_*. It is read, never run. */
#include <stdio.h>

__asm__(".text\n"
        "in_indirect:\n"
        "    .cfi_startproc\n" /* *(rsp + 40) + 8, as in OpenSSL */
        "    .cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8\n"
        "    call main\n"
        "    .cfi_endproc\n"
        "in_scaled:\n"
        "    .cfi_startproc\n" /* *(rsp + 8 + r9 * 8) + 8, likewise */
        "    .cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
        "    nop\n"
        "    .cfi_endproc\n"
        "in_return_in_register:\n"
        "    .cfi_startproc\n"
        "    .cfi_register rip, rdi\n"
        "    nop\n"
        "    .cfi_endproc\n"
        "in_undescribed:\n"
        "    nop\n");

__attribute__((noipa)) void realigned(int size)
{
    _Alignas(64) char aligned[64];
    char variable[size];
    fgets(aligned, sizeof aligned, stdin);
    __asm__ volatile("in_realigned:");
    fgets(variable, size, stdin);
}

int main(int argc, char **argv)
{
    realigned(argc);
    return puts(argv[0]) < 0;
}
