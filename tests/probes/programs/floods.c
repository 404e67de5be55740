// usage: floods
// Calls w_outer, and prints a line. After reading a byte it fills its ring from inside that call,
// returns, calls w_outer again and prints a line. After another byte it returns from that too.
#include <stdio.h>
#include <unistd.h>

static volatile long total;

__attribute__((noipa)) void w_inner(void)
{
    total++;
}

static void pause_for_test(void)
{
    char byte;
    dprintf(1, "waiting\n");
    total += read(0, &byte, 1);
}

__attribute__((noipa)) void w_outer(long calls)
{
    w_inner();
    pause_for_test();
    for (long call = 0; call < calls; call++)
        w_inner();
    total++;
}

int main(void)
{
    for (volatile int round = 0; round < 2; round++)
        w_outer(round ? 0 : 20000);
    w_inner();
    return 0;
}
