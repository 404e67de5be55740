/* The instructions that can be reached from some addresses. */
#pragma once

#include "collector/scan/bindings.h"
#include "register_values.h"

typedef struct {
    Operation operation; /* its size is 0 if the bytes are no instruction, or a retpoline */
    ValueStep step;
    const Callee *callee; /* of a call or a jump out, if the instruction alone says */
    GArray *labels;       /* uint64_t: what an indirect jump's table has, or NULL */
    RegisterValue table;  /* that those were read from */
    uint64_t landing_pad; /* of a call, or 0 */
    uint32_t block;       /* that it begins, or NO_ID */
    bool falls_through, is_leader;
} WalkedInstruction;

typedef struct {
    Bindings *bindings;
    ModuleCode *code;
    size_t module;
    uint64_t start;
    GArray *instructions; /* WalkedInstruction: the start first, and those of a block in a row */
    GHashTable *indexes;  /* by address, from 1 */
    GArray *extents;      /* UnwindExtent: those that have been entered, by start */
    GArray *ranges;       /* ExceptionRange, of those */
    GArray *pending;      /* addresses */
} FlowWalk;

FlowWalk flow_walk_new(Bindings *bindings, ModuleCode *code, size_t module);
void flow_walk_clear(FlowWalk *walk);

/* Forgets the last function, and walks another. */
void flow_walk_begin(FlowWalk *walk, uint64_t start);
/* Adds what can be reached from a further address. Pointers to instructions go stale. */
void flow_walk_add(FlowWalk *walk, uint64_t address);

WalkedInstruction *flow_walk_find(const FlowWalk *walk, uint64_t address); /* or NULL */

/* Whether it is a direct branch within the function. */
static inline bool walked_branches_inside(const WalkedInstruction *instruction)
{
    return operation_is_direct_branch(&instruction->operation) && !instruction->callee;
}
