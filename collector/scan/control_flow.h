/* Finds a function's blocks by following its branches, tables and landing pads from its start.
 * Whatever it jumps to is a part of it, unless another function starts there. */
#pragma once

#include "collector/loops/flow_graph.h"
#include "collector/scan/flow_walk.h"

enum { KEPT_ARGUMENTS = 4 };

/* A call, a jump out of the function, or a place at which it could not be followed. */
typedef struct {
    uint64_t address;
    const Callee *callee; /* NULL unless the instruction or a register says where it leads */
    RegisterValue target, arguments[KEPT_ARGUMENTS];
    VirtualCall virtual_call;
    uint8_t size;
    bool is_tail, is_virtual, is_lost;
} FlowCall;

/* Borrowed until the next function is read. */
typedef struct {
    FlowGraph graph;
    const GArray *calls;      /* FlowCall, by address */
    const GArray *references; /* uint64_t: the addresses that its other instructions have */
    const FlowWalk *walk;
} FunctionFlow;

typedef struct FlowReader FlowReader;

/* It borrows its arguments. */
FlowReader *flow_reader_new(Bindings *bindings, ModuleCode *code, size_t module);
void flow_reader_free(FlowReader *reader);

/* False once the module has taken far more work than its size explains. */
bool flow_reader_read(FlowReader *reader, uint64_t start, FunctionFlow *flow);
