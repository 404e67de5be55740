/* The breakpoints in one address space, which threads and vforked children share. */
#pragma once

#include "collector/breakpoints/protocol.h"

#include <glib.h>

typedef struct {
    uint64_t address;
    uint32_t tag, hooks;
    uint8_t original;
} Trap;

typedef struct {
    int memory; /* or -1 if it may not be opened */
    GHashTable *traps;
    uint64_t generation; /* changes whenever modules may have */
    bool lifted;         /* the traps are out, though threads may yet report them */
    uint64_t slot;       /* where displaced instructions run */
    uint8_t under_slot[INSTRUCTION_BYTES];
} Space;

Space *space_new(pid_t tid);
Space *space_fork(const Space *parent, pid_t child);
Space *space_hold(Space *space);
void space_drop(Space *space);

bool space_plant(Space *space, const Breakpoint *plant);
const Trap *space_trap(const Space *space, uint64_t address);
Displaced space_instruction(const Space *space, const Trap *trap);

/* Starts a generation, and forgets the traps of code that has been unmapped. */
void space_renew(Space *space);

void space_lift(Space *space);

/* The same, for a child that is at its first stop and whose memory may not be opened. */
void space_lift_from_within(Space *space, pid_t child);

/* Puts code at the slot, and takes it out again. */
bool space_fill_slot(Space *space, const uint8_t code[INSTRUCTION_BYTES]);
void space_clear_slot(const Space *space);
