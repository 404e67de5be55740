#include "collector/loops/execution.h"

#include "collector/loops/machine_state.h"

enum { MAX_RUNS = 12 };

typedef enum { CHANGES_NOTHING, CHANGES_HIGH_BITS, CHANGES_ALL } Change;

/* What earlier runs have learnt of a loop. It only grows, so the runs come to an end. */
typedef struct {
    uint8_t registers[GENERAL_REGISTERS]; /* Change */
    GArray *slots;                        /* SlotChange */
    bool lets_frame_escape;
} LoopChanges;

typedef struct {
    int64_t offset;
    uint32_t bits;
    uint8_t change;
} SlotChange;

typedef struct {
    const Nesting *nesting;
    const Listing *listing;
    const GArray *private_slots;
    LoopChanges *changes;
    Execution *execution;
    Values *values;
    Value image;
    const MachineState **ends;  /* by position */
    const MachineState **heads; /* by loop */
    bool has_learnt;
} Run;

void execution_free(Execution *execution)
{
    values_free(execution->values);
    g_array_unref(execution->loops);
    g_array_unref(execution->steps);
    g_free(execution);
}

static const MachineState *keep(const Run *run, const MachineState *state)
{
    const size_t size = machine_state_size(state);
    return memcpy(values_allocate(run->values, size), state, size);
}

static void enter_function(const Run *run, MachineState *state)
{
    *state = (MachineState){.private_slots = run->private_slots};
    machine_state_forget(run->values, state);
    state->has_frame_escaped = false;
    state->registers[STACK_POINTER] = value_of(values_new_atom(run->values, ATOM_FRAME));
    for (uint32_t i = 0; i < SUMMARY_ARGUMENTS; i++) {
        Atom *argument = values_new_atom(run->values, ATOM_ARGUMENT);
        argument->bits = i + 1;
        state->registers[ARGUMENT_NUMBERS[i]] = value_of(argument);
    }
}

static void follow_edge(const Run *run, uint32_t from, uint32_t to, MachineState *state)
{
    const Nesting *nesting = run->nesting;
    memcpy(state, run->ends[from], machine_state_size(run->ends[from]));
    const FlowBlock *block = nesting_block(nesting, from);
    const uint32_t *first = &run->listing->first[nesting->block_at[from]];
    const Effect *last = first[1] > first[0] ? listing_effect(run->listing, first[1] - 1) : NULL;
    if (!last || last->kind != EFFECT_BRANCH || block->successor_count != 2 ||
        nesting_successor(nesting, from, 0) == nesting_successor(nesting, from, 1))
        return;
    Condition condition = last->condition;
    condition.is_negated ^= nesting_successor(nesting, from, 0) == to;
    state->facts = facts_add(run->values, state->facts, &state->flags, condition);
}

/* Joins the edges to `to` from the positions in a range. Returns false if there are none. */
static bool join_edges(const Run *run, uint32_t to, uint32_t low, uint32_t end, MachineState *state)
{
    const Nesting *nesting = run->nesting;
    bool has_state = false;
    for (uint32_t i = nesting->first_predecessor[to]; i < nesting->first_predecessor[to + 1]; i++) {
        const uint32_t from = nesting->predecessors[i];
        if (from < low || from >= end)
            continue;
        MachineState other;
        follow_edge(run, from, to, has_state ? &other : state);
        if (has_state)
            machine_state_join(run->values, state, &other);
        has_state = true;
    }
    return has_state;
}

static uint8_t *slot_change(LoopChanges *changes, const Slot *slot)
{
    FOR_EACH(SlotChange, known, changes->slots)
        if (known->offset == slot->offset && known->bits == slot->bits)
            return &known->change;
    g_array_append_val(changes->slots, ((SlotChange){slot->offset, slot->bits, CHANGES_NOTHING}));
    return &g_array_index(changes->slots, SlotChange, changes->slots->len - 1).change;
}

static Value carry(const Run *run, const ExecutedLoop *loop, Value start, Change change)
{
    if (change != CHANGES_ALL)
        return change == CHANGES_NOTHING ? start : value_with_low_bits(run->values, start, 32);
    Atom *atom = values_new_atom(run->values, ATOM_CARRIED);
    atom->operand = start;
    atom->facts[0] = loop->entry_facts;
    atom->rounds = loop->rounds;
    return value_of(atom);
}

static void enter_loop(const Run *run, uint32_t index, MachineState *state)
{
    LoopChanges *changes = &run->changes[index];
    const ExecutedLoop loop = {g_array_index(run->nesting->loops, NestedLoop, index), state->facts,
                               .rounds = values_allocate(run->values, sizeof(Rounds))};
    g_array_append_val(run->execution->loops, loop);
    if (changes->lets_frame_escape)
        machine_state_escape(state);
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        if (changes->registers[i] && value_is_in_frame(state->registers[i]))
            machine_state_escape(state);
        state->registers[i] = carry(run, &loop, state->registers[i], changes->registers[i]);
    }
    for (uint32_t i = 0; i < state->slot_count; i++) {
        Slot *slot = &state->slots[i];
        slot->value = carry(run, &loop, slot->value, *slot_change(changes, slot));
    }
    state->flags.kind = FLAGS_LOST;
    state->facts = facts_add_loop(run->values, state->facts, loop.rounds);
    run->heads[index] = keep(run, state);
}

static void compare_round(Run *run, Value at_head, Value at_end, unsigned bits, uint8_t *change)
{
    if (*change == CHANGES_ALL) {
        ((Atom *)value_base(at_head))->other = at_end;
        return;
    }
    Values *values = run->values;
    if (value_equal(value_truncate(values, at_head, bits), value_truncate(values, at_end, bits)))
        return;
    const bool keeps_low_bits =
        value_equal(value_truncate(values, at_head, 32), value_truncate(values, at_end, 32));
    const Change found = keeps_low_bits ? CHANGES_HIGH_BITS : CHANGES_ALL;
    run->has_learnt |= found > *change;
    *change = (uint8_t)MAX(*change, found);
}

static void close_loop(Run *run, uint32_t index)
{
    ExecutedLoop *loop = &g_array_index(run->execution->loops, ExecutedLoop, index);
    LoopChanges *changes = &run->changes[index];
    const MachineState *head = run->heads[index];
    MachineState end;
    if (!join_edges(run, loop->span.head, loop->span.head, loop->span.end, &end))
        return;
    loop->return_facts = end.facts;
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        if (changes->registers[i] && value_is_in_frame(end.registers[i]))
            machine_state_escape(&end);
        compare_round(run, head->registers[i], end.registers[i], 64, &changes->registers[i]);
    }
    if (end.has_frame_escaped && !head->has_frame_escaped)
        run->has_learnt = changes->lets_frame_escape = true;
    for (uint32_t i = 0; i < head->slot_count; i++) {
        const Slot *slot = &head->slots[i], *last = machine_state_slot(&end, slot);
        compare_round(run, slot->value, last ? last->value : value_unknown(run->values), slot->bits,
                      slot_change(changes, slot));
    }
}

static void note_repeat(const Run *run, uint32_t position, const Effect *effect,
                        const MachineState *state)
{
    const Value counter = state->registers[effect->repeat_counter];
    g_array_append_val(run->execution->steps,
                       ((ExecutedStep){effect, position, true, state->facts, {counter}}));
}

static void note_call(const Run *run, uint32_t position, const Effect *effect,
                      const MachineState *state)
{
    ExecutedStep step = {effect, position, .facts = state->facts};
    for (uint32_t i = 0; i < SUMMARY_ARGUMENTS; i++)
        step.values[i] = state->registers[ARGUMENT_NUMBERS[i]];
    g_array_append_val(run->execution->steps, step);
}

static void run_block(const Run *run, uint32_t position, MachineState *state)
{
    const FlowBlock *block = nesting_block(run->nesting, position);
    const uint32_t *first = &run->listing->first[run->nesting->block_at[position]];
    /* The unwinder may have come from anywhere in the block before. */
    if (block->is_landing_pad)
        machine_state_forget(run->values, state);
    for (uint32_t i = first[0]; i < first[1]; i++) {
        const Effect *effect = listing_effect(run->listing, i);
        /* Code that runs on into another function has done its last instruction by then. */
        const bool is_tail_call = effect->kind != EFFECT_CALL && listing_is_call(block, effect);
        if (effect->repeat_counter != NO_REGISTER)
            note_repeat(run, position, effect, state);
        if (effect->kind == EFFECT_CALL)
            note_call(run, position, effect, state);
        machine_state_apply(run->values, state, effect, run->image);
        if (is_tail_call)
            note_call(run, position, effect, state);
    }
    run->ends[position] = keep(run, state);
}

static void run_once(Run *run)
{
    const GArray *loops = run->nesting->loops;
    run->values = values_new();
    run->execution = g_new(Execution, 1);
    *run->execution = (Execution){run->values, ARRAY_OF(ExecutedLoop), ARRAY_OF(ExecutedStep)};
    run->image = value_unknown(run->values);
    run->has_learnt = false;
    MachineState state;
    enter_function(run, &state);
    for (uint32_t at = 0, next_loop = 0; at < run->nesting->graph->block_count; at++) {
        values_set_birth(run->values, at + 1);
        join_edges(run, at, 0, at, &state);
        if (next_loop < loops->len && g_array_index(loops, NestedLoop, next_loop).head == at)
            enter_loop(run, next_loop++, &state);
        run_block(run, at, &state);
    }
    values_set_birth(run->values, UINT32_MAX);
    for (uint32_t i = 0; i < loops->len; i++)
        close_loop(run, i);
}

Execution *execution_run(const Nesting *nesting, const Listing *listing,
                         const GArray *private_slots)
{
    const uint32_t loop_count = nesting->loops->len;
    g_autofree LoopChanges *changes = g_new0(LoopChanges, loop_count + 1);
    g_autofree const MachineState **ends = g_new(const MachineState *, nesting->graph->block_count);
    g_autofree const MachineState **heads = g_new(const MachineState *, loop_count + 1);
    for (uint32_t i = 0; i < loop_count; i++)
        changes[i].slots = ARRAY_OF(SlotChange);
    Run run = {nesting, listing, private_slots, changes, .ends = ends, .heads = heads};
    for (int count = 0; count < MAX_RUNS && !run.execution; count++) {
        run_once(&run);
        if (run.has_learnt)
            g_clear_pointer(&run.execution, execution_free);
    }
    for (uint32_t i = 0; i < loop_count; i++)
        g_array_unref(changes[i].slots);
    return run.execution;
}
