#include "trace/process_names.h"

#include "common/arrays.h"
#include "trace/contents.h"

#include <string.h>

const char *trace_process_name(const Trace *trace, ProcessId id)
{
    return AT(trace->processes, ProcessEntry, id)->name;
}

void process_names_find(Trace *trace)
{
    FOR_EACH(ProcessEntry, entry, trace->processes)
        entry->name = basename(entry->process.program);
    FOR_EACH(const ThreadEntry, thread, trace->threads) {
        ProcessEntry *entry = AT(trace->processes, ProcessEntry, thread->thread.process);
        if (thread->thread.tid == entry->process.pid && thread->state.name &&
            !g_str_has_prefix(entry->name, thread->state.name))
            entry->name = thread->state.name;
    }
}
