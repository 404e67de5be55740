#include "preload/cpu_spans.h"

#include "preload/kernel.h"
#include "preload/thread.h"

#include <sys/resource.h>

/* Not inlined, so that its locals are off the stack when the note is published. */
HOT __attribute__((noinline)) static bool ask_kernel(CpuReading *reading)
{
    /* The times that getrusage gives may be a whole tick of the kernel old. */
    struct rusage usage;
    struct timespec used;
    if (KERNEL(getrusage, RUSAGE_THREAD, &usage) != 0 ||
        KERNEL(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used) != 0)
        return false;
    reading->cpu_ns = nanoseconds(used);
    reading->blocks = (uint32_t)usage.ru_nvcsw;
    reading->preemptions = (uint32_t)usage.ru_nivcsw;
    return true;
}

HOT void cpu_spans_read(CpuReading *reading, RowId id, uint64_t now, bool is_exit)
{
    const CpuReading last = *reading;
    CpuReading next = {.edge_at = now, .read_at = now};
    const bool is_known = shim.region->may_read_cpu && ask_kernel(&next);
    *reading = next;
    /* A signal handler's calls may have marked a later time. */
    if (!is_known || last.cpu_ns == 0 || (int64_t)(now - last.edge_at) <= LONG_SPAN_TICKS)
        return;
    union {
        Slot slot;
        CpuSpanNote span;
    } note[2] = {
        {.slot = {.boundary = (uint16_t)id, .kind = SLOT_CPU_SPAN, .value = sizeof(CpuSpanNote)}}};
    _Static_assert(sizeof *note == sizeof(Slot), "the span fits one slot");
    note[1].span = (CpuSpanNote){.start = last.edge_at,
                                 .end = now,
                                 .cpu_ns = next.cpu_ns - last.cpu_ns,
                                 .has_blocked = next.blocks != last.blocks,
                                 .was_preempted = next.preemptions != last.preemptions,
                                 .is_call = is_exit};
    thread_publish_note(&note->slot);
}
