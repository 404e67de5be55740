#include "collector/loops/machine_state.h"

#include "collector/symbols/frame_scalars.h"
#include "common/arrays.h"
#include "frame_pointer.h"

typedef struct {
    Values *values;
    MachineState *state;
    Value image;
} Machine;

static bool is_private(const MachineState *state, int64_t offset, unsigned bits)
{
    if (state->private_slots)
        FOR_EACH(FrameScalar, scalar, state->private_slots)
            if (scalar->offset - ENTRY_ABOVE_FRAME_POINTER == offset && bits <= 8 * scalar->size)
                return true;
    return false;
}

static void keep_private_slots(MachineState *state)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (is_private(state, state->slots[i].offset, state->slots[i].bits))
            state->slots[kept++] = state->slots[i];
    state->slot_count = kept;
}

void machine_state_escape(MachineState *state)
{
    state->has_frame_escaped = true;
    keep_private_slots(state);
}

void machine_state_forget(Values *values, MachineState *state)
{
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        state->registers[i] = value_unknown(values);
    state->flags.kind = FLAGS_LOST;
    state->slot_count = 0;
    machine_state_escape(state);
}

const Slot *machine_state_slot(const MachineState *state, const Slot *like)
{
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].offset == like->offset && state->slots[i].bits == like->bits)
            return &state->slots[i];
    return NULL;
}

static bool is_slot_address(Value address)
{
    const Atom *base = value_base(address);
    return base && base->kind == ATOM_FRAME && address.constant + INT32_MAX < UINT32_MAX;
}

static void forget_slots(MachineState *state, int64_t start, int64_t end)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < state->slot_count; i++) {
        const Slot *slot = &state->slots[i];
        if (slot->offset >= end || slot->offset + slot->bits / 8 <= start)
            state->slots[kept++] = *slot;
    }
    state->slot_count = kept;
}

static void add_slot(const Machine *machine, Value address, unsigned bits, Value value)
{
    MachineState *state = machine->state;
    if (state->slot_count < MAX_SLOTS && is_slot_address(address) &&
        (!state->has_frame_escaped || is_private(state, (int64_t)address.constant, bits)))
        state->slots[state->slot_count++] =
            (Slot){(int64_t)address.constant, bits, value_truncate(machine->values, value, bits)};
}

static Value load(const Machine *machine, Value address, unsigned bits)
{
    const MachineState *state = machine->state;
    for (uint32_t i = 0; i < state->slot_count && is_slot_address(address); i++)
        if (state->slots[i].offset == (int64_t)address.constant && state->slots[i].bits >= bits)
            return state->slots[i].value;
    const Value value = value_unknown(machine->values);
    add_slot(machine, address, bits, value);
    return value;
}

/* `bits` is 0 if the extent is not known. */
static void overwrite(MachineState *state, Value address, unsigned bits)
{
    if (bits > 0 && is_slot_address(address))
        forget_slots(state, (int64_t)address.constant, (int64_t)address.constant + (bits + 7) / 8);
    else if (value_is_in_frame(address))
        keep_private_slots(state);
}

static Value address_of(const Machine *machine, const EffectOperand *operand)
{
    if (operand->kind == OPERAND_IMAGE)
        return value_plus(machine->image, operand->constant);
    const Value *registers = machine->state->registers;
    const Value base = operand->base == NO_REGISTER ? value_constant(0) : registers[operand->base];
    const Value index =
        operand->index == NO_REGISTER ? value_constant(0) : registers[operand->index];
    const Value sum = value_add_multiple(machine->values, base, index, operand->scale);
    if ((value_is_in_frame(base) || value_is_in_frame(index)) && !value_is_in_frame(sum))
        machine_state_escape(machine->state);
    return value_plus(sum, operand->constant);
}

/* Only as many low bits as the operand has are meaningful. */
static Value read_operand(const Machine *machine, const EffectOperand *operand)
{
    switch (operand->kind) {
    case OPERAND_CONSTANT:
        return value_constant(operand->constant);
    case OPERAND_REGISTER:
        return machine->state->registers[operand->base];
    case OPERAND_MEMORY:
        return load(machine, address_of(machine, operand), operand->bits);
    case OPERAND_IMAGE:
        return value_unknown(machine->values);
    default:
        return value_constant(0);
    }
}

static void write_operand(const Machine *machine, const EffectOperand *operand, Value value)
{
    if (operand->kind == OPERAND_REGISTER) {
        Value *whole = &machine->state->registers[operand->base];
        if (operand->bits < 32 && value_is_in_frame(*whole))
            machine_state_escape(machine->state);
        *whole = operand->bits >= 32 ? value_extend(machine->values, value, operand->bits, false)
                                     : value_with_low_bits(machine->values, value, operand->bits);
    } else if (operand->kind == OPERAND_MEMORY) {
        const Value address = address_of(machine, operand);
        overwrite(machine->state, address, operand->bits);
        add_slot(machine, address, operand->bits, value);
    }
}

static void push(const Machine *machine, Value value)
{
    Value *top = &machine->state->registers[STACK_POINTER];
    *top = value_plus(*top, -(uint64_t)WORD_BYTES);
    overwrite(machine->state, *top, 64);
    /* The caller's registers, which most pushes save, would only fill the table. */
    const Atom *base = value_base(value);
    if (!base || base->kind != ATOM_UNKNOWN || base->birth > 0)
        add_slot(machine, *top, 64, value);
}

static Value pop(const Machine *machine)
{
    Value *top = &machine->state->registers[STACK_POINTER];
    const Value value = load(machine, *top, 64);
    *top = value_plus(*top, WORD_BYTES);
    return value;
}

static void change_registers(const Machine *machine, RegisterSet changes)
{
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        if (changes >> i & 1)
            machine->state->registers[i] = value_unknown(machine->values);
}

static void apply_call(const Machine *machine, const Effect *effect)
{
    const Value top = machine->state->registers[STACK_POINTER];
    if (is_slot_address(top))
        forget_slots(machine->state, INT64_MIN, (int64_t)top.constant);
    else
        machine_state_escape(machine->state);
    change_registers(machine, effect->changes);
}

static void apply_other(const Machine *machine, const Effect *effect)
{
    MachineState *state = machine->state;
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        if ((effect->reads | effect->changes) >> i & 1 && value_is_in_frame(state->registers[i]))
            machine_state_escape(state);
    if (effect->to.kind == OPERAND_MEMORY)
        overwrite(state, address_of(machine, &effect->to), effect->to.bits);
    change_registers(machine, effect->changes);
}

static Value choose(Values *values, Value one, const Fact *one_facts, Value other,
                    const Fact *other_facts)
{
    if (value_equal(one, other))
        return one;
    if (value_equal(value_truncate(values, one, 32), value_truncate(values, other, 32)))
        return value_with_low_bits(values, one, 32);
    Atom *atom = values_new_atom(values, ATOM_CHOICE);
    atom->operand = one;
    atom->other = other;
    atom->facts[0] = one_facts;
    atom->facts[1] = other_facts;
    atom->most = MAX(value_most(one), value_most(other));
    return value_of(atom);
}

static Value apply_select(const Machine *machine, Condition condition, Value kept, Value moved)
{
    const MachineState *state = machine->state;
    const Condition opposite = {condition.test, !condition.is_negated};
    Values *values = machine->values;
    return choose(values, kept, facts_add(values, state->facts, &state->flags, opposite), moved,
                  facts_add(values, state->facts, &state->flags, condition));
}

static Value compute(const Machine *machine, const Effect *effect, Value left, Value right)
{
    Values *values = machine->values;
    const unsigned bits = effect->left.bits;
    const bool is_signed = effect->kind == EFFECT_SHIFT_RIGHT_SIGNED;
    const Value variable = left.sum ? left : right, fixed = left.sum ? right : left;
    switch (effect->kind) {
    case EFFECT_MOVE:
        return bits < effect->to.bits ? value_extend(values, left, bits, false) : left;
    case EFFECT_SIGN_EXTEND:
        return value_extend(values, left, bits, true);
    case EFFECT_SELECT:
        return apply_select(machine, effect->condition, left, right);
    case EFFECT_ADD:
        return value_add_multiple(values, left, right, 1);
    case EFFECT_SUBTRACT:
        return value_subtract(values, left, right);
    case EFFECT_AND:
        return value_equal(left, right) ? left
               : fixed.sum              ? value_unknown(values)
                           : value_and(values, variable, fixed.constant & low_mask(bits));
    case EFFECT_MULTIPLY:
        return fixed.sum ? value_unknown(values) : value_multiply(values, variable, fixed.constant);
    case EFFECT_SHIFT_RIGHT:
    case EFFECT_SHIFT_RIGHT_SIGNED:
        return value_shift_right(values, value_extend(values, left, bits, is_signed),
                                 (unsigned)right.constant, is_signed);
    default:
        return left;
    }
}

static Flags flags_after(const Effect *effect, Value left, Value right, Value result)
{
    const unsigned bits = effect->to.kind ? effect->to.bits : effect->left.bits;
    if (effect->flags == FLAGS_COMPARE_RESULT)
        return (Flags){FLAGS_COMPARE_OPERANDS, bits, result, value_constant(0)};
    if (effect->flags == FLAGS_OF_RESULT)
        return (Flags){FLAGS_OF_RESULT, bits, result, value_constant(0)};
    return (Flags){effect->flags, bits, left, right};
}

/* Only the stack pointer and the frame pointer may hold an address in the frame. */
static bool lets_frame_escape(const Effect *effect, Value left, Value right, Value result)
{
    const EffectOperand *to = &effect->to;
    if ((!value_is_in_frame(left) && !value_is_in_frame(right)) ||
        (to->kind == OPERAND_NONE && effect->kind >= EFFECT_ADD))
        return false;
    return to->kind != OPERAND_REGISTER || to->bits != 64 || !is_slot_address(result) ||
           (to->base != STACK_POINTER && to->base != FRAME_POINTER);
}

static void apply_operation(const Machine *machine, const Effect *effect)
{
    const Value left = effect->kind == EFFECT_ADDRESS ? address_of(machine, &effect->left)
                                                      : read_operand(machine, &effect->left);
    const Value right = read_operand(machine, &effect->right);
    const Value result = compute(machine, effect, left, right);
    if (lets_frame_escape(effect, left, right, result))
        machine_state_escape(machine->state);
    if (effect->kind == EFFECT_PUSH)
        push(machine, result);
    write_operand(machine, &effect->to, result);
    if (effect->flags != FLAGS_KEPT)
        machine->state->flags = flags_after(effect, left, right, result);
}

void machine_state_apply(Values *values, MachineState *state, const Effect *effect, Value image)
{
    const Machine machine = {values, state, image};
    switch (effect->kind) {
    case EFFECT_NONE:
    case EFFECT_BRANCH:
        break;
    case EFFECT_OTHER:
        apply_other(&machine, effect);
        break;
    case EFFECT_CALL:
        apply_call(&machine, effect);
        break;
    case EFFECT_POP:
        write_operand(&machine, &effect->to, pop(&machine));
        break;
    case EFFECT_LEAVE:
        state->registers[STACK_POINTER] = state->registers[FRAME_POINTER];
        state->registers[FRAME_POINTER] = pop(&machine);
        break;
    default:
        apply_operation(&machine, effect);
    }
    if (effect->flags == FLAGS_LOST)
        state->flags.kind = FLAGS_LOST;
    /* Private slots are reached through the frame pointer, so they are lost with it. */
    if (state->has_frame_escaped && !is_slot_address(state->registers[FRAME_POINTER]))
        state->slot_count = 0;
}

/* Places that are equal on both ways in stay equal. */
typedef struct {
    Values *values;
    const Fact *facts[2];
    uint32_t count;
    Value pairs[GENERAL_REGISTERS + MAX_SLOTS][3];
} Choices;

static Value choose_once(Choices *choices, Value one, Value other)
{
    if (value_equal(one, other))
        return one;
    for (uint32_t i = 0; i < choices->count; i++)
        if (value_equal(choices->pairs[i][0], one) && value_equal(choices->pairs[i][1], other))
            return choices->pairs[i][2];
    Value *pair = choices->pairs[choices->count++];
    pair[0] = one;
    pair[1] = other;
    return pair[2] = choose(choices->values, one, choices->facts[0], other, choices->facts[1]);
}

static bool are_same_flags(const Flags *one, const Flags *other)
{
    return one->kind == other->kind && one->bits == other->bits &&
           value_equal(one->left, other->left) && value_equal(one->right, other->right);
}

void machine_state_join(Values *values, MachineState *state, const MachineState *other)
{
    Choices choices;
    choices.values = values;
    choices.facts[0] = state->facts;
    choices.facts[1] = other->facts;
    choices.count = 0;
    if (other->has_frame_escaped)
        machine_state_escape(state);
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        const Value mine = state->registers[i], theirs = other->registers[i];
        if (!value_equal(mine, theirs) && (value_is_in_frame(mine) || value_is_in_frame(theirs)))
            machine_state_escape(state);
        state->registers[i] = choose_once(&choices, mine, theirs);
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < state->slot_count; i++) {
        Slot slot = state->slots[i];
        const Slot *theirs = machine_state_slot(other, &slot);
        if (!theirs)
            continue;
        slot.value = choose_once(&choices, slot.value, theirs->value);
        state->slots[kept++] = slot;
    }
    state->slot_count = kept;
    if (!are_same_flags(&state->flags, &other->flags))
        state->flags.kind = FLAGS_LOST;
    state->facts = facts_in_common(values, state->facts, other->facts);
}
