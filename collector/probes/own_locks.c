#include "collector/probes/own_locks.h"

#include "collector/probes/lock_names.h"

static const ProbeRequest TAIL_CALLEES = {"", PROBE_lock_tail_callee, .symbol_part = ""};

void own_locks_request(const RecordOptions *options, GArray *requests)
{
    for (guint i = 0; options->lock_functions && i < options->lock_functions->len; i++) {
        const LockFunction *function = options->lock_functions->pdata[i];
        const bool has_exit = !(probe_kind_traits(function->kind) & PROBE_IS_WHOLE);
        const ProbeRequest request = {function->pattern, function->kind, function->symbol_part,
                                      .data = function,
                                      .tail_callees = has_exit ? &TAIL_CALLEES : NULL};
        g_array_append_val(requests, request);
    }
}

void own_locks_describe(ProbedFunction *probed, const ProbeRequest *request, Binary *binary)
{
    if (!request || request->kind < PROBE_lock_call || request->kind > PROBE_condition_signal ||
        request == &TAIL_CALLEES)
        return;
    probed->lock = request->data;
    probed->lock_names = lock_names_find(probed->lock, binary);
    if (probed->lock_names)
        probed->kind = PROBE_numbered_lock_call;
}
