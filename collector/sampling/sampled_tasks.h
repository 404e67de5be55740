/* The sampled processes and threads, as they were at the time of the record being read. That may be
 * after their end, so all that can be is taken from the kernel's records and not from /proc.
 * Hold the recording's lock. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/sampling/records.h"

typedef struct Census Census;

Census *census_new(TaskTable *tasks, uint32_t rings);
void census_free(Census *census);

/* For what is being taken, and is not yet known. These three need no lock. */
void census_await_exec(Census *census, pid_t pid);
void census_add_thread(Census *census, pid_t pid, pid_t tid);
bool census_has_thread(const Census *census, pid_t pid, pid_t tid);

/* Reads the mappings of a process that is known. */
void census_look_at(Census *census, pid_t pid);

/* A thread that began while its process was being taken may have inherited a timer and been given
 * another. Only the first one heard from counts. */
bool census_is_duplicate(Census *census, const Stamp *stamp, uint32_t ring);

void census_fork(Census *census, const TaskRecord *record, uint64_t time_ns);
void census_exit(Census *census, const TaskRecord *record, uint64_t time_ns);
void census_name(Census *census, const NameRecord *record, uint64_t time_ns); /* or an exec */
void census_map(Census *census, const MapRecord *record);

/* Records may be missing, so what is known of mappings is void. */
void census_doubt(Census *census);

typedef struct {
    LifeId thread;             /* it is in the trace now */
    const AddressSpace *space; /* NULL if its mappings are not known */
} SampleOwner;

SampleOwner census_owner(Census *census, const Stamp *stamp);

/* The living processes whose parents are not among them, as pid_t. */
void census_add_topmost(const Census *census, GArray *pids);
