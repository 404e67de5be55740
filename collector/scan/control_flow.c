#include "collector/scan/control_flow.h"

#include "collector/scan/jump_tables.h"
#include "collector/symbols/sorted.h"

/* A real module takes under one step for each byte of its code. */
enum { STEPS_PER_BYTE = 64, SPARE_STEPS = 1 << 20 };

typedef struct {
    RegisterValues values; /* as it begins */
    guint first, end;      /* its instructions */
    uint32_t predecessors;
    bool has_values, is_stale;
} BlockState;

struct FlowReader {
    FlowWalk walk;
    GArray *blocks, *states, *successors, *calls, *references;
    int64_t steps_left;
    bool has_orphans; /* code that no known way leads to, which shows that a table was missed */
};

FlowReader *flow_reader_new(Bindings *bindings, ModuleCode *code, size_t module)
{
    FlowReader *reader = g_new(FlowReader, 1);
    *reader =
        (FlowReader){flow_walk_new(bindings, code, module),
                     ARRAY_OF(FlowBlock),
                     ARRAY_OF(BlockState),
                     ARRAY_OF(uint32_t),
                     ARRAY_OF(FlowCall),
                     ARRAY_OF(uint64_t),
                     .steps_left = (int64_t)module_code_size(code) * STEPS_PER_BYTE + SPARE_STEPS};
    return reader;
}

void flow_reader_free(FlowReader *reader)
{
    flow_walk_clear(&reader->walk);
    g_array_unref(reader->blocks);
    g_array_unref(reader->states);
    g_array_unref(reader->successors);
    g_array_unref(reader->calls);
    g_array_unref(reader->references);
    g_free(reader);
}

static WalkedInstruction *instruction_at(const FlowReader *reader, guint index)
{
    return &g_array_index(reader->walk.instructions, WalkedInstruction, index);
}

static BlockState *state_at(const FlowReader *reader, guint index)
{
    return &g_array_index(reader->states, BlockState, index);
}

static uint32_t add_successor(FlowReader *reader, uint64_t address)
{
    const uint32_t block = flow_walk_find(&reader->walk, address)->block;
    g_array_append_val(reader->successors, block);
    state_at(reader, block)->predecessors++;
    return block;
}

static BlockEnd end_of(const WalkedInstruction *last)
{
    const OperationKind kind = last->operation.kind;
    if (kind == OPERATION_RETURN)
        return BLOCK_RETURNS;
    if (kind != OPERATION_CALL &&
        (last->callee || (kind == OPERATION_INDIRECT_JUMP && !last->labels)))
        return BLOCK_TAIL_CALLS;
    return last->falls_through || kind == OPERATION_JUMP || last->labels ? BLOCK_GOES_ON
                                                                         : BLOCK_STOPS;
}

static void link_block(FlowReader *reader, guint index)
{
    FlowBlock *blocks = (FlowBlock *)reader->blocks->data, *block = &blocks[index];
    const WalkedInstruction *last = instruction_at(reader, state_at(reader, index)->end - 1);
    block->end = operation_end(&last->operation);
    block->how_it_ends = end_of(last);
    block->first_successor = reader->successors->len;
    if (last->falls_through)
        add_successor(reader, block->end);
    if (walked_branches_inside(last))
        add_successor(reader, last->operation.target);
    for (guint i = 0; last->labels && i < last->labels->len; i++)
        add_successor(reader, g_array_index(last->labels, uint64_t, i));
    if (last->landing_pad)
        blocks[add_successor(reader, last->landing_pad)].is_landing_pad = true;
    block->successor_count = reader->successors->len - block->first_successor;
}

static void make_blocks(FlowReader *reader)
{
    g_array_set_size(reader->blocks, 0);
    g_array_set_size(reader->states, 0);
    g_array_set_size(reader->successors, 0);
    for (guint i = 0; i < reader->walk.instructions->len; i++) {
        WalkedInstruction *instruction = instruction_at(reader, i);
        const uint64_t address = instruction->operation.address;
        if (instruction->is_leader) {
            const uint8_t *bytes = module_code_bytes(reader->walk.code, address);
            instruction->block = reader->blocks->len;
            g_array_append_val(reader->blocks, ((FlowBlock){address, .bytes = bytes}));
            g_array_append_val(reader->states, ((BlockState){.first = i}));
        }
        state_at(reader, reader->states->len - 1)->end = i + 1;
    }
    for (guint i = 0; i < reader->blocks->len; i++)
        link_block(reader, i);
    reader->steps_left -= reader->successors->len;
}

/* Returns whether anything changed. */
static bool pass_values_on(FlowReader *reader, guint index)
{
    const BlockState *state = state_at(reader, index);
    RegisterValues values = state->values;
    for (guint i = state->first; i < state->end; i++)
        register_values_apply(&values, &instruction_at(reader, i)->step);
    const FlowBlock *block = &g_array_index(reader->blocks, FlowBlock, index);
    reader->steps_left -= state->end - state->first + block->successor_count;
    bool changed = false;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const uint32_t to = g_array_index(reader->successors, uint32_t, block->first_successor + i);
        BlockState *next = state_at(reader, to);
        const bool joins = next->has_values && next->predecessors > 1;
        if (!joins)
            next->values = values;
        if (!joins || register_values_join(&next->values, &values, to))
            changed = next->has_values = next->is_stale = true;
    }
    return changed;
}

static void find_values(FlowReader *reader)
{
    BlockState *entry = state_at(reader, 0);
    entry->values = register_values_at_entry();
    entry->has_values = entry->is_stale = true;
    entry->predecessors++;
    for (bool changed = true; changed && reader->steps_left > 0;) {
        changed = false;
        for (guint i = 0; i < reader->states->len; i++) {
            if (!state_at(reader, i)->is_stale)
                continue;
            state_at(reader, i)->is_stale = false;
            changed |= pass_values_on(reader, i);
        }
        reader->steps_left -= reader->states->len / STEPS_PER_BYTE;
    }
}

/* A jump that is not followed may bring any values to any block. */
static void forget_values(FlowReader *reader)
{
    const RegisterValues nothing = {0};
    for (guint i = 0; i < reader->states->len; i++) {
        state_at(reader, i)->values = register_values_at_entry();
        register_values_join(&state_at(reader, i)->values, &nothing, i);
    }
}

static bool is_open_jump(const WalkedInstruction *instruction)
{
    return instruction->operation.kind == OPERATION_INDIRECT_JUMP && !instruction->callee;
}

static RegisterValue target_of_last(const FlowReader *reader, const BlockState *state)
{
    RegisterValues values = state->values;
    for (guint i = state->first; i + 1 < state->end; i++)
        register_values_apply(&values, &instruction_at(reader, i)->step);
    return register_values_target(&values, &instruction_at(reader, state->end - 1)->step);
}

/* Returns whether there were any new ones. */
static bool add_tables(FlowReader *reader)
{
    g_autoptr(GArray) labels = ARRAY_OF(uint64_t);
    FOR_EACH(const BlockState, state, reader->states) {
        WalkedInstruction *jump = instruction_at(reader, state->end - 1);
        if (!is_open_jump(jump) || jump->labels || reader->steps_left <= 0)
            continue;
        const RegisterValue target = target_of_last(reader, state);
        jump->labels = jump_table_read(reader->walk.code, jump->operation.address, target);
        jump->table = target;
        if (jump->labels) {
            g_array_append_vals(labels, jump->labels->data, jump->labels->len);
            reader->steps_left -= jump->labels->len;
        }
    }
    FOR_EACH(const uint64_t, label, labels)
        flow_walk_add(&reader->walk, *label);
    return labels->len > 0;
}

/* What follows a call that never returns may be dead, since the compiler may not have known. */
static void find_orphans(FlowReader *reader, const UnwindExtent *extent, GArray *orphans)
{
    bool may_be_dead = false;
    Operation operation;
    for (uint64_t at = extent->start;
         at < extent->end && module_code_decode(reader->walk.code, at, &operation);
         at += operation.size) {
        reader->steps_left--;
        if (flow_walk_find(&reader->walk, at)) {
            may_be_dead = operation.kind == OPERATION_CALL;
        } else if (operation.kind != OPERATION_FILLER && !operation_is_trap(&operation)) {
            g_array_append_val(orphans, at);
            reader->has_orphans |= !may_be_dead;
        }
    }
}

/* Whether a jump that is not followed may stay in the function. */
static bool may_stay(const FlowReader *reader, const WalkedInstruction *jump, RegisterValue target)
{
    if (jump->labels)
        return reader->has_orphans || target.kind != jump->table.kind ||
               target.source != jump->table.source;
    const Functions *functions = binary_functions(module_code_binary(reader->walk.code));
    const uint64_t address = jump->operation.address;
    return jump->operation.size == 0 || reader->has_orphans ||
           (functions_rule(functions, address).kind != RULE_CUT &&
            !functions_is_frameless(functions, address));
}

/* If a jump may lead to unknown places in the function, all of its code is taken in. Returns
 * whether that is so. */
static bool add_orphans(FlowReader *reader)
{
    g_autoptr(GArray) orphans = NULL;
    bool is_lost = false;
    FOR_EACH(const BlockState, state, reader->states) {
        const WalkedInstruction *jump = instruction_at(reader, state->end - 1);
        if (!is_open_jump(jump))
            continue;
        const UnwindExtent *own = module_code_extent(reader->walk.code, reader->walk.start);
        if (!orphans) {
            orphans = ARRAY_OF(uint64_t);
            if (own)
                find_orphans(reader, own, orphans);
        }
        is_lost |= may_stay(reader, jump, target_of_last(reader, state));
    }
    if (!is_lost)
        return false;
    FOR_EACH(const uint64_t, orphan, orphans)
        if (!flow_walk_find(&reader->walk, *orphan))
            flow_walk_add(&reader->walk, *orphan);
    make_blocks(reader);
    forget_values(reader);
    return true;
}

static FlowCall describe_call(const FlowReader *reader, const WalkedInstruction *instruction,
                              const RegisterValues *values)
{
    const FlowWalk *walk = &reader->walk;
    const Operation *operation = &instruction->operation;
    FlowCall call = {operation->address, instruction->callee,
                     register_values_target(values, &instruction->step), .size = operation->size,
                     .is_tail = operation->kind != OPERATION_CALL};
    for (unsigned i = 0; i < KEPT_ARGUMENTS; i++)
        call.arguments[i] = register_values_argument(values, i);
    if (!call.callee && call.target.kind == VALUE_GLOBAL)
        call.callee = bindings_of_slot(walk->bindings, walk->module, call.target.source);
    else if (!call.callee && !operation->target && call.target.kind == VALUE_CONSTANT)
        call.callee = bindings_of_pointer(walk->bindings, walk->module,
                                          &(Pointer){.target = call.target.name});
    call.is_virtual = register_values_find_virtual(values, call.target, &call.virtual_call);
    return call;
}

static void list_calls(FlowReader *reader, guint index, bool is_lost)
{
    const BlockState *state = state_at(reader, index);
    FlowBlock *block = &g_array_index(reader->blocks, FlowBlock, index);
    RegisterValues values = state->values;
    for (guint i = state->first; i < state->end; i++) {
        const WalkedInstruction *instruction = instruction_at(reader, i);
        const Operation *operation = &instruction->operation;
        if (operation->kind == OPERATION_CALL || instruction->callee ||
            (is_open_jump(instruction) && (is_lost || !instruction->labels))) {
            FlowCall call = describe_call(reader, instruction, &values);
            call.is_lost = is_lost && is_open_jump(instruction);
            if (call.is_lost)
                block->how_it_ends = BLOCK_UNRESOLVED;
            g_array_append_val(reader->calls, call);
        } else {
            const uint64_t reference = module_code_reference(reader->walk.code, operation);
            if (reference)
                g_array_append_val(reader->references, reference);
            if (operation->displacement_at && operation->constant &&
                image_is_fixed(binary_image(module_code_binary(reader->walk.code))))
                g_array_append_vals(reader->references, &(uint64_t){operation->constant}, 1);
        }
        register_values_apply(&values, &instruction->step);
    }
}

bool flow_reader_read(FlowReader *reader, uint64_t start, FunctionFlow *flow)
{
    reader->has_orphans = false;
    flow_walk_begin(&reader->walk, start);
    do {
        make_blocks(reader);
        find_values(reader);
    } while (add_tables(reader));
    const bool is_lost = add_orphans(reader);
    if (reader->steps_left <= 0)
        return false;
    g_array_set_size(reader->calls, 0);
    g_array_set_size(reader->references, 0);
    for (guint i = 0; i < reader->blocks->len; i++)
        list_calls(reader, i, is_lost);
    sorted_sort(reader->calls);
    *flow = (FunctionFlow){{(const FlowBlock *)reader->blocks->data,
                            (const uint32_t *)reader->successors->data, reader->blocks->len},
                           reader->calls,
                           reader->references,
                           &reader->walk};
    return true;
}
