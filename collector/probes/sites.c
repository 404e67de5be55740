#include "collector/probes/sites.h"

#include "call_frame.h"
#include "collector/probes/indirect_jumps.h"
#include "collector/probes/parts.h"
#include "collector/symbols/sorted.h"

enum { MAX_PARTS = 64 };

static bool is_context_base(const Body *body)
{
    uint8_t code[FRAME_CODE_BYTES];
    return image_read(code_map_image(body->map), body->start, code, sizeof code) &&
           code_is_context_base(code);
}

static bool add_first_part(Body *body)
{
    UnwindExtent extent;
    if (!code_map_extent(body->map, body->start, &extent))
        return body_refuse(body, "it has no unwind data");
    if (extent.start != body->start || !code_map_is_frameless(body->map, body->start))
        return body_refuse(body, "its unwind data does not begin as a function's does");
    if (is_context_base(body))
        return body_refuse(body, "it is returned to, and never called");
    if (!body_add_part(body, &extent))
        return false;
    const Operation *first = &body_find(body, body->start)->operation;
    if (first->kind == OPERATION_BRANCH_MARK)
        body->entry = operation_end(first);
    body->is_part = parts_belong_elsewhere(body);
    return !body->is_part &&
           (body_contains(body, body->entry) || body_refuse(body, "it has no instructions"));
}

static void follow_branches(Body *body)
{
    g_autoptr(GArray) targets = ARRAY_OF(uint64_t);
    FOR_EACH(const BodyInstruction, instruction, body->instructions)
        if (operation_is_direct_branch(&instruction->operation) &&
            !body_contains(body, instruction->operation.target))
            g_array_append_val(targets, instruction->operation.target);
    FOR_EACH(const ExceptionRange, range, body->ranges)
        if (range->landing_pad && !body_contains(body, range->landing_pad))
            g_array_append_val(targets, range->landing_pad);
    sorted_make_unique(targets);
    FOR_EACH(const uint64_t, target, targets)
        parts_follow(body, *target, false);
}

static JumpTables add_cold_parts(Body *body)
{
    JumpTables tables = {0};
    for (guint known = 0; known < body->parts->len && !body->refusal;) {
        known = body->parts->len;
        follow_branches(body);
        tables = indirect_jumps_pin_targets(body);
        if (body->parts->len > MAX_PARTS)
            body_refuse(body, "it has too many parts");
    }
    return tables;
}

/* Whatever leads into the middle of an instruction, as past a lock prefix, keeps it in place. */
static void mark_way_in(Body *body, uint64_t address, bool can_redirect)
{
    BodyInstruction *instruction = sorted_floor(body->instructions, address);
    if (!instruction || address >= operation_end(&instruction->operation))
        return;
    if (address != instruction->operation.address)
        instruction->operation.is_movable = can_redirect = false;
    instruction->is_target |= can_redirect;
    instruction->is_pinned |= !can_redirect;
}

static void apply_marks(Body *body, BodyInstruction *instruction)
{
    Operation *operation = &instruction->operation;
    for (uint64_t at = operation->address; at < operation_end(operation); at++) {
        const bool is_reserved =
            code_map_has(body->map, MARK_RESERVED, at) || code_map_has(body->map, MARK_PATCHED, at);
        operation->is_movable &= !is_reserved;
        if (is_reserved || code_map_has(body->map, MARK_JUMPED_TO, at) ||
            code_map_is_entered(body->map, at))
            mark_way_in(body, at, false);
    }
}

static void classify_branch(Body *body, BodyInstruction *branch)
{
    Operation *operation = &branch->operation;
    if (operation->target == body->start)
        operation->target = body->entry;
    if (body_contains(body, operation->target))
        mark_way_in(body, operation->target, true);
    else if (code_map_is_frameless(body->map, operation->address))
        branch->leaves = LEAVES_BY_JUMP;
    else if (!body_ends_at(body, operation->target))
        body_refuse(body, "it jumps to other code without leaving its frame");
}

static void classify(Body *body, BodyInstruction *instruction)
{
    const Operation *operation = &instruction->operation;
    apply_marks(body, instruction);
    if (operation_is_direct_branch(operation)) {
        classify_branch(body, instruction);
    } else if (operation->kind == OPERATION_RETURN) {
        instruction->leaves = LEAVES_BY_RETURN;
        if (!code_map_is_frameless(body->map, operation->address))
            body_refuse(body, "it returns without leaving its frame");
    } else if (body_contains(body, operation->target) && !operation->takes_address) {
        if (operation->displacement_at)
            body_refuse(body, "it reads its own code");
        else if (operation->target != body->start && operation->target != body->entry)
            body_refuse(body, "it calls into its own middle");
    }
}

static void mark_padding(Body *body)
{
    FOR_EACH(BodyInstruction, instruction, body->instructions) {
        const BodyInstruction *before = body_before(body, instruction);
        instruction->is_padding =
            instruction->operation.kind == OPERATION_FILLER && !instruction->is_target &&
            !instruction->is_pinned && before &&
            (before->is_padding || !operation_falls_through(&before->operation));
        instruction->operation.is_movable &= !instruction->is_outside;
    }
}

Body *sites_find(CodeMap *map, uint64_t start)
{
    Body *body = body_new(map, start);
    if (!add_first_part(body))
        return body;
    const JumpTables tables = add_cold_parts(body);
    body_find(body, body->entry)->is_pinned = true;
    FOR_EACH(const ExceptionRange, range, body->ranges)
        mark_way_in(body, range->landing_pad, false);
    FOR_EACH(BodyInstruction, instruction, body->instructions)
        classify(body, instruction);
    mark_padding(body);
    indirect_jumps_classify(body, tables);
    return body;
}
