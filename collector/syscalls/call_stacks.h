/* The stack of a system call, from the copy that was taken as it began. */
#pragma once

#include "collector/capture/saved_pointers.h"
#include "collector/syscalls/observed.h"

/* The callers of `row`, which may be NULL: libc's own way from there to the kernel is left out. It
 * fills in `pointers` unless that is NULL. */
StackId call_stack(ObservedProcess *process, const BoundaryRow *row,
                   const KernelRegisters *registers, StackMemory memory, SavedPointers *pointers);
