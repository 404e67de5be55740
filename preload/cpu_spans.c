#include "preload/cpu_spans.h"

#include "preload/kernel.h"
#include "preload/thread.h"

#include <sys/resource.h>

/* Not inlined, so that its locals are off the stack when the note is published. */
__attribute__((noinline)) static bool ask_kernel(CpuReading *reading)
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

void cpu_spans_read(RowId id, uint64_t now, bool is_exit)
{
    Ring *ring = self.ring;
    const CpuReading last = ring->cpu;
    CpuReading next = {.edge_at = now, .read_at = now};
    const bool is_known = ask_kernel(&next);
    ring->cpu = next;
    const bool is_first = last.cpu_ns == 0;
    /* A signal handler's calls may have marked a later time. */
    if (!is_known || (!is_first && (int64_t)(now - last.edge_at) <= LONG_SPAN_TICKS))
        return;
    union {
        Slot slot;
        CpuSpanNote span;
    } note[2] = {{.slot = {.boundary = id, .kind = SLOT_CPU_SPAN, .value = sizeof(CpuSpanNote)}}};
    _Static_assert(sizeof *note == sizeof(Slot), "the span fits one slot");
    note[1].span = is_first ? (CpuSpanNote){.start = now, .end = now}
                            : (CpuSpanNote){last.edge_at,
                                            now,
                                            next.cpu_ns - last.cpu_ns,
                                            next.blocks != last.blocks,
                                            next.preemptions != last.preemptions,
                                            is_exit};
    thread_publish_note(&note->slot);
}
