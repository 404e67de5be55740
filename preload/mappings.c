/* Calls that map and unmap memory. The collector is told of those that concern shared memory, as a
 * lock there is known by file and offset. */
#include "preload/mappings.h"

#include "preload/kernel.h"
#include "preload/program_memory.h"
#include "preload/readable_memory.h"
#include "preload/record.h"

#include <fcntl.h>

/* Inherited by a forked child, as the mappings are. */
static _Atomic bool has_mapped_shared;

/* How many read-only files have been mapped, and how many of those the collector has looked at. */
static _Atomic uint64_t read_only_mapped, read_only_reported;

/* Allocators remove mappings often, so that takes one slot and no system call. */
static void note_removal(const MappingChange *change)
{
    const uint64_t pages = (change->end - change->start) / PAGE_BYTES;
    thread_publish(0, SLOT_UNMAPPED, 0, pages < UINT32_MAX ? (uint32_t)pages : UINT32_MAX,
                   change->start, 0);
}

/* The thread waits, or the mapping or its process could be gone before the collector looked. */
static void ask_collector_to_look(const MappingChange *change)
{
    HOLD_SIGNALS;
    if (!thread_join())
        return;
    const uint64_t since = ring_now();
    Answer answer;
    ring_ask((Slot){.kind = SLOT_MAPPED, .value = sizeof *change}, change, &answer);
    ring_note_stall(since);
}

static void report(const MappingChange *change)
{
    if (change->effect == MAPPING_SHARED)
        has_mapped_shared = true;
    /* Most programs share no memory. Of one that was attached to, that is not known here. */
    if (!(RELAXED(has_mapped_shared) || real_came_late()) || !watching(WATCH_LOCK))
        return;
    if (change->effect != MAPPING_REMOVED)
        ask_collector_to_look(change);
    else
        note_removal(change);
}

/* A web server maps a file for each request. If that was opened for reading alone, not even
 * mprotect can make it writable. So it holds no lock, and only a futex call can make it matter. */
static void put_off_if_read_only(MappingChange *change)
{
    if (change->effect != MAPPING_SHARED || change->fd < 0 || !watching(WATCH_LOCK))
        return;
    const long mode = KERNEL(fcntl, change->fd, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) != O_RDONLY)
        return;
    change->effect = MAPPING_REMOVED;
    read_only_mapped++;
}

void mappings_report_read_only(void)
{
    const uint64_t mapped = read_only_mapped;
    if (mapped == read_only_reported)
        return;
    has_mapped_shared = true;
    report(&(MappingChange){.end = UINT64_MAX, .effect = MAPPING_CHANGED, .fd = -1});
    read_only_reported = mapped;
}

long mapping_call(const Call *call, RowId id, const long *arguments)
{
    const uint64_t *words = (const uint64_t *)arguments;
    MappingChange changes[MAX_MAPPING_CHANGES];
    if (mapping_change_before(id, words, changes))
        report(changes);
    readable_memory_before(id, words);
    const long returned = call_real_with_seven(call);
    readable_memory_after(id, words, (uint64_t)returned);
    program_memory_note_mapping(id, words, (uint64_t)returned);
    if (!mapping_call_matters(id, words))
        return returned;
    const unsigned count = mapping_changes_after(id, words, (uint64_t)returned, changes);
    for (unsigned i = 0; i < count; i++) {
        put_off_if_read_only(&changes[i]);
        report(&changes[i]);
    }
    return returned;
}

long record_mapping(Call *call)
{
    return mapping_call(call, call->detail, call->arguments);
}

long record_protect(Call *call)
{
    readable_memory_before(call->id, (const uint64_t *)call->arguments);
    return call_real(call);
}
