/* How long work tells the user where it is. Every call is a few loads or stores, from any thread.
 *
 * No code has to poll: on Ctrl-C the shell goes back to the state before the command, whatever the
 * command was doing. Polling only ends it sooner, and a result cut short by it is never kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `stage` is a literal, such as "finding causes". `total` is in any unit, or 0 if unknown. */
void progress_begin(const char *stage, uint64_t total);
void progress_advance(uint64_t done); /* so far, of the total */

typedef struct {
    const char *stage; /* or NULL */
    uint64_t done, total;
} Progress;

Progress progress_now(void);

/* Whether the user has pressed Ctrl-C at the prompt. It also makes a blocking system call fail
 * with EINTR. Away from the prompt SIGINT ends graphsh. */
bool progress_interrupted(void);
void progress_set_interrupted(bool interrupted); /* safe in a signal handler */

/* While this is on, the calling thread's stages are not shown. */
void progress_mute(bool on);
