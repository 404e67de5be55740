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

/* What the innermost pc is: past a system call, an instruction to come, or a return address. */
typedef enum { FIRST_IN_KERNEL, FIRST_AT_INSTRUCTION, FIRST_IN_CALL } FirstFrame;

enum { NEAREST_CALLERS = 2 };

typedef struct {
    StackId id;
    uint64_t callers[NEAREST_CALLERS]; /* the innermost return addresses, or 0 */
} GoStack;

/* The stack of a goroutine from `pc` outward, less `skipped` innermost frames. */
GoStack call_stack_of_goroutine(ObservedProcess *process, FirstFrame first, uint64_t pc,
                                uint64_t sp, StackMemory memory, uint32_t skipped);

/* Whether Go's own code has made the system call that returns to `pc`. */
bool call_stack_is_in_go(ObservedProcess *process, uint64_t pc);
