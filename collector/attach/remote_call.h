/* Makes calls in another process. A Caller is a stopped thread that is borrowed for them.
 *
 * The calls run on a stack that is mapped for them, since nothing tells how much of the thread's
 * own is free. Its state is left there as a signal frame, and each call returns into rt_sigreturn.
 * The thread is caught as it enters that; if its tracer dies, it goes on and restores itself.
 * A system call that its seccomp filters forbid is not made, and fails with EPERM. */
#pragma once

#include "collector/attach/seized.h"

enum { CALLER_SCRATCH_BYTES = 8192 };

typedef struct Caller Caller;

/* Every thread must be stopped. */
Caller *caller_begin(Seized *seized, SeizedThread *thread, GError **error);

/* The thread is then stopped, as it was before. The others may have been stopped too. */
void caller_end(Caller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_end)

/* A variable of at most a word gets its present value back at the end, even if the tracer dies. */
bool caller_preserve(Caller *caller, uint64_t address, size_t bytes);

/* CALLER_SCRATCH_BYTES of the process's memory, for arguments. */
uint64_t caller_scratch(const Caller *caller);

/* What the function returns is lost. */
bool remote_call(Caller *caller, uint64_t function, uint64_t first, uint64_t second,
                 GError **error);

/* Calls a function with the address of a copy of `request`, and reads that back. */
bool caller_ask(Caller *caller, uint64_t function, void *request, size_t bytes, GError **error);

/* Gives the process a socket on which `fd` waits to be received. Returns its number there, or -1.
 */
int caller_post_descriptor(Caller *caller, int fd, GError **error);

/* Gives the process `fd` itself, likewise. */
int caller_give_descriptor(Caller *caller, int fd, GError **error);

/* The next call that opens `path`, which is borrowed, gets the process's descriptor `number`
 * instead, and owns it. Withdrawing the offer closes a descriptor that was not taken. */
void caller_offer_descriptor(Caller *caller, int number, const char *path);
void caller_withdraw_offer(Caller *caller);

/* Private memory that the process keeps, or 0. */
uint64_t caller_map(Caller *caller, size_t bytes, GError **error);

void caller_close_descriptor(Caller *caller, int number);
