#include "collector/scan/module_code.h"

#include "collector/symbols/cold_parts.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/unwind_table.h"
#include "register_values.h"

enum { IS_INSTRUCTION = 1 << 0, IS_FUNCTION = 1 << 1, NEVER_RETURNS = 1 << 2, IS_DATA = 1 << 3 };

typedef struct {
    uint64_t start;
    GArray *bytes;
    uint8_t *marks; /* for each byte */
} CodeSegment;

struct ModuleCode {
    Binary *binary;
    bool is_fixed;
    GArray *segments;
    GArray *extents; /* UnwindExtent, by start; none overlap */
    GArray *functions, *data_references;
};

static const CodeSegment *segment_at(const ModuleCode *code, uint64_t address)
{
    const CodeSegment *segment = sorted_floor(code->segments, address);
    return address && segment && address - segment->start < segment->bytes->len ? segment : NULL;
}

static uint8_t marks_at(const ModuleCode *code, uint64_t address)
{
    const CodeSegment *segment = segment_at(code, address);
    return segment ? segment->marks[address - segment->start] : IS_DATA;
}

static void mark(ModuleCode *code, uint64_t address, uint8_t marks)
{
    const CodeSegment *segment = segment_at(code, address);
    if (segment)
        segment->marks[address - segment->start] |= marks;
}

Binary *module_code_binary(const ModuleCode *code)
{
    return code->binary;
}

uint64_t module_code_size(const ModuleCode *code)
{
    uint64_t size = 0;
    FOR_EACH(const CodeSegment, segment, code->segments)
        size += segment->bytes->len;
    return size;
}

const uint8_t *module_code_bytes(const ModuleCode *code, uint64_t address)
{
    const CodeSegment *segment = segment_at(code, address);
    return segment ? (const uint8_t *)segment->bytes->data + (address - segment->start) : NULL;
}

bool module_code_decode(const ModuleCode *code, uint64_t address, Operation *operation)
{
    const CodeSegment *segment = segment_at(code, address);
    if (!segment)
        return false;
    const uint64_t offset = address - segment->start;
    return operation_decode((const uint8_t *)segment->bytes->data + offset,
                            segment->bytes->len - offset, address, operation);
}

bool module_code_is_retpoline(const ModuleCode *code, uint64_t address)
{
    const CodeSegment *segment = segment_at(code, address);
    return segment && code_is_retpoline(module_code_bytes(code, address),
                                        segment->bytes->len - (address - segment->start));
}

const UnwindExtent *module_code_extent(const ModuleCode *code, uint64_t address)
{
    const UnwindExtent *extent = sorted_floor(code->extents, address);
    return extent && address < extent->end ? extent : NULL;
}

bool module_code_is_instruction(const ModuleCode *code, uint64_t address)
{
    return marks_at(code, address) & IS_INSTRUCTION;
}

bool module_code_is_function(const ModuleCode *code, uint64_t address)
{
    return marks_at(code, address) & IS_FUNCTION;
}

bool module_code_never_returns(const ModuleCode *code, uint64_t function)
{
    return marks_at(code, function) & NEVER_RETURNS;
}

const GArray *module_code_functions(const ModuleCode *code)
{
    return code->functions;
}

const GArray *module_code_data_references(const ModuleCode *code)
{
    return code->data_references;
}

bool module_code_add_function(ModuleCode *code, uint64_t address)
{
    if (!segment_at(code, address))
        return false;
    if (!module_code_is_function(code, address))
        g_array_append_val(code->functions, address);
    mark(code, address, IS_FUNCTION);
    return true;
}

bool module_code_may_be_function(const ModuleCode *code, uint64_t address)
{
    const uint8_t marks = marks_at(code, address);
    return marks & IS_FUNCTION || (!(marks & IS_DATA) && !module_code_extent(code, address) &&
                                   !functions_is_stub(binary_functions(code->binary), address));
}

uint64_t module_code_stub_slot(const ModuleCode *code, uint64_t address)
{
    Operation jump;
    if (!functions_is_stub(binary_functions(code->binary), address) ||
        !module_code_decode(code, address, &jump) ||
        (jump.kind == OPERATION_BRANCH_MARK &&
         !module_code_decode(code, operation_end(&jump), &jump)))
        return 0;
    return jump.kind == OPERATION_INDIRECT_JUMP ? jump.target : 0;
}

uint64_t module_code_reference(const ModuleCode *code, const Operation *operation)
{
    return operation->displacement_at ? operation->target
           : code->is_fixed           ? operation->constant
                                      : 0;
}

static void read_segments(ModuleCode *code)
{
    ElfImage *image = binary_image(code->binary);
    FOR_EACH(const Elf64_Phdr, header, image_segments(image)) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        GArray *bytes = image_read_array(image, header->p_vaddr, header->p_filesz, 1);
        g_array_append_val(code->segments,
                           ((CodeSegment){header->p_vaddr, bytes, g_malloc0(bytes->len + 1)}));
    }
}

/* gold and older linkers put constants in the segment of the code. */
static void mark_data_sections(ModuleCode *code, Elf *elf)
{
    uint64_t end = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || !(header->sh_flags & SHF_ALLOC) || header->sh_flags & SHF_EXECINSTR)
            continue;
        const uint64_t start = MAX(end, header->sh_addr);
        for (end = start; end - header->sh_addr < header->sh_size && segment_at(code, end); end++)
            mark(code, end, IS_DATA);
    }
}

static void drop_overlaps(GArray *extents)
{
    sorted_sort(extents);
    guint kept = 0;
    FOR_EACH(const UnwindExtent, extent, extents)
        if (extent->end > extent->start &&
            (kept == 0 || extent->start >= g_array_index(extents, UnwindExtent, kept - 1).end))
            g_array_index(extents, UnwindExtent, kept++) = *extent;
    g_array_set_size(extents, kept);
}

static void read_extents(ModuleCode *code, Elf *elf)
{
    const Functions *functions = binary_functions(code->binary);
    UnwindTable *table = unwind_table_open_eh_frame(elf);
    for (guint i = 0; table && i < unwind_table_starts(table)->len; i++) {
        const uint64_t start = g_array_index(unwind_table_starts(table), uint64_t, i);
        UnwindExtent extent;
        /* Without the linker's index, as in a static program, only the starts are known. */
        if (!unwind_entry_read(binary_image(code->binary), unwind_table_entry_address(table, i),
                               &extent))
            extent = (UnwindExtent){start, functions_end(functions, start), 0};
        if (!functions_is_stub(functions, extent.start))
            g_array_append_val(code->extents, extent);
    }
    g_clear_pointer(&table, unwind_table_close);
    FOR_EACH(const Function, function, functions_named(functions))
        g_array_append_val(code->extents, ((UnwindExtent){function->start, function->end, 0}));
    drop_overlaps(code->extents);
}

static void sweep(ModuleCode *code, const UnwindExtent *extent)
{
    bool may_leave = extent->exception_table != 0, runs_past_end = true;
    Operation operation;
    uint64_t at = extent->start;
    for (; at < extent->end && module_code_decode(code, at, &operation); at += operation.size) {
        mark(code, at, IS_INSTRUCTION);
        const uint64_t reference = module_code_reference(code, &operation);
        if (reference && marks_at(code, reference) & IS_DATA)
            g_array_append_val(code->data_references, reference);
        may_leave |= operation.kind == OPERATION_RETURN ||
                     operation.kind == OPERATION_INDIRECT_JUMP ||
                     (operation_is_direct_branch(&operation) &&
                      (operation.target < extent->start || operation.target >= extent->end));
        if (operation.kind != OPERATION_FILLER)
            runs_past_end = operation.kind != OPERATION_CALL && operation.kind != OPERATION_JUMP &&
                            !operation_is_trap(&operation);
    }
    if (at == extent->end && !may_leave && !runs_past_end)
        mark(code, extent->start, NEVER_RETURNS);
}

static void find_functions(ModuleCode *code)
{
    const Functions *functions = binary_functions(code->binary);
    FOR_EACH(const Function, function, functions_named(functions))
        if (function->kind != FUNCTION_COLD)
            module_code_add_function(code, function->start);
    ColdParts *cold_parts = NULL;
    FOR_EACH(const UnwindExtent, extent, code->extents) {
        if (functions_at(functions, extent->start) ||
            !functions_is_frameless(functions, extent->start))
            continue;
        cold_parts = cold_parts ?: cold_parts_find(code->binary);
        if (!cold_parts_owner(cold_parts, extent->start))
            module_code_add_function(code, extent->start);
    }
    g_clear_pointer(&cold_parts, cold_parts_free);
    module_code_add_function(code, module_entry(binary_module(code->binary)));
}

ModuleCode *module_code_read(Binary *binary)
{
    ModuleCode *code = g_new(ModuleCode, 1);
    *code = (ModuleCode){binary,
                         image_is_fixed(binary_image(binary)),
                         ARRAY_OF(CodeSegment),
                         ARRAY_OF(UnwindExtent),
                         ARRAY_OF(uint64_t),
                         ARRAY_OF(uint64_t)};
    g_autoptr(Elf) elf = elf_file_open(module_fd(binary_module(binary)));
    read_segments(code);
    mark_data_sections(code, elf);
    read_extents(code, elf);
    FOR_EACH(const UnwindExtent, extent, code->extents)
        sweep(code, extent);
    const Linkage *linkage = binary_linkage(binary);
    FOR_EACH(const Pointer, pointer, linkage_pointers(linkage)) {
        const uint64_t target = linkage_own_target(linkage, pointer);
        if (marks_at(code, target) & IS_DATA)
            g_array_append_val(code->data_references, target);
    }
    sorted_make_unique(code->data_references);
    find_functions(code);
    return code;
}

void module_code_free(ModuleCode *code)
{
    FOR_EACH(const CodeSegment, segment, code->segments) {
        g_array_unref(segment->bytes);
        g_free(segment->marks);
    }
    g_array_unref(code->segments);
    g_array_unref(code->extents);
    g_array_unref(code->functions);
    g_array_unref(code->data_references);
    g_free(code);
}
