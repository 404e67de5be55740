/* The registers, flags and stack slots at one point of a function, and what instructions do to
 * them.
 *
 * Machine code does not say where a variable ends. So once any address in the frame has been
 * copied, a callee, another thread or a store through a pointer could change any slot, and none is
 * followed from there on, but for those of private_slots.h. */
#pragma once

#include "collector/loops/facts.h"

enum { MAX_SLOTS = 32 };

typedef struct {
    int64_t offset; /* from the stack pointer at the function's entry */
    uint32_t bits;
    Value value; /* truncated to those */
} Slot;

typedef struct {
    Value registers[GENERAL_REGISTERS];
    Flags flags;
    const Fact *facts;
    const GArray *private_slots; /* FrameScalar, or NULL */
    bool has_frame_escaped;
    uint32_t slot_count;
    Slot slots[MAX_SLOTS];
} MachineState;

/* `image` is the address at which the module is loaded. */
void machine_state_apply(Values *values, MachineState *state, const Effect *effect, Value image);

/* Keeps what is true of both. */
void machine_state_join(Values *values, MachineState *state, const MachineState *other);

void machine_state_escape(MachineState *state);
/* Forgets all but the facts. */
void machine_state_forget(Values *values, MachineState *state);

/* The slot with the same offset and size, or NULL. */
const Slot *machine_state_slot(const MachineState *state, const Slot *like);

/* The bytes that a copy needs. */
static inline size_t machine_state_size(const MachineState *state)
{
    return offsetof(MachineState, slots) + state->slot_count * sizeof(Slot);
}
