// Calls each of w_0 to w_69999 once: more than a trace has boundaries.
// build: gcc -O2 $SRC -o $OUT
__asm__(".altmacro\n"
        ".macro function n\n"
        ".text\n"
        ".p2align 4\n"
        ".type w_\\n, @function\n"
        "w_\\n: .cfi_startproc\n"
        "mov $\\n, %eax\n"
        "mov $\\n, %edx\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size w_\\n, . - w_\\n\n"
        ".data\n"
        ".quad w_\\n\n"
        ".endm\n"
        ".data\n"
        ".balign 8\n"
        "functions:\n"
        "count = 0\n"
        ".rept 70000\n"
        "function %count\n"
        "count = count + 1\n"
        ".endr\n"
        ".quad 0\n"
        ".noaltmacro\n"
        ".text\n");

extern int (*functions[])(void);

int main(void)
{
    for (int i = 0; functions[i]; i++)
        if (functions[i]() != i)
            return 1;
    return 0;
}
