// Functions of each shape that a planner must understand. exercise() calls each ROUNDS times.
//
// With the argument "step", it runs exercise() an instruction at a time, before and after the plan
// is applied, and unwinds at each. With "throw", a signal handler throws from each instruction of a
// stub in turn.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

#ifdef __clang__
#define SHAPE extern "C" __attribute__((noinline))
#else
#define SHAPE extern "C" __attribute__((noipa))
#endif

enum { ROUNDS = 8 };
static volatile long sink;
static volatile bool may_throw = true;

SHAPE long leaf(long x)
{
    return x * 3 + sink;
}
SHAPE long other(long x)
{
    return x ^ (sink + 5);
}
SHAPE __attribute__((cold)) void rare(long x)
{
    sink = sink + x;
}
long (*volatile pointers[2])(long) = {leaf, other};

SHAPE long direct_tail(long x)
{
    return leaf(x + 1);
}
SHAPE long indirect_tail(long x)
{
    return pointers[x & 1](x);
}
SHAPE long plt_tail(const char *text)
{
    return strtol(text, nullptr, 10);
}
SHAPE long early_call(long x)
{
    return leaf(x) + x;
}

SHAPE long switches(long x)
{
    switch (x) {
    case 0:
        return sink + 11;
    case 1:
        return leaf(x);
    case 2:
        sink = 4;
        return 9;
    case 3:
        return pointers[sink & 1](x);
    case 4:
        return sink * 7;
    case 5:
        return other(x);
    case 6:
        sink = sink - 1;
        return 2;
    }
    return 0;
}

SHAPE long computed_goto(long x)
{
    static const void *const labels[] = {&&add, &&call, &&done};
    long sum = 0;
    goto *labels[x % 3];
add:
    sum += x;
    goto *labels[1 + (x & 1)];
call:
    sum += leaf(sum);
done:
    return sum;
}

SHAPE long has_cold_part(long x)
{
    if (x == 3) {
        rare(x);
        rare(sink);
        return other(x);
    }
    return leaf(x) + x;
}

SHAPE void throws(long x)
{
    if (x == 5 && may_throw)
        throw x;
}

SHAPE long catches(long x)
{
    try {
        throws(x);
    } catch (long caught) {
        return caught + 100;
    }
    return x;
}

SHAPE double many_arguments(long a, long b, long c, long d, long e, long f, long g, double h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + h;
}

// What compilers write only now and then.
extern "C" long loops_to_entry(long), conditional_tail(long), lone_return(long),
    keeps_red_zone(long), pushes_and_calls(long), is_odd(long);
#define FUNCTION(name, code)                                                        \
    ".globl " #name "\n.type " #name ",@function\n" #name ": .cfi_startproc\n" code \
    "\n.cfi_endproc\n"
__asm__(
    ".pushsection .text\n" FUNCTION(
        loops_to_entry, "1: shr %rdi; lea 1(%rdi), %rax; jnz 1b; mov %rax, %rax; add $1, %rax; ret")
        FUNCTION(conditional_tail, "test $1, %dil; jnz leaf; lea 7(%rdi), %rax; nop; ret") FUNCTION(
            lone_return, "mov $1, %eax; test $1, %dil; jz 1f; add $1000, %eax; 1: ret")
            FUNCTION(keeps_red_zone,
                     "mov %rdi, -128(%rsp); mov %rdi, -8(%rsp); bt $0, %edi; jmp is_odd")
                FUNCTION(is_odd, "mov -128(%rsp), %rax; adc -8(%rsp), %rax; ret") FUNCTION(
                    pushes_and_calls,
                    "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset rbx, -16\n"
                    "mov %rdi, %rbx; call leaf; add %rbx, %rax; add $1000, %rax; add $1000, %rax\n"
                    "pop %rbx; .cfi_adjust_cfa_offset -8; ret") ".popsection");

SHAPE long exercise()
{
    long (*const shapes[])(long) = {direct_tail, indirect_tail,  early_call,
                                    switches,    computed_goto,  has_cold_part,
                                    catches,     loops_to_entry, conditional_tail,
                                    lone_return, keeps_red_zone, pushes_and_calls};
    unsigned long sum = sink = 0;
    for (long x = 0; x < ROUNDS; x++) {
        for (auto shape : shapes)
            sum = sum * 31 + shape(x);
        sum += plt_tail("42") + (long)many_arguments(x, 1, 2, 3, 4, 5, x, 0.5 * x);
    }
    return sum;
}

// The handlers are in a library, so that they have no probes.
extern "C" int compare_steps(long (*run)(), void (*apply)());
extern "C" int throw_from_each_step(long (*run)(long), void (*apply)());

int main(int argc, char **argv)
{
    const auto apply = (void (*)())dlsym(RTLD_DEFAULT, "apply_plan");
    if (argc > 1 && strcmp(argv[1], "step") == 0) {
        may_throw = false;
        return compare_steps(exercise, apply);
    }
    if (argc > 1)
        return throw_from_each_step(pushes_and_calls, apply);
    printf("%ld\n", exercise());
}
