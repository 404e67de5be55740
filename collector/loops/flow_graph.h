/* One function's control-flow graph, cold parts included. It is plain data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    BLOCK_GOES_ON,    /* only to its successors */
    BLOCK_RETURNS,    /* its last instruction is a return */
    BLOCK_TAIL_CALLS, /* that is a jump out of the function; a conditional one has a successor */
    BLOCK_STOPS,      /* that is a trap, or a call that never returns */
    BLOCK_UNRESOLVED, /* that is a jump to who knows where, or the next bytes are no instruction */
} BlockEnd;

/* Calls may lie anywhere in a block, but one that has a landing pad ends its block. */
typedef struct {
    uint64_t start, end; /* in the module */
    const uint8_t *bytes;
    /* In FlowGraph.successors. After a conditional branch, the first is the block that follows and
     * the second is the branch's target; they may be the same. A landing pad comes last. */
    uint32_t first_successor, successor_count;
    BlockEnd how_it_ends;
    bool is_landing_pad;
} FlowBlock;

/* Block 0 is the entry, and may have predecessors. Every block can be reached from it, except in a
 * function with a BLOCK_UNRESOLVED, or with a tail call through a pointer. */
typedef struct {
    const FlowBlock *blocks;
    const uint32_t *successors; /* indexes of blocks */
    uint32_t block_count;
} FlowGraph;
