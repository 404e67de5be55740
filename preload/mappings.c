/* Calls that map and unmap memory. The collector is told of those that concern shared memory, as a
 * lock there is known by file and offset. */
#include "preload/mappings.h"

#include "preload/kernel.h"
#include "preload/program_memory.h"
#include "preload/readable_memory.h"
#include "preload/record.h"

/* Inherited by a forked child, as the mappings are. */
static _Atomic bool has_mapped_shared;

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
    for (unsigned i = 0; i < count; i++)
        report(&changes[i]);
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
