/* Which module lies where in one process. */
#pragma once

#include "collector/capture/code.h"
#include "preload/layout.h"

typedef struct AddressSpace AddressSpace;

/* For a new image, while it waits. */
AddressSpace *address_space_new(Recording *recording, ProcessId process, pid_t pid,
                                uint64_t time_ns);
AddressSpace *address_space_fork(const AddressSpace *parent, ProcessId process);
void address_space_free(AddressSpace *space);

/* `tid` is the thread that asks, and so is alive. */
SiteLesson address_space_lesson(AddressSpace *space, pid_t tid, const RuleQuestion *question);
