#include "collector/loops/private_slots.h"

static bool is_register(const EffectOperand *operand, int number)
{
    return operand->kind == OPERAND_REGISTER && operand->base == number && operand->bits == 64;
}

/* The index of the first instruction after the frame pointer is set up, or 0. */
static uint32_t skip_prologue(const Listing *listing)
{
    const Effect *first = listing_effect(listing, 0);
    const uint32_t at = first->kind == EFFECT_OTHER && !first->changes; /* a branch target's mark */
    if (listing->first[1] < at + 2)
        return 0;
    const Effect *push = listing_effect(listing, at), *move = push + 1;
    return push->kind == EFFECT_PUSH && is_register(&push->left, FRAME_POINTER) &&
                   move->kind == EFFECT_MOVE && is_register(&move->to, FRAME_POINTER) &&
                   is_register(&move->left, STACK_POINTER)
               ? at + 2
               : 0;
}

static bool is_in_frame(const EffectOperand *operand)
{
    return operand->kind == OPERAND_MEMORY && operand->base == FRAME_POINTER;
}

/* Lists the offsets at which the function takes an address, or accesses an unknown extent. Returns
 * false if it puts the frame pointer to any other use, or takes an address without it. */
static bool list_exposed(const Listing *listing, uint32_t start, GArray *offsets)
{
    for (uint32_t i = start; i < listing->effects->len; i++) {
        const Effect *effect = listing_effect(listing, i);
        if (effect->kind == EFFECT_POP || effect->kind == EFFECT_LEAVE)
            continue;
        if ((effect->reads | effect->changes) >> FRAME_POINTER & 1 ||
            (effect->to.kind == OPERAND_MEMORY && effect->to.index == FRAME_POINTER) ||
            (effect->left.kind == OPERAND_MEMORY && effect->left.index == FRAME_POINTER))
            return false;
        if (effect->kind == EFFECT_ADDRESS && effect->left.kind == OPERAND_MEMORY &&
            effect->left.base == STACK_POINTER)
            return false;
        if (effect->kind == EFFECT_ADDRESS && is_in_frame(&effect->left))
            g_array_append_val(offsets, effect->left.constant);
        if (is_in_frame(&effect->to) && (effect->to.index != NO_REGISTER || !effect->to.bits))
            g_array_append_val(offsets, effect->to.constant);
    }
    return true;
}

static bool is_exposed(const FrameScalar *scalar, const GArray *offsets)
{
    FOR_EACH(int64_t, offset, offsets)
        if (frame_scalar_overlaps(scalar, *offset, 1))
            return true;
    return false;
}

GArray *private_slots_find(const Listing *listing, Names *names)
{
    const uint32_t start = names && listing->effects->len > 0 ? skip_prologue(listing) : 0;
    g_autoptr(GArray) offsets = start ? ARRAY_OF(int64_t) : NULL;
    if (!start || !list_exposed(listing, start, offsets) || offsets->len == 0)
        return NULL;
    GArray *scalars = names_frame_scalars(names, listing_effect(listing, 0)->address);
    for (guint i = scalars ? scalars->len : 0; i-- > 0;)
        if (is_exposed(&g_array_index(scalars, FrameScalar, i), offsets))
            g_array_remove_index_fast(scalars, i);
    return scalars;
}
