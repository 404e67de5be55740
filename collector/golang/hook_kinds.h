/* The places in a Go program that tell what its goroutines do. The BPF program reads this too. */
#pragma once

typedef enum {
    /* These are reached on a goroutine's stack. */
    HOOK_PARK,     /* it is about to wait */
    HOOK_EXIT,     /* it is about to end */
    HOOK_ENTER,    /* a watched function has begun */
    HOOK_DISPATCH, /* a handler is about to be called through a register */
    HOOK_RETURN,   /* either of those is over */
    /* These are reached on the thread's own stack. */
    HOOK_CREATE, /* a second goroutine has been made */
    HOOK_READY,  /* a second one's wait is over, and it will run when a thread is free */
    HOOK_RUN,    /* the thread is about to run a goroutine */
    /* No hook: the goroutine for which a thread is making a system call from its own stack. */
    HOOK_SYSTEM_STACK,
} HookKind;

/* What the kernel is told of a hook, and gives back at each hit. */
typedef struct {
    unsigned int index;
    unsigned char kind; /* HookKind */
    /* Which word of KernelRegisters has the callee, the result or the second goroutine. */
    unsigned char word;
    unsigned char is_on_stack; /* before Go 1.17: `word` counts from the stack pointer instead */
    unsigned char unused;
} HookTag;
