#include "collector/probes/body.h"

#include "call_frame.h"
#include "collector/symbols/sorted.h"

Body *body_new(CodeMap *map, uint64_t start)
{
    Body *body = g_new(Body, 1);
    *body = (Body){map,
                   start,
                   start,
                   ARRAY_OF(UnwindExtent),
                   ARRAY_OF(BodyInstruction),
                   .ranges = ARRAY_OF(ExceptionRange)};
    return body;
}

void body_free(Body *body)
{
    g_array_unref(body->parts);
    g_array_unref(body->instructions);
    g_array_unref(body->ranges);
    g_free(body);
}

bool body_refuse(Body *body, const char *reason)
{
    body->refusal = body->refusal ?: reason;
    return false;
}

/* A function without unwind data may follow, but not before the next aligned address. */
static void add_padding(const Body *body, const UnwindExtent *extent, GArray *part)
{
    const uint64_t aligned = extent->end + -extent->end % FUNCTION_ALIGNMENT;
    const uint64_t end = MIN(aligned, code_map_next_start(body->map, extent->start));
    g_autoptr(GArray) padding = code_map_decode(body->map, extent->end, end);
    FOR_EACH(const Operation, operation, padding) {
        if (operation->kind != OPERATION_FILLER)
            break;
        g_array_append_val(part, ((BodyInstruction){*operation, .is_outside = true}));
    }
}

bool body_add_part(Body *body, const UnwindExtent *extent)
{
    g_autoptr(GArray) code = code_map_decode(body->map, extent->start, extent->end);
    if (code->len == 0 ||
        operation_end(&g_array_index(code, Operation, code->len - 1)) != extent->end)
        return body_refuse(body, "some of its bytes do not decode as instructions");
    if (!unwind_entry_read_ranges(code_map_image(body->map), extent, body->ranges))
        return body_refuse(body, "its exception table cannot be read");
    sorted_sort(body->ranges);
    g_autoptr(GArray) part = g_array_sized_new(false, false, sizeof(BodyInstruction), code->len);
    FOR_EACH(const Operation, operation, code)
        g_array_append_val(part, ((BodyInstruction){.operation = *operation}));
    add_padding(body, extent, part);
    g_array_insert_vals(body->instructions, sorted_from(body->instructions, extent->start),
                        part->data, part->len);
    g_array_append_val(body->parts, *extent);
    code_map_mark_short_jumps(body->map, extent);
    return true;
}

bool body_contains(const Body *body, uint64_t address)
{
    FOR_EACH(const UnwindExtent, part, body->parts)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}

bool body_ends_at(const Body *body, uint64_t address)
{
    FOR_EACH(const UnwindExtent, part, body->parts)
        if (address == part->end)
            return true;
    return false;
}

BodyInstruction *body_find(const Body *body, uint64_t address)
{
    return (BodyInstruction *)sorted_find(body->instructions, address);
}

BodyInstruction *body_before(const Body *body, const BodyInstruction *instruction)
{
    const bool touches =
        instruction != (BodyInstruction *)body->instructions->data &&
        operation_end(&instruction[-1].operation) == instruction->operation.address;
    return touches ? (BodyInstruction *)instruction - 1 : NULL;
}

BodyInstruction *body_after(const Body *body, const BodyInstruction *instruction)
{
    const BodyInstruction *end =
        &g_array_index(body->instructions, BodyInstruction, body->instructions->len);
    const bool touches = instruction + 1 < end && body_before(body, instruction + 1);
    return touches ? (BodyInstruction *)instruction + 1 : NULL;
}

/* Outside every range an exception ends the program, unless the part has no table at all. */
static ExceptionRange handling_at(const Body *body, uint64_t address)
{
    const ExceptionRange *range = sorted_floor(body->ranges, address);
    if (range && address < range->end)
        return *range;
    UnwindExtent extent = {0};
    code_map_extent(body->map, address, &extent);
    return (ExceptionRange){.action = extent.exception_table ? UINT64_MAX : 0};
}

bool body_unwinds_alike(const Body *body, uint64_t one, uint64_t other)
{
    if (!frame_rules_agree(code_map_rule(body->map, one), code_map_rule(body->map, other)))
        return false;
    const ExceptionRange first = handling_at(body, one), second = handling_at(body, other);
    return first.landing_pad == second.landing_pad && first.action == second.action;
}
