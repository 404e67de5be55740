/* Calls functions whose bounds are put to the test. Each line of its input has the address of one
 * in the file, and two arguments.
 *
 *     PROGRAM locks   posts a semaphore after each call, which divides a recording's locks
 *     PROGRAM steps   prints how many instructions each call took, by the processor's trap flag
 */
#define _GNU_SOURCE
#include "subject.h"

#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, MOST_STEPS = 200000 }; /* a call that takes more is given up */

typedef void Subject(long, long);

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
volatile unsigned sink;
volatile int noise;
extern char __executable_start[];

static Subject *volatile stepped;
static volatile long steps, entry_stack;
static sigjmp_buf given_up;

static void count_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (!entry_stack && registers[REG_RIP] == (greg_t)stepped)
        entry_stack = registers[REG_RSP];
    if (entry_stack && registers[REG_RSP] > entry_stack)
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if (entry_stack && ++steps == MOST_STEPS)
        siglongjmp(given_up, 1);
}

SUBJECT static long count_steps(Subject *subject, long first, long second)
{
    stepped = subject;
    steps = entry_stack = 0;
    if (sigsetjmp(given_up, 1))
        return steps;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory", "cc");
    stepped(first, second);
    return steps;
}

int main(int argc, char **argv)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = count_step, .sa_flags = SA_SIGINFO},
              NULL);
    sem_t done;
    sem_init(&done, 0, 0);
    for (long address, first, second; scanf("%ld %ld %ld", &address, &first, &second) == 3;) {
        Subject *subject = (Subject *)(__executable_start + address);
        if (strcmp(argv[1], "steps") == 0) {
            printf("%ld\n", count_steps(subject, first, second));
        } else {
            subject(first, second);
            sem_post(&done);
        }
    }
    return 0;
}
