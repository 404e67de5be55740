/* Finds the stacks and sites that the shim's numbers stand for. Each was defined before its first
 * use, but perhaps in a ring that has not been drained that far. */
#pragma once

#include "collector/shim/ring_notes.h"

/* Gives a stack's sites our numbers. One that was never defined keeps a number that is none. */
void definitions_renumber_sites(Drain *drain, RingNote *stack);

/* STACK_CUT if it was never defined. */
StackId definitions_find_stack(Drain *drain, const RingReader *reader, uint32_t id);

static inline StackId definitions_stack(Drain *drain, const RingReader *reader, uint32_t id)
{
    const StackId stack = remembered_stacks_peek(&drain->stacks, id);
    return G_LIKELY(stack != NO_ID) ? stack : definitions_find_stack(drain, reader, id);
}

/* Call it after definitions_stack(), which finds a definition that is still in another ring. */
static inline const StackOutline *definitions_outline(const Drain *drain, const RingReader *reader,
                                                      uint32_t id)
{
    static const StackOutline unknown = {.cut = true};
    const PassingStack *passing = &reader->passing[id % PASSING_STACKS];
    if (id & STACK_PASSING)
        return passing->id == id ? &passing->outline : &unknown;
    return remembered_stacks_outline(&drain->stacks, id) ?: &unknown;
}
