/* How a stub calls the shim's probe routine. It does so where the stack pointer is at the
 * function's return address: before the first instruction, and just before a `ret` or a tail jump.
 *
 *     lea  -128(%rsp), %rsp    past the red zone
 *     push tag(%rip)           8 bytes: whose probe this is, from probe_table_tag()
 *     push $word               the probe's word plus a ProbeSite; it is below 2^31
 *     call *routine(%rip)      PROBE_ROUTINE_SYMBOL
 *     lea  144(%rsp), %rsp
 *
 * The routine keeps every register, the flags, the red zone and errno, and needs no alignment. It
 * ignores a stub with another collector's tag. The loader, the vDSO and the shim take no probes. */
#pragma once

#include <stdint.h>

#define PROBE_ROUTINE_SYMBOL "heddle_probe"

/* Only stubs may call it. */
__attribute__((visibility("hidden"))) void probe_routine(void) __asm__(PROBE_ROUTINE_SYMBOL);

/* For a function that stands in for one whose callers know that it needs no aligned stack. */
#define ALIGNS_ITS_STACK __attribute__((force_align_arg_pointer))

enum { RED_ZONE_BYTES = 128, PROBE_STUB_BYTES_PUSHED = RED_ZONE_BYTES + 2 * sizeof(uint64_t) };

/* The stack while the routine runs, from its stack pointer up to the function's return address. */
typedef struct {
    uint64_t callee_saved[5];
    uint64_t arguments[6]; /* the registers, in the order of a call's arguments */
    uint64_t r10, r11;
    uint64_t flags;
    uint64_t result; /* rax */
    uint64_t rbp;
    uint64_t stub; /* where the routine returns to */
    uint64_t word, tag;
    uint64_t red_zone[RED_ZONE_BYTES / sizeof(uint64_t)];
    uint64_t return_address;
} ProbeFrame;
