#include "collector/symbols/code_scan.h"

static bool decode(ElfImage *image, uint64_t address, Instruction *instruction)
{
    uint8_t code[MAX_INSTRUCTION_BYTES];
    size_t size = MIN(sizeof code, image_available(image, address));
    return image_read(image, address, code, size) &&
           machine_decode(code, size, address, instruction);
}

/* Returns the GOT slot that a PLT stub jumps through, or 0. */
static uint64_t stub_slot(ElfImage *image, uint64_t address)
{
    Instruction first = {0};
    const bool decoded = decode(image, address, &first) &&
                         (!first.is_landing_pad || decode(image, first.next, &first));
    return decoded && first.flow == FLOW_JUMP ? first.slot : 0;
}

static void note_effects(CodeScan *scan, const Instruction *instruction)
{
    scan->instructions += !instruction->is_landing_pad;
    scan->stores |= instruction->stores;
    if (scan->transfers->len == 0)
        scan->adjusts_this |= instruction->steps_back;
    else
        scan->adjusts_result |= instruction->adds;
}

static void add_transfer(CodeScan *scan, ElfImage *image, const Instruction *at)
{
    ControlTransfer transfer = {at->next, at->target,
                                at->target ? stub_slot(image, at->target) : at->slot,
                                at->flow == FLOW_CALL};
    g_array_append_val(scan->transfers, transfer);
}

CodeScan *code_scan_read(ElfImage *image, uint64_t start, uint64_t end, uint64_t limit)
{
    CodeScan *scan = g_new0(CodeScan, 1);
    scan->transfers = ARRAY_OF(ControlTransfer);
    scan->addresses = ARRAY_OF(uint64_t);
    uint64_t reach = 0; /* the furthest target of a branch so far */
    bool branched = false, in_body = true;
    Instruction at = {0};
    for (scan->end = start;
         scan->end < end && scan->end - start < limit && decode(image, scan->end, &at);
         scan->end = at.next) {
        if (in_body)
            note_effects(scan, &at);
        uint64_t address = at.immediate && image_is_fixed(image) ? at.immediate : at.address;
        if (address)
            g_array_append_val(scan->addresses, address);
        branched |= at.flow == FLOW_BRANCH;
        if (at.flow != FLOW_CALL && at.target && at.target >= start && at.target < end) {
            reach = MAX(reach, at.target);
        } else if (at.flow != FLOW_ON && at.flow != FLOW_RETURN) {
            add_transfer(scan, image, &at);
            scan->certain += !branched && in_body;
        }
        if (in_body && (at.flow == FLOW_JUMP || at.flow == FLOW_RETURN) && reach <= scan->end) {
            in_body = false;
            scan->in_body = scan->transfers->len;
        }
    }
    return scan;
}

void code_scan_free(CodeScan *scan)
{
    g_array_unref(scan->transfers);
    g_array_unref(scan->addresses);
    g_free(scan);
}

GArray *code_scan_loops_to_start(ElfImage *image, uint64_t start, uint64_t end)
{
    g_autoptr(GArray) code = image_read_array(image, start, MIN(end - start, SCAN_WHOLE), 1);
    return machine_find_loops_to_start(code, start);
}

/* Empty unless the segment is executable. */
static GArray *read_code(ElfImage *image, const Elf64_Phdr *segment)
{
    bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
    return image_read_array(image, segment->p_vaddr, is_code ? segment->p_filesz : 0, 1);
}

void code_scan_references(ElfImage *image, uint64_t low, uint64_t high, GArray *found)
{
    const GArray *segments = image_segments(image);
    FOR_EACH(const Elf64_Phdr, segment, segments) {
        g_autoptr(GArray) code = read_code(image, segment);
        machine_search_references(code, segment->p_vaddr, image_is_fixed(image), low, high, found);
    }
}

GArray *code_scan_jumps(ElfImage *image)
{
    GArray *jumps = ARRAY_OF(FarJump);
    const GArray *segments = image_segments(image);
    FOR_EACH(const Elf64_Phdr, segment, segments) {
        g_autoptr(GArray) code = read_code(image, segment);
        machine_search_jumps(code, segment->p_vaddr, jumps);
    }
    return jumps;
}
