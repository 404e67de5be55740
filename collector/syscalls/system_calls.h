/* Turns the entries and exits of system calls into the events of their boundaries. */
#pragma once

#include "collector/capture/stack_walk.h"
#include "collector/syscalls/observed.h"

/* `stack` is the entry's own copy, unless the thread is still in the call. */
void system_call_enter(ObservedThread *thread, const EntryRecord *entry, StackMemory stack,
                       uint64_t time_ns);
void system_call_exit(ObservedThread *thread, const ExitRecord *exit, uint64_t time_ns);

/* Takes in what a record says of its thread, before the record itself. */
void system_call_hear(ObservedThread *thread, const ThreadNews *news, uint64_t lost_since_ns,
                      uint64_t time_ns);
