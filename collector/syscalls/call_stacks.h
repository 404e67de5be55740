/* The stack of a system call, from the copy that was taken as it began. */
#pragma once

#include "collector/capture/saved_pointers.h"
#include "collector/syscalls/observed.h"

/* The callers of `row`, which may be NULL: libc's own way from there to the kernel is left out. It
 * fills in `pointers` unless that is NULL. C code that a goroutine has called is put beneath
 * `go_callers`, unless that is STACK_CUT. */
StackId call_stack(ObservedProcess *process, const BoundaryRow *row,
                   const KernelRegisters *registers, StackMemory memory, SavedPointers *pointers,
                   StackId go_callers);

/* The stack of a goroutine that is at the instruction at `pc`, less `skipped` innermost frames. */
StackId call_stack_of_goroutine(ObservedProcess *process, uint64_t pc, uint64_t sp,
                                StackMemory memory, uint32_t skipped);

/* Whether Go's own code has made the system call that returns to `pc`. */
bool call_stack_is_in_go(ObservedProcess *process, uint64_t pc);
