/* The system calls that are watched, each as the boundary that a trace shows it as. */
#pragma once

#include "collector/capture/boundaries.h"
#include "collector/syscalls/kernel/records.h"

/* What the BPF program is to do for these groups. */
void call_table_plan(WatchSettings *settings, uint32_t groups);

/* NULL for a call that is no boundary. */
const BoundaryRow *call_table_row(const EntryRecord *entry);
