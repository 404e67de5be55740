/* Runs a seccomp filter as the kernel would. The collector uses it too. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

enum { REMEMBERED_CALLS = 512 };

typedef struct BpfFilter {
    struct BpfFilter *next;
    /* A bit for each call that has passed without a look at its arguments. It starts as zeros. */
    _Atomic uint64_t always_allowed[REMEMBERED_CALLS / 64];
    unsigned length;
    struct sock_filter code[];
} BpfFilter;

/* Whether a call with these six arguments would be carried out. A filter that asks where the call
 * is made from is taken to forbid it. */
bool bpf_filter_allows(BpfFilter *filter, long number, const long *arguments);
