/* The goroutines of one Go process. Each is a thread in the trace, whichever threads it runs on.
 * Hold the recording's lock. */
#pragma once

#include "collector/syscalls/observed_task.h"

typedef struct Goroutines Goroutines;
typedef struct Goroutine Goroutine;

/* What the scheduler does. Each is recorded as the call of a thread library that does the same. */
typedef enum {
    GO_START,
    GO_CREATE,
    GO_WAKE, /* these three end another goroutine's GO_WAIT */
    GO_SEND, /* with a value on a channel */
    GO_TAKE, /* by receiving from the channel on which that one waits to send */
    GO_WAIT, /* these three are waits */
    GO_POLL,
    GO_SLEEP,
    GO_OPERATIONS
} GoOperation;

/* Without `sees_scheduler`, only system calls tell of them. */
Goroutines *goroutines_new(Tracee *tracee, const Module *module, uint64_t since_ns,
                           bool sees_scheduler);
/* `end_ns` is 0 if they outlive the recording. */
void goroutines_free(Goroutines *all, uint64_t end_ns);

/* Records were lost, and may have been of any goroutine. */
void goroutines_lose_track(Goroutines *all, uint64_t time_ns);

/* The one that a thread was last seen to run, or NULL. */
Goroutine *goroutines_on_thread(const Goroutines *all, pid_t tid);

/* The thread is running the goroutine at this address, which ends any wait of that one's. For an
 * address of 0 it is running none, and the result is NULL. */
Goroutine *goroutines_run(Goroutines *all, pid_t tid, uint64_t address, uint64_t time_ns);

/* `parent` may be NULL. `birth` is a token that no other task has. */
void goroutines_create(Goroutines *all, Goroutine *parent, StackId stack, uint64_t address,
                       uint64_t birth, uint64_t time_ns);

/* The rest is for a goroutine that is running. */

ObservedTask *goroutine_task(Goroutine *goroutine);

void goroutine_park(Goroutine *goroutine, GoOperation wait, StackId stack, uint64_t time_ns);
void goroutine_wake(Goroutine *waker, GoOperation wake, uint64_t address, StackId stack,
                    uint64_t time_ns);
/* Frees it. */
void goroutine_exit(Goroutine *goroutine, uint64_t time_ns);

/* A depth is how many bytes of the goroutine's stack are in use. Unlike an address, it holds when
 * the stack moves. A watched call is entered and returns at one depth. */
void goroutine_enter(Goroutine *goroutine, BoundaryId boundary, StackId stack, uint64_t depth,
                     uint64_t time_ns);
void goroutine_return(Goroutine *goroutine, uint64_t result, uint64_t depth, uint64_t time_ns);
/* Ends the watched calls that lay deeper, which a panic or a tail jump has left. */
void goroutine_note_depth(Goroutine *goroutine, uint64_t depth, uint64_t time_ns);
