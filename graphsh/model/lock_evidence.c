#include "graphsh/model/lock_evidence.h"

#include "common/id_table.h"

struct LockEvidence {
    GHashTable *waits;       /* by trace and call */
    GHashTable *ends;        /* likewise: an index in `ends_ns` */
    GArray *ends_ns;         /* uint64_t */
    GHashTable *inner_locks; /* a set of addresses */
};

LockEvidence *lock_evidence_new(void)
{
    const LockEvidence evidence = {id_table_new(), id_table_new(),
                                   g_array_new(false, false, sizeof(uint64_t)),
                                   g_hash_table_new(NULL, NULL)};
    return g_memdup2(&evidence, sizeof evidence);
}

void lock_evidence_free(LockEvidence *evidence)
{
    g_hash_table_unref(evidence->waits);
    g_hash_table_unref(evidence->ends);
    g_array_unref(evidence->ends_ns);
    g_hash_table_unref(evidence->inner_locks);
    g_free(evidence);
}

void lock_evidence_add_wait(LockEvidence *evidence, const Trace *trace, CallId call)
{
    id_table_set(evidence->waits, (uintptr_t)trace, call, 0);
}

void lock_evidence_set_end(LockEvidence *evidence, const Trace *trace, CallId call, uint64_t end_ns)
{
    id_table_set(evidence->ends, (uintptr_t)trace, call, evidence->ends_ns->len);
    g_array_append_val(evidence->ends_ns, end_ns);
}

/* A function that leaves by a tail jump has no recorded return. Unless it can fail, it has its lock
 * by the thread's next call. */
static void complete_return(const LockEvidence *evidence, const Trace *trace, CallId id,
                            TraceCall *call)
{
    const uint32_t index = id_table_get(evidence->ends, (uintptr_t)trace, id);
    if (index != NO_ID)
        call->end_ns = g_array_index(evidence->ends_ns, uint64_t, index);
    call->flags = (call->flags & ~(uint32_t)CALL_BOUNDED) | CALL_RETURNED;
    call->result = 0;
}

void lock_evidence_apply(const LockEvidence *evidence, const Trace *trace, CallId id,
                         TraceCall *call)
{
    if (!(call->flags & CALL_TIMED))
        return;
    if (id_table_get(evidence->waits, (uintptr_t)trace, id) != NO_ID)
        call->flags |= CALL_WAITED;
    if (call->flags & CALL_BOUNDED &&
        !(trace_boundary(trace, call->boundary)->flags & BOUNDARY_MAY_FAIL))
        complete_return(evidence, trace, id, call);
}

void lock_evidence_add_inner_lock(LockEvidence *evidence, uint64_t address)
{
    g_hash_table_add(evidence->inner_locks, GSIZE_TO_POINTER(address));
}

bool lock_evidence_is_inner_lock(const LockEvidence *evidence, uint64_t address)
{
    return g_hash_table_contains(evidence->inner_locks, GSIZE_TO_POINTER(address));
}
