/* Steps into watched() until the shim is reached, and takes a lock from the handler at each step.
 * It prints how many of those steps were in a stub. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int steps;

static void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct dl_find_object found;
    _dl_find_object((void *)registers[REG_RIP], &found);
    if (strstr(found.dlfo_link_map->l_name, "libheddle")) {
        registers[REG_EFL] &= ~TRAP_FLAG;
    } else if (*found.dlfo_link_map->l_name) {
        pthread_mutex_lock(&lock);
        steps++;
        pthread_mutex_unlock(&lock);
    }
}

__attribute__((noipa)) int count_steps(void)
{
    return steps;
}

__attribute__((noipa)) int watched(void)
{
    return count_steps() + 1;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    printf("%d\n", watched() - 1);
}
