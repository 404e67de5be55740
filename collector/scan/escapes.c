#include "collector/scan/escapes.h"

typedef struct {
    const FlowWalk *walk;
    const GArray *consumed;
    RegisterSet *holders; /* by instruction: the registers that may hold the address before it */
    GArray *pending;      /* indexes of the instructions whose holders have grown */
} EscapeSearch;

static const WalkedInstruction *instruction_at(const FlowWalk *walk, guint index)
{
    return &g_array_index(walk->instructions, WalkedInstruction, index);
}

static void pass_to(EscapeSearch *search, uint64_t address, RegisterSet holders)
{
    const guint index =
        (guint)(flow_walk_find(search->walk, address) - instruction_at(search->walk, 0));
    if (holders & ~search->holders[index])
        g_array_append_val(search->pending, index);
    search->holders[index] |= holders;
}

static void pass_on(EscapeSearch *search, const WalkedInstruction *from, RegisterSet holders)
{
    if (from->falls_through)
        pass_to(search, operation_end(&from->operation), holders);
    if (walked_branches_inside(from))
        pass_to(search, from->operation.target, holders);
    for (guint i = 0; from->labels && i < from->labels->len; i++)
        pass_to(search, g_array_index(from->labels, uint64_t, i), holders);
    if (from->landing_pad)
        pass_to(search, from->landing_pad, holders);
}

static RegisterSet consumed_by(const EscapeSearch *search, const WalkedInstruction *instruction)
{
    FOR_EACH(const ConsumedArgument, argument, search->consumed)
        if (argument->call == instruction->operation.address)
            return argument_register(argument->position);
    return 0;
}

static bool escapes_at(EscapeSearch *search, guint index)
{
    const WalkedInstruction *instruction = instruction_at(search->walk, index);
    const OperationKind kind = instruction->operation.kind;
    const RegisterSet holders = search->holders[index], consumed = consumed_by(search, instruction);
    const bool is_call = kind == OPERATION_CALL || instruction->callee ||
                         (kind == OPERATION_INDIRECT_JUMP && !instruction->labels);
    if (holders & value_step_uses(&instruction->step, is_call) & ~consumed)
        return true;
    /* The compiler may know that a function of the program leaves a register alone. */
    pass_on(search, instruction,
            is_call && !consumed ? holders : value_step_holders(&instruction->step, holders));
    return false;
}

bool reference_escapes(const FlowWalk *walk, uint64_t reference, const GArray *consumed)
{
    g_autofree RegisterSet *holders = g_new0(RegisterSet, walk->instructions->len);
    g_autoptr(GArray) pending = ARRAY_OF(guint);
    EscapeSearch search = {walk, consumed, holders, pending};
    FOR_EACH(const WalkedInstruction, instruction, walk->instructions) {
        const Operation *operation = &instruction->operation;
        if (operation->kind != OPERATION_PLAIN ||
            (operation->target != reference && operation->constant != reference))
            continue;
        const RegisterSet loaded = value_step_destination(&instruction->step);
        if (!loaded)
            return true;
        pass_on(&search, instruction, loaded);
    }
    for (guint i = 0; i < pending->len; i++)
        if (escapes_at(&search, g_array_index(pending, guint, i)))
            return true;
    return false;
}
