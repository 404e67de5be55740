/* The stacks of stopped threads. */
#pragma once

#include "collector/attach/seizure.h"
#include "collector/symbols/module.h"
#include "preload/layout.h"

typedef enum {
    CODE_PROGRAM,
    CODE_GENERATED,
    CODE_UNREADABLE,
    CODE_LIBC, /* or the vDSO */
    CODE_LOADER,
    CODE_SHIM,
    CODE_SIGNAL, /* the kernel's frame under a handler */
} CodeKind;

typedef struct {
    uint64_t pc, function, bias; /* the process's addresses */
    bool interrupted;            /* else pc is a return address */
    CodeKind kind;
} StackFrame;

typedef struct {
    uint32_t count;
    bool cut;
    StackFrame frames[MAX_FRAMES]; /* innermost first */
} ThreadStack;

typedef struct Stacks Stacks;

Stacks *stacks_new(const Remote *remote);
void stacks_free(Stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stacks, stacks_free)

/* Call it when threads have run, as modules may have come and gone. */
void stacks_expire(Stacks *stacks);

/* Borrowed until the next call. It has at least one frame. */
const ThreadStack *stacks_take(Stacks *stacks, const SeizedThread *thread);
