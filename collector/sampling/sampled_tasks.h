/* The sampled processes and threads, as they were at the time of the record being read. They may
 * have exited since, so their state comes from the kernel's records where possible, not from /proc.
 * The task table cannot hold them, as it has only the current state. Hold the recording's lock. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/sampling/records.h"

typedef struct SampledTasks SampledTasks;

SampledTasks *sampled_new(TaskTable *tasks, uint32_t rings);
void sampled_free(SampledTasks *table);

/* For tasks that sampling starts on. These three need no lock. */
void sampled_await_exec(SampledTasks *table, pid_t pid);
void sampled_add_thread(SampledTasks *table, pid_t pid, pid_t tid);
bool sampled_has_thread(const SampledTasks *table, pid_t pid, pid_t tid);

/* Reads the mappings of a process that is known. */
void sampled_read_maps(SampledTasks *table, pid_t pid);

/* A thread that began while its process was being taken may have inherited a timer and been given
 * another. Only the first to report counts. */
bool sampled_is_duplicate(SampledTasks *table, const SampleId *id, uint32_t ring);

void sampled_fork(SampledTasks *table, const TaskRecord *record, uint64_t time_ns);
void sampled_exit(SampledTasks *table, const TaskRecord *record, uint64_t time_ns);
void sampled_name(SampledTasks *table, const NameRecord *record, uint64_t time_ns);
void sampled_map(SampledTasks *table, const MapRecord *record);

/* Records may have been lost, so all mappings must be read again. */
void sampled_overflow(SampledTasks *table);

typedef struct {
    LifeId thread;       /* it is in the trace now */
    AddressSpace *space; /* NULL if its mappings are not known */
} SampleOwner;

SampleOwner sampled_owner(SampledTasks *table, const SampleId *id);

/* The living processes whose parents are not among them, as pid_t. */
void sampled_add_topmost(const SampledTasks *table, GArray *pids);
