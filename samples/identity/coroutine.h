/* Coroutines with stacks of their own, which one thread resumes as their descriptors get ready. */
#pragma once

#include <stdlib.h>
#include <sys/epoll.h>
#include <ucontext.h>

enum { COROUTINE_STACK_BYTES = 256 << 10, MAX_DESCRIPTORS = 1024 };

static ucontext_t scheduler, *running;
static ucontext_t *awaiting[MAX_DESCRIPTORS];

static inline void coroutine_resume(ucontext_t *coroutine)
{
    running = coroutine;
    swapcontext(&scheduler, coroutine);
}

/* It runs until it first waits, and is never freed. */
static inline void coroutine_start(void (*routine)(int), int argument)
{
    ucontext_t *coroutine = malloc(sizeof *coroutine + COROUTINE_STACK_BYTES);
    if (!coroutine || getcontext(coroutine) != 0)
        abort();
    coroutine->uc_stack = (stack_t){.ss_sp = coroutine + 1, .ss_size = COROUTINE_STACK_BYTES};
    coroutine->uc_link = &scheduler;
    makecontext(coroutine, (void (*)(void))routine, 1, argument);
    coroutine_resume(coroutine);
}

/* Lets the others run until a descriptor can be read. */
static inline void coroutine_await(int poller, int descriptor)
{
    if (descriptor >= MAX_DESCRIPTORS)
        abort();
    awaiting[descriptor] = running;
    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor,
              &(struct epoll_event){EPOLLIN, {.fd = descriptor}});
    swapcontext(running, &scheduler);
    epoll_ctl(poller, EPOLL_CTL_DEL, descriptor, NULL);
}
