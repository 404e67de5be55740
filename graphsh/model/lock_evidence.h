/* What is known of the calls of a program's own lock functions, beyond their own events. */
#pragma once

#include "trace/trace.h"

typedef struct LockEvidence LockEvidence;

LockEvidence *lock_evidence_new(void);
void lock_evidence_free(LockEvidence *evidence);

void lock_evidence_add_wait(LockEvidence *evidence, const Trace *trace, CallId call);

/* For a call whose end is only a bound: when the last lock call beneath it returned. */
void lock_evidence_set_end(LockEvidence *evidence, const Trace *trace, CallId call,
                           uint64_t end_ns);

/* Completes a call of a BOUNDARY_OWN_LOCK. */
void lock_evidence_apply(const LockEvidence *evidence, const Trace *trace, CallId id,
                         TraceCall *call);

/* The addresses of locks that were used beneath such calls, and so are missing some calls. */
void lock_evidence_add_inner_lock(LockEvidence *evidence, uint64_t address);
bool lock_evidence_is_inner_lock(const LockEvidence *evidence, uint64_t address);
