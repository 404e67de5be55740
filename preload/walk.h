/* Walks a stack that was not recognised, tells the collector of it, and has it remembered. */
#pragma once

#include "preload/state.h"

/* In an offset: the value is an address in the stack, and is relative to the frame too. */
enum { CHECK_RELATIVE = 1 };

typedef struct {
    uint32_t offset;
    /* The first branch that left from here, in WordChecks from here; or 0. It spares most lookups a
     * cache miss in the hash table. */
    _Atomic int32_t shortcut;
    uint64_t value;
} WordCheck;

/* What the checks of a stack do not settle. */
enum {
    ENDS_IN_GENERATED_CODE = 1 << 0, /* that is, outside any module */
    HAS_INTERPRETER = 1 << 1,        /* Python's */
};

/* Is given the checks that decided a stack; the first is of the frame's return address. Unless
 * `epoch` is 0, they hold only while that is rules_epoch. */
typedef void Remember(const WordCheck *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                      uint8_t traits);

/* `remember` may be NULL. Only a passing stack is given Python's frames. */
uint32_t walk_stack(const WrapperFrame *frame, Remember *remember, uint8_t *traits);

/* The same, with these frames in place of the interpreter's. The caller remembers the id. */
uint32_t walk_python_stack(const WrapperFrame *frame, PythonFrames frames, bool may_last);
