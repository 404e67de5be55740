/* The breakpoints in one address space, which threads and vforked children share. */
#pragma once

#include "collector/breakpoints/keeper/protocol.h"

#include <glib.h>

typedef struct {
    uint64_t address;
    uint32_t tag, hooks;
    uint8_t original;
} Trap;

typedef struct {
    int memory; /* or -1 if it may not be opened */
    GHashTable *by_address;
    uint64_t generation; /* changes whenever modules may have */
    bool removed;        /* the traps are out, though threads may yet report them */
    uint64_t slot;       /* where displaced instructions run */
    uint8_t under_slot[INSTRUCTION_BYTES];
} Traps;

Traps *traps_new(pid_t tid);
Traps *traps_fork(const Traps *parent, pid_t child);
Traps *traps_ref(Traps *traps);
void traps_unref(Traps *traps);

bool traps_insert(Traps *traps, const Breakpoint *breakpoint);
const Trap *traps_find(const Traps *traps, uint64_t address);
Displaced traps_instruction(const Traps *traps, const Trap *trap);

/* Starts a generation, and forgets the traps of code that has been unmapped. */
void traps_renew(Traps *traps);

void traps_remove(Traps *traps);

/* Does the same for a child at its first stop, whose memory may not be opened. */
void traps_remove_from_within(Traps *traps, pid_t child);

/* Whether one of those two would work in a child that this stopped thread forked now. */
bool traps_can_leave_child(pid_t tid);

/* The first writes code where displaced instructions run, and the second restores the bytes. */
bool traps_fill_slot(Traps *traps, const uint8_t code[INSTRUCTION_BYTES]);
void traps_clear_slot(const Traps *traps);
