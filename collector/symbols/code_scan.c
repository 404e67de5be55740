#include "collector/symbols/code_scan.h"

#include "collector/symbols/sorted.h"
#include "movable.h"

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

static uint64_t loaded_address(const ElfImage *image, const Instruction *at)
{
    return at->immediate && image_is_fixed(image) ? at->immediate : at->address;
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
        uint64_t address = loaded_address(image, &at);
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

bool code_scan_reaches_load(ElfImage *image, uint64_t start, uint64_t address, CodeDistance left)
{
    Instruction at = {.next = start};
    while (left.instructions-- > 0 && at.flow != FLOW_RETURN &&
           decode(image, at.flow == FLOW_JUMP ? at.target : at.next, &at)) {
        if (loaded_address(image, &at) == address)
            return true;
        if (at.flow == FLOW_BRANCH && left.branches-- == 0)
            return false;
        if (at.flow == FLOW_BRANCH && code_scan_reaches_load(image, at.target, address, left))
            return true;
    }
    return false;
}

/* A search finds the opcode, which may have a prefix. */
static bool decode_load(ElfImage *image, const AddressUse *load, Instruction *at)
{
    for (uint64_t start = load->at - 1; start <= load->at; start++)
        if (decode(image, start, at) && loaded_address(image, at) == load->target)
            return true;
    return false;
}

ArgumentUse code_scan_follow_load(ElfImage *image, const AddressUse *load)
{
    enum { MAX_STEPS = 32 };
    Instruction at = {0};
    RegisterSet holding = decode_load(image, load, &at) ? at.changes : 0;
    for (int step = 0; holding && step < MAX_STEPS && at.flow != FLOW_RETURN; step++) {
        const uint64_t next = at.flow == FLOW_JUMP ? at.target : at.next;
        if (!decode(image, next, &at))
            break;
        const unsigned position = machine_argument_in(holding);
        const bool leaves = at.flow == FLOW_CALL || (at.flow == FLOW_JUMP && at.slot);
        if (leaves && position) {
            const uint64_t slot = at.target ? stub_slot(image, at.target) : at.slot;
            return (ArgumentUse){{at.next, at.target, slot, at.flow == FLOW_CALL}, position};
        }
        holding = at.copies & holding ? holding | at.changes : holding & ~at.changes;
    }
    return (ArgumentUse){0};
}

static bool is_code(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* Empty unless the segment is executable. */
static GArray *read_code(ElfImage *image, const Elf64_Phdr *segment)
{
    return image_read_array(image, segment->p_vaddr, is_code(segment) ? segment->p_filesz : 0, 1);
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

bool code_scan_search(ElfImage *image, const Elf64_Phdr *segment, ReferenceVisitor *visit,
                      void *context)
{
    enum { SEARCH_BYTES = 1 << 16 };
    g_autoptr(GArray) references = ARRAY_OF(CodeReference);
    g_autofree uint8_t *code = g_malloc(SEARCH_BYTES + REFERENCE_BYTES);
    for (uint64_t at = 0; at < segment->p_filesz; at += SEARCH_BYTES) {
        const size_t size = MIN(SEARCH_BYTES + REFERENCE_BYTES, segment->p_filesz - at);
        memset(code + size, 0, SEARCH_BYTES + REFERENCE_BYTES - size);
        if (!image_read(image, segment->p_vaddr + at, code, size))
            return false;
        code_references_search(code, SEARCH_BYTES, segment->p_vaddr + at, image_is_fixed(image),
                               g_array_set_size(references, 0));
        visit(references, segment->p_vaddr + at, context);
    }
    return true;
}

typedef struct {
    const ElfImage *image;
    bool wants_calls;
    GArray *uses;
} UseSearch;

static void add_uses(const GArray *references, G_GNUC_UNUSED uint64_t start, void *context)
{
    const UseSearch *search = context;
    FOR_EACH(const CodeReference, reference, references)
        if (reference->kind == (search->wants_calls ? REFERENCE_CALL : REFERENCE_ADDRESS) &&
            image_available(search->image, reference->target) > 0)
            g_array_append_val(search->uses, ((AddressUse){reference->target, reference->source}));
}

static GArray *find_uses(ElfImage *image, bool wants_calls)
{
    UseSearch search = {image, wants_calls, ARRAY_OF(AddressUse)};
    FOR_EACH(const Elf64_Phdr, segment, image_segments(image))
        if (is_code(segment))
            code_scan_search(image, segment, add_uses, &search);
    sorted_sort(search.uses);
    return search.uses;
}

GArray *code_scan_loads(ElfImage *image)
{
    return find_uses(image, false);
}

GArray *code_scan_calls(ElfImage *image)
{
    return find_uses(image, true);
}
