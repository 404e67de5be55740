/* Unwinds a waiting thread with libunwind, from outside, and compares that with the shim's stack.
 * Only the naming of addresses is common to the two. */
#pragma once

#include "collector/capture/address_space.h"

typedef struct Verifier Verifier;

/* One for each process. */
Verifier *verifier_new(Code *code, AddressSpace *space);
void verifier_free(Verifier *verifier);

/* Counts the stack in the recording, and notes it if it differs. */
void verifier_check(Verifier *verifier, pid_t tid, const VerifyQuestion *question, StackId claimed);
