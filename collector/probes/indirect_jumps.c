#include "collector/probes/indirect_jumps.h"

#include "collector/probes/parts.h"
#include "collector/symbols/sorted.h"

enum { TRACE_BACK_LIMIT = 64, SAMPLE_BYTES = 128 };

static bool read_entry(const Body *body, uint64_t table, uint64_t at, size_t size, uint64_t *target)
{
    *target = 0;
    const bool found = image_read(code_map_image(body->map), at, target, size);
    if (size == sizeof(int32_t))
        *target = table + (uint64_t)(int32_t)*target;
    return found;
}

/* The end of an absolute table is not marked, but the next function's labels show it. Whatever is
 * missed is pinned all the same, since data points to it. */
static bool may_be_entry(const Body *body, uint64_t target, size_t entry_size)
{
    if (entry_size == sizeof(int32_t))
        return image_is_code(code_map_image(body->map), target);
    UnwindExtent extent;
    return code_map_extent(body->map, target, &extent) &&
           (target == extent.start || code_map_has(body->map, MARK_COLD, extent.start) ||
            !code_map_is_frameless(body->map, extent.start));
}

/* No bounds check is looked for. A table lasts at least until the next address that any code takes,
 * and then for as long as its entries fit the function, so too much may be pinned but not too
 * little. It is read up to `*end` at most, which is then set to where it stopped. */
static GArray *read_table(const Body *body, uint64_t table, size_t entry_size, uint64_t *end)
{
    GArray *targets = ARRAY_OF(uint64_t);
    bool is_own = false, may_have_ended = false;
    uint64_t target = 0, at = table;
    for (; at < *end && read_entry(body, table, at, entry_size, &target); at += entry_size) {
        may_have_ended |= at != table && code_map_has(body->map, MARK_REFERENCED, at);
        const bool fits = body_contains(body, target) && body_find(body, target);
        if (!fits && !body_ends_at(body, target) &&
            (may_have_ended || !may_be_entry(body, target, entry_size)))
            break;
        is_own |= fits && !may_have_ended && target != body->start;
        g_array_append_val(targets, target);
    }
    *end = at;
    sorted_make_unique(targets);
    return is_own ? targets : g_array_set_size(targets, 0);
}

/* Returns where it ends, or 0 if it is no table. */
static uint64_t pin_table(Body *body, uint64_t table, size_t entry_size)
{
    uint64_t end = UINT64_MAX;
    g_autoptr(GArray) targets = read_table(body, table, entry_size, &end);
    uint64_t followed_to = 0;
    FOR_EACH(const uint64_t, target, targets) {
        if (*target >= followed_to &&
            (entry_size == sizeof(int32_t) || !code_map_is_frameless(body->map, *target))) {
            parts_follow(body, *target, true);
            followed_to = code_map_next_start(body->map, *target);
        }
        BodyInstruction *label = body_contains(body, *target) ? body_find(body, *target) : NULL;
        if (label && *target <= body->entry && *target >= body->start &&
            entry_size == sizeof(int32_t))
            body_refuse(body, "a jump table leads to its first instruction");
        if (label)
            label->is_pinned = true;
        else if (entry_size == sizeof(int32_t))
            code_map_set(body->map, MARK_JUMPED_TO, *target);
    }
    return targets->len > 0 ? end : 0;
}

static bool is_label(const Body *body, uint64_t address)
{
    return address != body->start && body_contains(body, address) && body_find(body, address);
}

JumpTables indirect_jumps_pin_targets(Body *body)
{
    JumpTables tables = {0};
    const bool is_fixed = image_is_fixed(code_map_image(body->map));
    g_autoptr(GArray) addresses = ARRAY_OF(uint64_t);
    bool jumps = false;
    FOR_EACH(const BodyInstruction, instruction, body->instructions) {
        const Operation *operation = &instruction->operation;
        jumps |= operation->kind == OPERATION_INDIRECT_JUMP && !operation->displacement_at;
        if (operation->takes_address)
            g_array_append_val(addresses, operation->target);
        else if (is_fixed && operation->constant)
            g_array_append_vals(addresses, &(uint64_t){operation->constant}, 1);
    }
    sorted_make_unique(addresses);
    uint64_t absolute_end = 0;
    FOR_EACH(const uint64_t, address, addresses) {
        if (is_label(body, *address)) {
            body_find(body, *address)->is_pinned = true;
            tables.takes_labels = true;
        } else if (jumps) {
            tables.relative_tables += pin_table(body, *address, sizeof(int32_t)) > 0;
            /* A function's absolute tables follow one another, and are read as one. */
            if (is_fixed && *address >= absolute_end)
                absolute_end = pin_table(body, *address, sizeof(uint64_t));
            tables.absolute_tables += *address < absolute_end;
        }
    }
    return tables;
}

static JumpDestination trace_destination(const Body *body, const BodyInstruction *jump)
{
    JumpDestination destination = destination_of_jump(&jump->operation);
    const BodyInstruction *at = jump;
    for (int i = 0; i < TRACE_BACK_LIMIT && destination.kind == DESTINATION_UNKNOWN; i++) {
        at = body_before(body, at);
        if (!at || !operation_falls_through(&at->operation) || at->operation.kind == OPERATION_CALL)
            break;
        destination_trace_back(&destination, &at->operation);
    }
    return destination;
}

static bool uses_absolute_table(const Body *body, JumpDestination destination)
{
    if (!destination.table || !image_is_fixed(code_map_image(body->map)))
        return false;
    g_autoptr(GArray) targets = read_table(body, destination.table, sizeof(uint64_t),
                                           &(uint64_t){destination.table + SAMPLE_BYTES});
    return targets->len > 0;
}

static bool has_listed_labels(const Body *body)
{
    FOR_EACH(const BodyInstruction, instruction, body->instructions) {
        const uint64_t address = instruction->operation.address;
        if (code_map_has(body->map, MARK_POINTED_TO, address) && is_label(body, address))
            return true;
    }
    return false;
}

/* Code that nothing known leads to shows that a table was missed. */
static bool is_all_reached(const Body *body)
{
    FOR_EACH(const BodyInstruction, instruction, body->instructions) {
        const BodyInstruction *before = body_before(body, instruction);
        if (before && (before->is_padding || !operation_falls_through(&before->operation)) &&
            !instruction->is_padding && !instruction->is_target && !instruction->is_pinned &&
            instruction->operation.is_movable)
            return false;
    }
    return true;
}

bool indirect_jumps_classify(Body *body, JumpTables tables)
{
    guint sums = 0, lookups = 0, with_frame = 0, untraced = 0, tail_calls = 0;
    FOR_EACH(BodyInstruction, jump, body->instructions) {
        if (jump->operation.kind != OPERATION_INDIRECT_JUMP)
            continue;
        const JumpDestination destination = trace_destination(body, jump);
        if (destination.kind == DESTINATION_SUM) {
            sums++;
        } else if (uses_absolute_table(body, destination)) {
            lookups++;
        } else if (!code_map_is_frameless(body->map, jump->operation.address)) {
            with_frame++;
        } else {
            jump->leaves = LEAVES_BY_JUMP;
            tail_calls += !jump->operation.displacement_at;
            untraced += destination.kind == DESTINATION_UNKNOWN;
        }
    }
    if (sums + lookups + with_frame + tail_calls == 0)
        return true;
    const bool has_labels = tables.takes_labels || (has_listed_labels(body) && lookups == 0);
    if ((sums > 0 && (tables.relative_tables == 0 || tables.takes_labels)) ||
        (with_frame > 0 && !has_labels && tables.relative_tables + tables.absolute_tables == 0) ||
        !is_all_reached(body))
        return body_refuse(body, "the targets of an indirect jump are unknown");
    if ((tail_calls > 0 && has_labels && with_frame == 0) ||
        (untraced > 0 && sums + with_frame < tables.relative_tables))
        return body_refuse(body, "an indirect jump may or may not leave it");
    return true;
}
