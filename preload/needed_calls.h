/* The system calls that a seccomp filter must allow for the shim, with the arguments that filters
 * commonly look at. The collector uses the table too. */
#pragma once

enum {
    NEEDED_TO_RECORD = 1 << 0,
    NEEDED_TO_START = 1 << 1,  /* in a launched program, whose shim cannot see the filters */
    NEEDED_TO_ATTACH = 1 << 2, /* by the thread that is borrowed, and by its dlopen */
};

typedef struct {
    const char *name; /* NULL at the table's end */
    unsigned needs;
    long number;
    long arguments[6];
} NeededCall;

extern const NeededCall needed_calls[] __attribute__((visibility("hidden")));
