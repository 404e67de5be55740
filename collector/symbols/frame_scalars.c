#include "collector/symbols/frame_scalars.h"

#include "common/arrays.h"
#include "frame_pointer.h"

#include <dwarf.h>

enum { MAX_VARIABLES = 256, MAX_SCOPES = 32, MAX_BYTES = 1 << 30 };

typedef struct {
    int64_t base; /* the frame base, from the frame pointer */
    GArray *scalars, *others;
} Frame;

static const Dwarf_Op *read_location(Dwarf_Die *entry, unsigned name, size_t *count)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    const bool is_read =
        dwarf_getlocation(dwarf_attr(entry, name, &attribute), &operations, count) == 0;
    return is_read && *count > 0 ? operations : NULL;
}

static bool is_scalar(Dwarf_Die *type)
{
    Dwarf_Die plain;
    const int tag = dwarf_peel_type(type, &plain) == 0 ? dwarf_tag(&plain) : 0;
    return tag == DW_TAG_base_type || tag == DW_TAG_pointer_type || tag == DW_TAG_enumeration_type;
}

static bool add_variable(Frame *frame, Dwarf_Die *variable)
{
    if (!dwarf_hasattr(variable, DW_AT_location))
        return true;
    size_t count = 0;
    const Dwarf_Op *place = read_location(variable, DW_AT_location, &count);
    if (!place || place->atom != DW_OP_fbreg)
        return place && (place->atom == DW_OP_addr || place->atom == DW_OP_addrx);
    if (count > 1) /* the slot holds the variable's address, as for an array of variable length */
        return place[1].atom == DW_OP_deref;
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    Dwarf_Word size = 0;
    if (!dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) ||
        dwarf_aggregate_size(&type, &size) != 0 || size > MAX_BYTES ||
        place->number + MAX_BYTES > 2 * (Dwarf_Word)MAX_BYTES)
        return false;
    const FrameScalar found = {frame->base + (int64_t)place->number, size};
    g_array_append_val(is_scalar(&type) ? frame->scalars : frame->others, found);
    return frame->scalars->len + frame->others->len <= MAX_VARIABLES;
}

static bool add_scope(Frame *frame, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            !add_variable(frame, &child))
            return false;
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            (depth == MAX_SCOPES || !add_scope(frame, &child, depth + 1)))
            return false;
    }
    return true;
}

static bool overlaps_any(const FrameScalar *scalar, const GArray *others)
{
    FOR_EACH(FrameScalar, other, others)
        if (frame_scalar_overlaps(scalar, other->offset, other->size))
            return true;
    return false;
}

GArray *frame_scalars_find(Dwarf_Die *function)
{
    g_autoptr(GArray) scalars = ARRAY_OF(FrameScalar);
    g_autoptr(GArray) others = ARRAY_OF(FrameScalar);
    GArray *alone = ARRAY_OF(FrameScalar);
    size_t count = 0;
    const Dwarf_Op *base = read_location(function, DW_AT_frame_base, &count);
    if (!base || count > 1 ||
        (base->atom != DW_OP_call_frame_cfa && base->atom != DW_OP_reg0 + DWARF_FRAME_POINTER))
        return alone;
    Frame frame = {base->atom == DW_OP_call_frame_cfa ? CFA_ABOVE_FRAME_POINTER : 0, scalars,
                   others};
    if (!add_scope(&frame, function, 0))
        return alone;
    FOR_EACH(FrameScalar, scalar, scalars)
        if (!overlaps_any(scalar, others))
            g_array_append_val(alone, *scalar);
    return alone;
}
