#include "collector/probes/regions.h"

#include "collector/symbols/sorted.h"
#include "elf_abi.h"

typedef struct {
    bool is_taken; /* into a region */
    bool is_bypassed;
    uint64_t trampoline; /* or 0 */
} Treatment;

typedef struct {
    Body *body;
    BodyInstruction *code;
    guint count;
    Treatment *treatments; /* one for each instruction */
    GArray *trampolines;   /* uint64_t, ascending */
    GArray *pending;       /* guint: the instructions that must move */
    GArray *branches;      /* BranchTo, by target; made when first needed */
    Region first_call;     /* its count is 0 if the entry needs none */
} Layout;

typedef struct {
    uint64_t target;
    guint index;
} BranchTo;

typedef struct {
    guint first, last;
} IndexRange;

static uint64_t address_of(const Layout *layout, guint index)
{
    return layout->code[index].operation.address;
}

static uint64_t size_of(const Layout *layout, IndexRange range)
{
    return operation_end(&layout->code[range.last].operation) - address_of(layout, range.first);
}

/* A write to another process can end at a page's edge if the writer is killed, which would leave
 * half of a jump that lay across it. */
static bool crosses_page(uint64_t address, uint64_t size)
{
    return address % PAGE_BYTES + size > PAGE_BYTES;
}

static bool can_take(const BodyInstruction *instruction)
{
    return instruction->is_padding || instruction->operation.is_movable;
}

/* Whether it may share a region with the instruction before it. */
static bool can_join(const Layout *layout, guint index)
{
    if (index >= layout->count)
        return false;
    const BodyInstruction *own = &layout->code[index], *before = body_before(layout->body, own);
    return before && can_take(before) && can_take(own) && !own->is_target && !own->is_pinned &&
           (own->is_padding ||
            (!before->is_padding && operation_falls_through(&before->operation)));
}

static bool is_joined(const Layout *layout, guint index)
{
    return can_join(layout, index) && layout->treatments[index - 1].is_taken &&
           layout->treatments[index].is_taken;
}

static void take(Layout *layout, IndexRange range)
{
    for (guint i = range.first; i <= range.last; i++)
        layout->treatments[i].is_taken = true;
}

/* Grows until a near jump fits, if it can. What costs nothing comes first. */
static IndexRange grow(const Layout *layout, guint index)
{
    IndexRange range = {index, index};
    while (size_of(layout, range) < NEAR_JUMP_BYTES ||
           crosses_page(address_of(layout, range.first), NEAR_JUMP_BYTES)) {
        const bool back = can_join(layout, range.first);
        const bool on =
            size_of(layout, range) < NEAR_JUMP_BYTES && can_join(layout, range.last + 1);
        if (back && (!on || layout->treatments[range.first - 1].is_taken))
            range.first--;
        else if (on)
            range.last++;
        else
            break;
    }
    return range;
}

static bool overlaps_trampoline(const Layout *layout, uint64_t jump)
{
    const uint64_t *last = sorted_floor(layout->trampolines, jump + NEAR_JUMP_BYTES - 1);
    return last && *last + NEAR_JUMP_BYTES > jump;
}

static bool index_at(const Layout *layout, uint64_t address, guint *index)
{
    const BodyInstruction *found = sorted_floor(layout->body->instructions, address);
    *index = found ? (guint)(found - layout->code) : 0;
    return found && address < operation_end(&found->operation);
}

/* The instructions that must be taken to free the bytes of a trampoline at `address`. Unless all of
 * those are padding that no jump needs, there must be room for a near jump before them. */
static bool find_host(const Layout *layout, uint64_t address, IndexRange *host)
{
    if (crosses_page(address, NEAR_JUMP_BYTES) || overlaps_trampoline(layout, address) ||
        !index_at(layout, address, &host->first) ||
        !index_at(layout, address + NEAR_JUMP_BYTES - 1, &host->last))
        return false;
    for (guint i = host->first; i < host->last; i++)
        if (!can_join(layout, i + 1))
            return false;
    while (address_of(layout, host->first) + NEAR_JUMP_BYTES > address ||
           crosses_page(address_of(layout, host->first), NEAR_JUMP_BYTES)) {
        const bool joins = can_join(layout, host->first);
        if (layout->code[host->first].is_padding &&
            !(joins && layout->treatments[host->first - 1].is_taken))
            return true;
        if (!joins)
            return false;
        host->first--;
    }
    return true;
}

static bool moves_more(const Layout *layout, IndexRange range)
{
    for (guint i = range.first; i <= range.last; i++)
        if (!layout->treatments[i].is_taken && !layout->code[i].is_padding)
            return true;
    return false;
}

/* A signal may find a thread at the trampoline, where the module's own unwind data applies. */
static bool use_short_jump(Layout *layout, IndexRange range, bool may_move_more)
{
    const uint64_t site = address_of(layout, range.first), from = site + SHORT_JUMP_BYTES;
    if (size_of(layout, range) < SHORT_JUMP_BYTES || crosses_page(site, SHORT_JUMP_BYTES))
        return false;
    for (uint64_t at = from - MIN(from, SHORT_JUMP_REACH); at <= from + SHORT_JUMP_REACH; at++) {
        IndexRange host;
        if (!find_host(layout, at, &host) || moves_more(layout, host) != may_move_more ||
            !body_unwinds_alike(layout->body, site, at))
            continue;
        take(layout, host);
        take(layout, range);
        layout->treatments[range.first].trampoline = at;
        g_array_insert_val(layout->trampolines, sorted_from(layout->trampolines, at), at);
        return true;
    }
    return false;
}

static void need_branches_to(Layout *layout, uint64_t target)
{
    if (!layout->branches) {
        layout->branches = ARRAY_OF(BranchTo);
        for (guint i = 0; i < layout->count; i++)
            if (operation_is_direct_branch(&layout->code[i].operation))
                g_array_append_val(layout->branches,
                                   ((BranchTo){layout->code[i].operation.target, i}));
        sorted_sort(layout->branches);
    }
    const guint end = sorted_from(layout->branches, target + 1);
    for (guint i = sorted_from(layout->branches, target); i < end; i++)
        g_array_append_val(layout->pending, g_array_index(layout->branches, BranchTo, i).index);
}

static bool bypass(Layout *layout, IndexRange range)
{
    const BodyInstruction *first = &layout->code[range.first];
    const BodyInstruction *before = body_before(layout->body, first);
    if (first->is_pinned)
        return false;
    take(layout, range);
    layout->treatments[range.first].is_bypassed = true;
    if (before && !before->is_padding && operation_falls_through(&before->operation))
        g_array_append_vals(layout->pending, &(guint){range.first - 1}, 1);
    need_branches_to(layout, first->operation.address);
    return true;
}

static bool place(Layout *layout, guint index)
{
    if (layout->treatments[index].is_taken)
        return true;
    if (!layout->code[index].operation.is_movable)
        return false;
    const IndexRange range = grow(layout, index);
    if (size_of(layout, range) >= NEAR_JUMP_BYTES) {
        take(layout, range);
        return true;
    }
    return use_short_jump(layout, range, false) || use_short_jump(layout, range, true) ||
           bypass(layout, range);
}

/* Many functions call before they have five bytes. The call then stays, but leads to a stub that
 * takes the prologue back, runs the probe, and does the prologue again. */
static bool use_first_call(Layout *layout, guint entry)
{
    uint32_t pushed = 0;
    for (BodyInstruction *at = &layout->code[entry]; at; at = body_after(layout->body, at)) {
        if (at->is_target || (at->is_pinned && at != &layout->code[entry]) ||
            code_map_has(layout->body->map, MARK_PATCHED, at->operation.address))
            return false;
        if (operation_is_aimable_call(&at->operation) &&
            !crosses_page(at->operation.address, at->operation.size)) {
            layout->first_call =
                (Region){at->operation.address, operation_end(&at->operation), REGION_FIRST_CALL,
                         .first = entry, .count = (guint)(at - layout->code) - entry + 1};
            return true;
        }
        if (!at->operation.is_movable || !operation_can_be_undone(&at->operation, &pushed))
            return false;
    }
    return false;
}

static bool place_all(Layout *layout)
{
    Body *body = layout->body;
    const BodyInstruction *entry = body_find(body, body->entry);
    const guint entry_index = (guint)(entry - layout->code);
    g_array_append_val(layout->pending, entry_index);
    for (guint i = 0; i < layout->count; i++)
        if (layout->code[i].leaves)
            g_array_append_val(layout->pending, i);
    /* A loop back to the entry must not pass through its probe. */
    if (entry->is_target)
        need_branches_to(layout, body->entry);
    /* The sites that need no trampoline claim their bytes first. */
    FOR_EACH(const guint, index, layout->pending)
        if (size_of(layout, grow(layout, *index)) >= NEAR_JUMP_BYTES)
            place(layout, *index);
    if (!layout->treatments[entry_index].is_taken && !use_first_call(layout, entry_index) &&
        !place(layout, entry_index))
        return body_refuse(body, "there is no room for a jump at its entry");
    for (guint i = 1; i < layout->pending->len; i++)
        if (!place(layout, g_array_index(layout->pending, guint, i)))
            return body_refuse(body, "there is no room for a jump at one of its exits");
    return true;
}

static Region region_from(const Layout *layout, guint first)
{
    const Treatment *treatment = &layout->treatments[first];
    IndexRange range = {first, first};
    while (is_joined(layout, range.last + 1))
        range.last++;
    const uint64_t start = address_of(layout, first);
    return (Region){start,
                    start + size_of(layout, range),
                    layout->code[first].is_padding ? REGION_PADDING
                    : treatment->is_bypassed       ? REGION_BYPASSED
                    : treatment->trampoline        ? REGION_SHORT_JUMP
                                                   : REGION_NEAR_JUMP,
                    treatment->trampoline,
                    first,
                    range.last - first + 1,
                    .entry = layout->body->entry};
}

static bool collect(const Layout *layout, GArray *regions)
{
    if (layout->first_call.count > 0)
        g_array_append_val(regions, layout->first_call);
    for (guint i = 0; i < layout->count; i++) {
        if (!layout->treatments[i].is_taken || is_joined(layout, i))
            continue;
        const Region region = region_from(layout, i);
        if (region.kind == REGION_NEAR_JUMP && (region.end - region.start < NEAR_JUMP_BYTES ||
                                                overlaps_trampoline(layout, region.start)))
            return body_refuse(layout->body, "two of its sites need the same bytes");
        if (region.kind == REGION_NEAR_JUMP && crosses_page(region.start, NEAR_JUMP_BYTES))
            return body_refuse(layout->body, "there is no room for a jump before a page's end");
        g_array_append_val(regions, region);
    }
    return true;
}

bool regions_choose(Body *body, uint32_t probe, GArray *regions, GArray *instructions)
{
    g_autofree Treatment *treatments = g_new0(Treatment, body->instructions->len);
    g_autoptr(GArray) trampolines = ARRAY_OF(uint64_t);
    g_autoptr(GArray) pending = ARRAY_OF(guint);
    g_autoptr(GArray) own = ARRAY_OF(Region);
    Layout layout = {body,
                     (BodyInstruction *)body->instructions->data,
                     body->instructions->len,
                     treatments,
                     trampolines,
                     .pending = pending};
    const bool fits = place_all(&layout) && collect(&layout, own);
    g_clear_pointer(&layout.branches, g_array_unref);
    if (!fits)
        return false;
    FOR_EACH(Region, region, own) {
        g_array_append_vals(instructions, layout.code + region->first, region->count);
        region->first = instructions->len - region->count;
        region->probe = probe;
        for (uint64_t at = region->start; at < region->end; at++)
            code_map_set(body->map, MARK_PATCHED, at);
    }
    FOR_EACH(const UnwindExtent, part, body->parts)
        if (part->start != body->start)
            code_map_set(body->map, MARK_COLD, part->start);
    g_array_append_vals(regions, own->data, own->len);
    return true;
}
