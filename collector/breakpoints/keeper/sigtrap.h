/* A trap in a thread that blocks or ignores SIGTRAP makes the kernel unblock it and reset its
 * action, without a record. This remembers what the program had set, and restores it. */
#pragma once

#include "collector/breakpoints/keeper/traps.h"

enum { MASKS_KEPT = 8 };

typedef struct SigtrapAction SigtrapAction;

typedef struct {
    SigtrapAction *action;      /* shared as the kernel shares it */
    uint64_t masks[MASKS_KEPT]; /* those that the thread is known to have had, the latest first */
    unsigned mask_count;
    bool unblocked;  /* by a trap, and not yet blocked again */
    bool in_handler; /* of SIGTRAP, so its system calls must be followed */
    bool paused;
} Sigtrap;

/* For a thread that is stopped, and has met no trap. `sibling` is of its process, or NULL. */
void sigtrap_begin(Sigtrap *state, pid_t tid, const Sigtrap *sibling);
void sigtrap_inherit(Sigtrap *state, const Sigtrap *parent, uint64_t clone_flags);
void sigtrap_begin_image(Sigtrap *state, pid_t tid, const Sigtrap *former);
void sigtrap_clear(Sigtrap *state);

bool sigtrap_is_caught(const Sigtrap *state);

/* Returns whether the kernel has reset the program's handler, perhaps by a trap that is yet to
 * be reported; if so it will be set again. */
bool sigtrap_notice_reset(Sigtrap *state, pid_t tid);

/* Whether the program trapped by itself while SIGTRAP was blocked, which no handler can catch. */
bool sigtrap_is_fatal(const Sigtrap *state, pid_t tid, int cause);

/* Call this at each of the keeper's traps. */
void sigtrap_note_trap(Sigtrap *state, pid_t tid);

/* Call this at each syscall stop. */
void sigtrap_follow(Sigtrap *state, pid_t tid, int memory);

/* Call this at the program's own SIGTRAP. Returns false if it is ignored. */
bool sigtrap_deliver(Sigtrap *state, pid_t tid, int cause);

/* Call this before resuming a thread with no trap pending. Returns true if it must be paused. */
bool sigtrap_restore_mask(Sigtrap *state, pid_t tid);

/* Call this at such a pause, or at a stop for the signal `pending`, which then stays pending. True
 * if the thread has made a call for this, and its next stop is put back. */
bool sigtrap_restore_action(Sigtrap *state, pid_t tid, Traps *traps, int pending);
