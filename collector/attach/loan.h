/* A stopped thread, borrowed to make calls in its process and then given back as it was.
 *
 * The calls run on a stack that is mapped for them, since nothing tells how much of the thread's
 * own is free. Its state is left there as a signal frame, and each call returns into rt_sigreturn.
 * The thread is caught as it enters that; if its tracer dies, it goes on and restores itself. */
#pragma once

#include "collector/attach/seizure.h"

enum { LOAN_SCRATCH_BYTES = 8192 };

typedef struct Loan Loan;

/* Every thread must be stopped. */
Loan *loan_begin(Seizure *seizure, SeizedThread *thread, GError **error);

/* The thread is then stopped, as it was before. The others may have been stopped too. */
void loan_end(Loan *loan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loan, loan_end)

/* A variable of at most a word gets its present value back when the loan ends, in whatever way. */
bool loan_preserve(Loan *loan, uint64_t address, size_t bytes);

/* LOAN_SCRATCH_BYTES of the process's memory, for arguments. */
uint64_t loan_scratch(const Loan *loan);

/* What the function returns is lost. */
bool loan_call(Loan *loan, uint64_t function, uint64_t first, uint64_t second, GError **error);

/* Gives the process a socket on which `fd` waits to be received. Returns its number there, or -1.
 */
int loan_post_descriptor(Loan *loan, int fd, GError **error);

/* Gives the process `fd` itself, likewise. */
int loan_give_descriptor(Loan *loan, int fd, GError **error);

void loan_close_descriptor(Loan *loan, int number);
