#include "collector/syscalls/sleepers.h"

#include "collector/os/procfs.h"
#include "collector/syscalls/call_stacks.h"
#include "collector/syscalls/call_table.h"
#include "collector/syscalls/system_calls.h"
#include "common/arrays.h"
#include "preload/decode.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    pid_t pid, tid;
    KernelRegisters registers;
} Sleeper;

bool sleepers_read_registers(pid_t pid, pid_t tid, KernelRegisters *registers)
{
    g_autofree char *text = procfs_read("%d/task/%d/syscall", pid, tid);
    g_auto(GStrv) words = g_strsplit(text ?: "", " ", -1);
    uint64_t numbers[1 + KERNEL_ARGUMENTS + 2];
    if (g_strv_length(words) != G_N_ELEMENTS(numbers))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = g_ascii_strtoull(words[i], NULL, 0);
    *registers = kernel_registers_of_call(numbers[0], numbers + 1, numbers[1 + KERNEL_ARGUMENTS],
                                          numbers[2 + KERNEL_ARGUMENTS]);
    return true;
}

/* It has made no watched call since watching began, so it has been in this one all along. Nothing
 * is known of its descriptor, so a call that has one is shown as a place, like any other call. */
static void record_sleeper(ObservedThread *thread, EntryRecord *entry, StackMemory memory,
                           BoundaryId *sample)
{
    ObservedProcess *process = thread->process;
    Recording *recording = process->tracee->recording;
    const BoundaryRow *row = call_table_row(entry);
    if (row && row->groups & recording->groups && !form_has_descriptor(row->form) &&
        !row_starts_task(row)) {
        system_call_enter(thread, entry, memory, process->since_ns);
        return;
    }
    if (*sample == NO_ID)
        *sample = boundaries_add_sample(recording->writer);
    const TraceEvent event = {clock_now_ns(&recording->clock),
                              call_stack(process, NULL, &entry->registers, memory, NULL, STACK_CUT),
                              (uint16_t)*sample, .phase = PHASE_ENTER};
    traced_thread_add_events(observed_own_task(thread, 0)->traced, &event, 1);
}

GArray *sleepers_find(const Observed *all)
{
    GArray *sleepers = ARRAY_OF(Sleeper);
    HASH_TABLE_FOR_EACH(all->processes, pid, process) {
        g_autoptr(GArray) tids = procfs_threads(GPOINTER_TO_INT(pid));
        FOR_EACH(pid_t, tid, tids) {
            Sleeper sleeper = {GPOINTER_TO_INT(pid), .tid = *tid};
            if (sleepers_read_registers(sleeper.pid, sleeper.tid, &sleeper.registers))
                g_array_append_val(sleepers, sleeper);
        }
    }
    return sleepers;
}

static bool sleeps_on(const Sleeper *sleeper)
{
    KernelRegisters now;
    return sleepers_read_registers(sleeper->pid, sleeper->tid, &now) &&
           memcmp(&now, &sleeper->registers, sizeof now) == 0;
}

void sleepers_record(Observed *all, const GArray *sleepers)
{
    BoundaryId sample = NO_ID;
    FOR_EACH(const Sleeper, sleeper, sleepers) {
        ObservedThread *thread = observed_thread(all, sleeper->pid, sleeper->tid);
        if (!thread || !thread->process->tracee || thread->has_called || !sleeps_on(sleeper))
            continue;
        const StackMemory memory = {.fd = procfs_open_memory(sleeper->tid, O_RDONLY)};
        EntryRecord entry = {.registers = sleeper->registers,
                             .flags = ENTRY_WAS_UNSEEN | ENTRY_SKIPS_SOURCE};
        record_sleeper(thread, &entry, memory, &sample);
        if (memory.fd >= 0)
            close(memory.fd);
    }
}
