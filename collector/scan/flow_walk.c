#include "collector/scan/flow_walk.h"

#include "collector/symbols/sorted.h"

static void clear_instruction(void *instruction)
{
    g_clear_pointer(&((WalkedInstruction *)instruction)->labels, g_array_unref);
}

FlowWalk flow_walk_new(Bindings *bindings, ModuleCode *code, size_t module)
{
    const FlowWalk walk = {bindings,
                           code,
                           module,
                           .instructions = ARRAY_OF(WalkedInstruction),
                           .indexes = g_hash_table_new(NULL, NULL),
                           .extents = ARRAY_OF(UnwindExtent),
                           .ranges = ARRAY_OF(ExceptionRange),
                           .pending = ARRAY_OF(uint64_t)};
    g_array_set_clear_func(walk.instructions, clear_instruction);
    return walk;
}

void flow_walk_clear(FlowWalk *walk)
{
    g_array_unref(walk->instructions);
    g_hash_table_unref(walk->indexes);
    g_array_unref(walk->extents);
    g_array_unref(walk->ranges);
    g_array_unref(walk->pending);
}

WalkedInstruction *flow_walk_find(const FlowWalk *walk, uint64_t address)
{
    const guint number =
        GPOINTER_TO_UINT(g_hash_table_lookup(walk->indexes, GSIZE_TO_POINTER(address)));
    return number ? &g_array_index(walk->instructions, WalkedInstruction, number - 1) : NULL;
}

static const UnwindExtent *enter_extent(FlowWalk *walk, uint64_t address)
{
    const UnwindExtent *extent = module_code_extent(walk->code, address);
    if (!extent || sorted_find(walk->extents, extent->start))
        return extent;
    g_array_insert_vals(walk->extents, sorted_from(walk->extents, extent->start), extent, 1);
    if (extent->exception_table) {
        unwind_entry_read_ranges(binary_image(module_code_binary(walk->code)), extent,
                                 walk->ranges);
        sorted_sort(walk->ranges);
    }
    return extent;
}

static const Callee *find_callee(const FlowWalk *walk, const Operation *operation)
{
    const uint64_t target = operation->target;
    if (operation->kind == OPERATION_CALL || operation->kind == OPERATION_INDIRECT_JUMP)
        return operation->displacement_at
                   ? bindings_of_slot(walk->bindings, walk->module, target)
                   : bindings_of_address(walk->bindings, walk->module, target);
    const bool leaves =
        operation_is_direct_branch(operation) && target != walk->start &&
        (module_code_is_function(walk->code, target) || module_code_stub_slot(walk->code, target));
    return leaves ? bindings_of_address(walk->bindings, walk->module, target) : NULL;
}

/* A compiler puts nothing after a call that it knows never to return. */
static void follow_call(const FlowWalk *walk, WalkedInstruction *call, const UnwindExtent *extent)
{
    const uint64_t next = operation_end(&call->operation);
    call->falls_through =
        !(call->callee && call->callee->never_returns) &&
        (extent ? next < extent->end : !module_code_is_function(walk->code, next));
    const ExceptionRange *range = sorted_floor(walk->ranges, next - 1);
    call->landing_pad = range && next <= range->end ? range->landing_pad : 0;
}

static WalkedInstruction read_instruction(FlowWalk *walk, uint64_t address,
                                          const UnwindExtent *extent)
{
    WalkedInstruction instruction = {.block = NO_ID};
    const Operation *operation = &instruction.operation;
    if (!module_code_decode(walk->code, address, &instruction.operation) ||
        (operation->kind == OPERATION_CALL && module_code_is_retpoline(walk->code, address)))
        return (WalkedInstruction){{address, .kind = OPERATION_INDIRECT_JUMP},
                                   {.destination = -1, .base = -1, .index = -1},
                                   .block = NO_ID};
    instruction.step = value_step_decode(operation);
    instruction.callee = find_callee(walk, operation);
    instruction.falls_through = operation_falls_through(operation) && !operation_is_trap(operation);
    if (operation->kind == OPERATION_CALL)
        follow_call(walk, &instruction, extent);
    return instruction;
}

/* Reads on from an address until the flow ends, or meets what has been read. */
static void walk_run(FlowWalk *walk, uint64_t address)
{
    const UnwindExtent *extent = NULL;
    for (bool is_first = true;; is_first = false) {
        WalkedInstruction *known = flow_walk_find(walk, address);
        if (known) {
            known->is_leader = true;
            return;
        }
        if (!extent || address >= extent->end)
            extent = enter_extent(walk, address);
        WalkedInstruction instruction = read_instruction(walk, address, extent);
        instruction.is_leader = is_first;
        g_array_append_val(walk->instructions, instruction);
        g_hash_table_insert(walk->indexes, GSIZE_TO_POINTER(address),
                            GUINT_TO_POINTER(walk->instructions->len));
        if (walked_branches_inside(&instruction))
            g_array_append_val(walk->pending, instruction.operation.target);
        if (instruction.landing_pad)
            g_array_append_val(walk->pending, instruction.landing_pad);
        address = operation_end(&instruction.operation);
        if (!instruction.falls_through)
            return;
        /* The bytes of a block lie in one segment. */
        if (instruction.landing_pad || instruction.operation.kind == OPERATION_BRANCH ||
            module_code_bytes(walk->code, address) !=
                module_code_bytes(walk->code, address - 1) + 1) {
            g_array_append_val(walk->pending, address);
            return;
        }
    }
}

void flow_walk_add(FlowWalk *walk, uint64_t address)
{
    g_array_append_val(walk->pending, address);
    while (walk->pending->len > 0) {
        address = g_array_index(walk->pending, uint64_t, walk->pending->len - 1);
        g_array_set_size(walk->pending, walk->pending->len - 1);
        walk_run(walk, address);
    }
}

void flow_walk_begin(FlowWalk *walk, uint64_t start)
{
    walk->start = start;
    g_array_set_size(walk->instructions, 0);
    g_array_set_size(walk->extents, 0);
    g_array_set_size(walk->ranges, 0);
    g_hash_table_remove_all(walk->indexes);
    flow_walk_add(walk, start);
}
