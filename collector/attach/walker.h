/* Walks the stacks of stopped threads. */
#pragma once

#include "collector/attach/seized.h"
#include "collector/symbols/module.h"
#include "preload/layout.h"

typedef enum {
    CODE_PROGRAM,
    CODE_GENERATED,
    CODE_UNREADABLE,
    CODE_LIBC, /* or the vDSO */
    CODE_LOADER,
    CODE_SHIM,
    CODE_STUB,   /* of a probe */
    CODE_SIGNAL, /* the kernel's frame under a handler */
} CodeKind;

typedef struct {
    uint64_t pc, function, bias; /* the process's addresses */
    bool interrupted;            /* else pc is a return address */
    CodeKind kind;
    uint64_t sp;
} RemoteFrame;

typedef struct {
    uint32_t count;
    bool cut;
    RemoteFrame frames[MAX_FRAMES]; /* innermost first */
} ThreadStack;

typedef struct Walker Walker;

Walker *walker_new(const Remote *remote);
void walker_free(Walker *walker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walker, walker_free)

/* Call it when threads have run, as modules may have come and gone. */
void walker_expire(Walker *walker);

/* Borrowed until the next call. It has at least one frame. */
const ThreadStack *walker_take(Walker *walker, const SeizedThread *thread);
const ThreadStack *walker_take_from(Walker *walker, pid_t tid, mcontext_t registers);

/* The file that has the code of a frame just taken, or NULL. */
const char *walker_path_of(Walker *walker, const RemoteFrame *frame);
