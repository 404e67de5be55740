/* Collects the frames of one backtrace, and makes of them a stack under Heddle's names. */
#pragma once

#include "graphsh/import/gdb_frame.h"
#include "graphsh/model/stacks.h"

typedef struct GdbStack GdbStack;

GdbStack *gdb_stack_new(Stacks *stacks);
void gdb_stack_free(GdbStack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GdbStack, gdb_stack_free)

/* Innermost first. */
void gdb_stack_add(GdbStack *stack, const GdbFrame *frame);
uint32_t gdb_stack_size(const GdbStack *stack);

/* Returns the innermost frame, and empties the stack, which has at least one. `ended_early` says
 * that the backtrace did not run to its end. */
StackFrameId gdb_stack_take(GdbStack *stack, bool ended_early);
