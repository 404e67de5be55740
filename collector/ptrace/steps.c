#include "collector/ptrace/steps.h"

#include "collector/os/procfs.h"

#include <sys/syscall.h>

G_STATIC_ASSERT(sizeof((Continuation *)NULL)->ring_options == RING_OPTION_WORDS * sizeof(uint64_t));

Steps steps_begin(const Target *target, const Syscall *call, const Registers *registers,
                  int64_t deadline_us)
{
    Steps steps = {.target = target,
                   .call = call,
                   .continuation = {.pc = machine_pc(registers),
                                    .readable_bytes = 1,
                                    .number = (uint16_t)call->row->number,
                                    .deadline_us = deadline_us},
                   .address = machine_sp(registers) - sizeof(Continuation)};
    memcpy(steps.continuation.arguments, call->arguments, sizeof steps.continuation.arguments);
    return steps;
}

uint64_t steps_address(const Steps *steps, const void *field)
{
    return steps->address + (uint64_t)((const char *)field - (const char *)&steps->continuation);
}

ContinuationStep *steps_add(Steps *steps, long number, const uint64_t arguments[STEP_ARGUMENTS],
                            uint64_t expected)
{
    ContinuationStep *step = &steps->continuation.steps[steps->count++];
    *step = (ContinuationStep){.returned_below = INT64_MIN,
                               .expected = (int32_t)MIN(expected, INT32_MAX),
                               .number = (uint16_t)number,
                               .if_expected = (uint8_t)steps->count,
                               .otherwise = CONTINUATION_STEPS};
    memcpy(step->arguments, arguments, sizeof step->arguments);
    return step;
}

static int64_t time_left_us(const Steps *steps)
{
    return MAX(steps->continuation.deadline_us - g_get_monotonic_time(), 0);
}

/* Rounded up, as a wait may end late but never early. */
static uint64_t time_left_ms(const Steps *steps)
{
    return (uint64_t)MIN((time_left_us(steps) + 999) / 1000, INT32_MAX);
}

/* The program's own timespec is not written to: it may be constant, or be used again. */
static uint64_t place_time_left(Steps *steps)
{
    const int64_t left_us = time_left_us(steps);
    struct timespec *timeout = &steps->continuation.timeout;
    *timeout = (struct timespec){left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};
    return steps_address(steps, timeout);
}

static uint64_t place_ring_options(Steps *steps, uint64_t original)
{
    uint64_t *options = steps->continuation.ring_options;
    if (!target_read(steps->target, original, options, RING_OPTION_WORDS * sizeof *options))
        return original;
    options[RING_OPTION_WORDS - 1] = place_time_left(steps);
    return steps_address(steps, options);
}

ContinuationStep *steps_add_call(Steps *steps, uint64_t expected)
{
    const SyscallRow *row = steps->call->row;
    ContinuationStep *step = steps_add(steps, row->number, steps->call->arguments, expected);
    uint64_t *timeout = &step->arguments[row->timeout_position];
    if (!steps->continuation.deadline_us)
        return step;
    if (row->timeout == TIMEOUT_MILLISECONDS)
        *timeout = time_left_ms(steps);
    else if (row->timeout == TIMEOUT_TIMESPEC)
        *timeout = place_time_left(steps);
    else if (row->timeout == TIMEOUT_RING)
        *timeout = place_ring_options(steps, *timeout);
    return step;
}

ContinuationStep *steps_add_poll(Steps *steps)
{
    /* A filter of the program's own may kill it for any call but the one that it made. */
    if (procfs_has_own_seccomp_filter(steps->target->tid))
        return NULL;
    Continuation *continuation = &steps->continuation;
    continuation->poll = (struct pollfd){.fd = steps->call->channel.fd,
                                         .events = steps->call->sends ? POLLOUT : POLLIN};
    const uint64_t arguments[STEP_ARGUMENTS] = {steps_address(steps, &continuation->poll), 1,
                                                continuation->deadline_us ? time_left_ms(steps)
                                                                          : (uint64_t)-1};
    return steps_add(steps, SYS_poll, arguments, 1);
}

void steps_end(Steps *steps)
{
    steps->continuation.steps[steps->count - 1].if_expected = CONTINUATION_STEPS;
}
