#include "collector/ptrace/chain.h"

#include "collector/ptrace/seccomp.h"
#include "collector/ptrace/stub.h"

#include <sys/syscall.h>

G_STATIC_ASSERT(sizeof((Continuation *)NULL)->ring_options == RING_OPTION_WORDS * sizeof(uint64_t));

Chain chain_begin(const Target *target, const Syscall *call, const Registers *registers,
                  int64_t deadline_us)
{
    Chain chain = {.target = target,
                   .call = call,
                   .continuation = {.pc = machine_pc(registers),
                                    .sp = machine_sp(registers),
                                    .readable_bytes = 1,
                                    .number = (uint16_t)call->row->number,
                                    .deadline_us = deadline_us},
                   .address = stub_find_room(target, machine_thread_pointer(registers),
                                             machine_sp(registers))};
    memcpy(chain.continuation.arguments, call->arguments, sizeof chain.continuation.arguments);
    return chain;
}

uint64_t chain_address(const Chain *chain, const void *field)
{
    return chain->address + (uint64_t)((const char *)field - (const char *)&chain->continuation);
}

ContinuationStep *chain_add(Chain *chain, long number, const uint64_t arguments[STEP_ARGUMENTS],
                            uint64_t expected)
{
    ContinuationStep *step = &chain->continuation.steps[chain->count++];
    *step = (ContinuationStep){.expected = (int32_t)MIN(expected, INT32_MAX),
                               .number = (uint16_t)number,
                               .if_expected = chain->count & 0xf,
                               .otherwise = CONTINUATION_STEPS};
    memcpy(step->arguments, arguments, sizeof step->arguments);
    return step;
}

static int64_t time_left_us(const Chain *chain)
{
    return MAX(chain->continuation.deadline_us - g_get_monotonic_time(), 0);
}

/* Rounded up, as a wait may end late but never early. */
static uint64_t time_left_ms(const Chain *chain)
{
    return (uint64_t)MIN((time_left_us(chain) + 999) / 1000, INT32_MAX);
}

/* The program's own timespec is not written to: it may be constant, or be used again. */
static uint64_t place_time_left(Chain *chain)
{
    const int64_t left_us = time_left_us(chain);
    struct timespec *timeout = &chain->continuation.timeout;
    *timeout = (struct timespec){left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};
    return chain_address(chain, timeout);
}

static uint64_t place_ring_options(Chain *chain, uint64_t original)
{
    uint64_t *options = chain->continuation.ring_options;
    if (!target_read(chain->target, original, options, RING_OPTION_WORDS * sizeof *options))
        return original;
    options[RING_OPTION_WORDS - 1] = place_time_left(chain);
    return chain_address(chain, options);
}

ContinuationStep *chain_add_call(Chain *chain, uint64_t expected)
{
    const SyscallRow *row = chain->call->row;
    ContinuationStep *step = chain_add(chain, row->number, chain->call->arguments, expected);
    uint64_t *timeout = &step->arguments[row->timeout_position];
    if (!chain->continuation.deadline_us)
        return step;
    if (row->timeout == TIMEOUT_MILLISECONDS)
        *timeout = time_left_ms(chain);
    else if (row->timeout == TIMEOUT_TIMESPEC)
        *timeout = place_time_left(chain);
    else if (row->timeout == TIMEOUT_RING)
        *timeout = place_ring_options(chain, *timeout);
    return step;
}

ContinuationStep *chain_add_poll(Chain *chain)
{
    Continuation *continuation = &chain->continuation;
    continuation->poll = (struct pollfd){.fd = chain->call->file.fd,
                                         .events = chain->call->sends ? POLLOUT : POLLIN};
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {chain_address(chain, &continuation->poll), 1,
                                                   continuation->deadline_us ? time_left_ms(chain)
                                                                             : (uint64_t)-1};
    return seccomp_allows(chain->target->tid, SYS_poll, arguments)
               ? chain_add(chain, SYS_poll, arguments, 1)
               : NULL;
}

void chain_end(Chain *chain)
{
    chain->continuation.steps[chain->count - 1].if_expected = CONTINUATION_STEPS;
}
