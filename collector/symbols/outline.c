#include "collector/symbols/outline.h"

static bool decode(Image *image, uint64_t address, Instruction *instruction)
{
    uint8_t code[MAX_INSTRUCTION_BYTES];
    size_t size = MIN(sizeof code, image_available(image, address));
    return image_read(image, address, code, size) &&
           machine_decode(code, size, address, instruction);
}

/* Returns the GOT slot that a PLT stub jumps through, or 0. */
static uint64_t stub_slot(Image *image, uint64_t address)
{
    Instruction first = {0};
    const bool decoded = decode(image, address, &first) &&
                         (!first.is_landing_pad || decode(image, first.next, &first));
    return decoded && first.flow == FLOW_JUMP ? first.slot : 0;
}

static void note_effects(Outline *outline, const Instruction *instruction)
{
    outline->instructions += !instruction->is_landing_pad;
    outline->stores |= instruction->stores;
    if (outline->transfers->len == 0)
        outline->adjusts_this |= instruction->steps_back;
    else
        outline->adjusts_result |= instruction->adds;
}

static void add_transfer(Outline *outline, Image *image, const Instruction *at)
{
    Transfer transfer = {at->next, at->target, at->target ? stub_slot(image, at->target) : at->slot,
                         at->flow == FLOW_CALL};
    g_array_append_val(outline->transfers, transfer);
}

Outline *outline_read(Image *image, uint64_t start, uint64_t end, uint64_t limit)
{
    Outline *outline = g_new0(Outline, 1);
    outline->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
    outline->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t reach = 0; /* the furthest target of a branch so far */
    bool branched = false, in_body = true;
    Instruction at = {0};
    for (outline->end = start;
         outline->end < end && outline->end - start < limit && decode(image, outline->end, &at);
         outline->end = at.next) {
        if (in_body)
            note_effects(outline, &at);
        uint64_t address = at.immediate && image_is_fixed(image) ? at.immediate : at.address;
        if (address)
            g_array_append_val(outline->addresses, address);
        branched |= at.flow == FLOW_BRANCH;
        if (at.flow != FLOW_CALL && at.target && at.target >= start && at.target < end) {
            reach = MAX(reach, at.target);
        } else if (at.flow != FLOW_ON && at.flow != FLOW_RETURN) {
            add_transfer(outline, image, &at);
            outline->certain += !branched && in_body;
        }
        if (in_body && (at.flow == FLOW_JUMP || at.flow == FLOW_RETURN) && reach <= outline->end) {
            in_body = false;
            outline->in_body = outline->transfers->len;
        }
    }
    return outline;
}

void outline_free(Outline *outline)
{
    g_array_unref(outline->transfers);
    g_array_unref(outline->addresses);
    g_free(outline);
}

GArray *outline_find_turns(Image *image, uint64_t start, uint64_t end)
{
    g_autoptr(GArray) code = image_read_array(image, start, MIN(end - start, OUTLINE_WHOLE), 1);
    return machine_find_loops_to_start(code, start);
}

/* Empty unless the segment is executable. */
static GArray *read_code(Image *image, const Elf64_Phdr *segment)
{
    bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
    return image_read_array(image, segment->p_vaddr, is_code ? segment->p_filesz : 0, 1);
}

void outline_search_references(Image *image, uint64_t low, uint64_t high, GArray *found)
{
    const GArray *segments = image_segments(image);
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        g_autoptr(GArray) code = read_code(image, segment);
        machine_search_references(code, segment->p_vaddr, image_is_fixed(image), low, high, found);
    }
}

GArray *outline_search_jumps(Image *image)
{
    GArray *jumps = g_array_new(FALSE, FALSE, sizeof(FarJump));
    const GArray *segments = image_segments(image);
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        g_autoptr(GArray) code = read_code(image, segment);
        machine_search_jumps(code, segment->p_vaddr, jumps);
    }
    return jumps;
}
