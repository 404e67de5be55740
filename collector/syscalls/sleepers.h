/* Puts the threads that never woke into the trace, without stopping them. */
#pragma once

#include "collector/syscalls/observed.h"
#include "kernel_registers.h"

/* False unless the thread is asleep in a system call. */
bool sleepers_read_registers(pid_t pid, pid_t tid, KernelRegisters *registers);

/* Where each thread is asleep. Call it while the kernel still reports calls. */
GArray *sleepers_find(const Observed *all);

/* Call it once the last record has been applied. */
void sleepers_record(Observed *all, const GArray *sleepers);
