#include "collector/probes/parts.h"

/* Where another unwind entry's branches lead. */
typedef struct {
    bool to_start, to_inside; /* of the body */
    bool into_another;        /* to the middle of a third entry */
    bool never_returns;       /* it has no exit, and ends in a call or a trap */
} BranchesOut;

static bool is_function(const CodeMap *map, uint64_t address)
{
    return !code_map_has(map, MARK_COLD, address) && code_map_is_entered(map, address) &&
           code_map_is_frameless(map, address);
}

/* The PLT is one large unwind entry, which is not worth decoding for each jump into it. */
static bool jumps_through_slot(const CodeMap *map, uint64_t address)
{
    g_autoptr(GArray) code = code_map_decode(map, address, address + MAX_INSTRUCTION_BYTES);
    FOR_EACH(const Operation, operation, code)
        if (operation->kind != OPERATION_BRANCH_MARK)
            return operation->kind == OPERATION_INDIRECT_JUMP && operation->displacement_at;
    return false;
}

static BranchesOut branches_out_of(const Body *body, const UnwindExtent *extent)
{
    BranchesOut out = {0};
    g_autoptr(GArray) code = code_map_decode(body->map, extent->start, extent->end);
    bool has_exit = false;
    FOR_EACH(const Operation, operation, code) {
        const uint64_t target = operation->target;
        has_exit |=
            operation->kind == OPERATION_RETURN || operation->kind == OPERATION_INDIRECT_JUMP;
        out.never_returns = !operation->is_movable;
        if (!operation_is_direct_branch(operation) ||
            (target >= extent->start && target <= extent->end))
            continue;
        has_exit = true;
        if (target == body->start)
            out.to_start = true;
        else if (body_contains(body, target))
            out.to_inside = true;
        else if (!code_map_is_frameless(body->map, operation->address))
            out.into_another = true;
    }
    out.never_returns &= !has_exit;
    return out;
}

static bool is_own_part(const Body *body, const UnwindExtent *extent, uint64_t target,
                        bool is_guess)
{
    const bool is_cold = code_map_has(body->map, MARK_COLD, extent->start) ||
                         !code_map_is_frameless(body->map, target);
    if (is_cold && !is_guess)
        return true;
    const BranchesOut out = branches_out_of(body, extent);
    return out.to_inside || (is_cold && !out.into_another) || (out.never_returns && !is_guess);
}

void parts_follow(Body *body, uint64_t target, bool is_guess)
{
    UnwindExtent extent;
    if (body_contains(body, target) || !code_map_extent(body->map, target, &extent) ||
        jumps_through_slot(body->map, target))
        return;
    /* A table of absolute addresses may point to a cold part's start. */
    const bool is_listed =
        is_guess && target == extent.start && !code_map_has(body->map, MARK_REFERENCED, target);
    if ((is_listed || !is_function(body->map, extent.start)) &&
        is_own_part(body, &extent, target, is_guess || body_ends_at(body, target)))
        body_add_part(body, &extent);
}

bool parts_belong_elsewhere(const Body *body)
{
    if (code_map_has(body->map, MARK_COLD, body->start))
        return true;
    if (code_map_has(body->map, MARK_REFERENCED, body->start))
        return false;
    /* GCC puts a nop before a landing pad that would begin a part, and gives it no frame. */
    const Operation *first = &body_find(body, body->start)->operation;
    if (first->kind == OPERATION_FILLER && !code_map_is_frameless(body->map, operation_end(first)))
        return true;
    /* Compilers call a function that never returns, and do not jump to it. */
    if (code_map_has(body->map, MARK_JUMPED_TO, body->start) &&
        !is_function(body->map, body->start) &&
        branches_out_of(body, (const UnwindExtent *)body->parts->data).never_returns)
        return true;
    FOR_EACH(const BodyInstruction, instruction, body->instructions) {
        const Operation *jump = &instruction->operation;
        UnwindExtent owner;
        if (operation_is_direct_branch(jump) && !body_contains(body, jump->target) &&
            code_map_extent(body->map, jump->target, &owner) && jump->target != owner.start &&
            !jumps_through_slot(body->map, jump->target) &&
            code_map_is_frameless(body->map, owner.start) && branches_out_of(body, &owner).to_start)
            return true;
    }
    return false;
}
