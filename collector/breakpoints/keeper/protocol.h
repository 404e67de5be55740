/* The messages between heddle and the keeper, the process that owns ptrace. */
#pragma once

#include "instructions.h"

#include <stdatomic.h>

/* The keeper is heddle's own file, started under this name and with these two descriptors. */
#define KEEPER_NAME "trap-keeper"
enum { KEEPER_SOCKET = 3, KEEPER_BOARD = 4 };

/* Shared memory, which can be read while the other side is stopped. */
typedef struct {
    /* The question whose thread is being held. Whichever side clears it decides: heddle, that it
     * read a stopped thread's stack, or the keeper, that the call is lost. */
    _Atomic uint64_t open_question;
    _Atomic bool reading_symbols; /* heddle is slow, but not stalled */
} Board;

typedef enum {
    REPORT_TAKEN,   /* value: 0, or why not, as an errno */
    REPORT_IMAGE,   /* a question; other: the thread that made the exec, or 0; with the memory */
    REPORT_MODULES, /* a question; value: the generation that breakpoints must name */
    REPORT_BORN,    /* other: the parent, held if a question; with a new process's memory */
    REPORT_HIT,     /* a question; value: the breakpoint's tag */
    REPORT_RETURN,  /* a question: the awaited address was reached */
    REPORT_LOST,    /* value: how many hits; since_ns: the first, by CLOCK_MONOTONIC */
    REPORT_ENDED,   /* value: whether it died, rather than was detached */
    REPORT_REFUSED, /* value: the tag of a breakpoint that could not be made */
    REPORT_TROUBLE, /* value: a Trouble */
} ReportKind;

typedef enum {
    TROUBLE_PRIVILEGED,
    TROUBLE_LAUNCHING,
    TROUBLE_UNREADABLE,
    TROUBLE_CONFINED,
    TROUBLE_FOREIGN,
    TROUBLE_REWRITTEN,
    TROUBLE_NO_RETURNS,
    TROUBLE_LATE,
    TROUBLE_COUNT
} Trouble;

typedef struct {
    ReportKind kind;
    pid_t pid, tid, other;
    uint64_t question; /* 0 if no answer is awaited */
    uint64_t value, since_ns;
    /* The thread's previous stop at a breakpoint, by CLOCK_MONOTONIC; or 0. It is sent with the
     * next report, so that it costs no message. */
    uint64_t held_from_us, held_until_us;
    Registers registers;
} Report;

/* What the keeper itself does at a trap. */
typedef enum {
    HOOK_LOADER = 1 << 0,  /* asks about modules */
    HOOK_SYSCALL = 1 << 1, /* follows the system call that the function is about to make */
    HOOK_LOOP = 1 << 2,    /* a branch to its function's start, where it will not count a call */
    HOOK_FORK = 1 << 3,    /* takes the traps out if they could not be taken out of the child */
} Hooks;

#define NO_TAG UINT32_MAX

/* Several at one address merge. */
typedef struct {
    uint64_t address;
    uint32_t tag; /* heddle's own, to report hits with */
    uint32_t hooks;
} Breakpoint;

typedef enum {
    ORDER_TAKE_CHILD,
    ORDER_TAKE_RUNNING,
    ORDER_INSERT, /* value: the generation; what is in already stays */
    /* value: the return address to await in that thread, or 0; for an image, whether to let it go
     */
    ORDER_ANSWER,
} OrderKind;

enum { MAX_PER_ORDER = 256 };

/* Unused breakpoints are not sent. Closing the socket is the order to detach. */
typedef struct {
    OrderKind kind;
    pid_t tid;
    uint64_t question, value;
    uint32_t count;
    Breakpoint breakpoints[MAX_PER_ORDER];
} Order;
