#include "collector/probes/code_map.h"

#include "call_frame.h"
#include "collector/symbols/code_scan.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/unwind_table.h"

#include <linux/rseq.h>

enum { MAX_SEQUENCE_BYTES = 4096 };

struct CodeMap {
    ElfImage *image;
    Elf *elf;
    UnwindTable *unwind;
    const GArray *starts;
    uint64_t low, size;         /* of the addresses that the file has bytes for */
    uint8_t *marks[MARK_KINDS]; /* a bit for each address */
};

ElfImage *code_map_image(const CodeMap *map)
{
    return map->image;
}

bool code_map_has(const CodeMap *map, CodeMark mark, uint64_t address)
{
    const uint64_t bit = address - map->low;
    return bit < map->size && (map->marks[mark][bit / 8] >> bit % 8 & 1);
}

void code_map_set(CodeMap *map, CodeMark mark, uint64_t address)
{
    const uint64_t bit = address - map->low;
    if (bit < map->size)
        map->marks[mark][bit / 8] |= (uint8_t)(1 << bit % 8);
}

bool code_map_is_entered(const CodeMap *map, uint64_t address)
{
    return code_map_has(map, MARK_REFERENCED, address) ||
           code_map_has(map, MARK_POINTED_TO, address);
}

static uint64_t start_at(const CodeMap *map, guint index)
{
    return index < map->starts->len ? g_array_index(map->starts, uint64_t, index) : UINT64_MAX;
}

/* A jump within one entry is left to those who decode it. */
static void mark_references(const GArray *references, uint64_t from, void *context)
{
    CodeMap *map = context;
    guint next = sorted_from(map->starts, from + 1);
    FOR_EACH(const CodeReference, reference, references) {
        while (start_at(map, next) <= reference->source)
            next++;
        /* Bytes that only look like a call must not seem to end a jump table. */
        if (reference->kind == REFERENCE_CALL && !image_is_code(map->image, reference->target))
            continue;
        if (reference->kind != REFERENCE_JUMP)
            code_map_set(map, MARK_REFERENCED, reference->target);
        else if (reference->target < start_at(map, next - 1) ||
                 reference->target >= start_at(map, next))
            code_map_set(map, MARK_JUMPED_TO, reference->target);
    }
}

/* A stripped file does not name its descriptors, so they are known by their form. */
static void reserve_sequence(CodeMap *map, const Pointer *start, const Pointer *abort)
{
    const uint64_t address = start->at - offsetof(struct rseq_cs, start_ip);
    struct rseq_cs sequence;
    if (address % _Alignof(struct rseq_cs) != 0 ||
        abort->at != address + offsetof(struct rseq_cs, abort_ip) ||
        !image_is_code(map->image, start->target) || !image_is_code(map->image, abort->target) ||
        !image_read(map->image, address, &sequence, sizeof sequence) || sequence.version != 0 ||
        sequence.post_commit_offset > MAX_SEQUENCE_BYTES)
        return;
    for (uint64_t i = 0; i < sequence.post_commit_offset; i++)
        code_map_set(map, MARK_RESERVED, start->target + i);
    /* The kernel checks the signature before the abort handler. */
    for (uint64_t i = 1; sequence.post_commit_offset > 0 && i <= sizeof(uint32_t); i++)
        code_map_set(map, MARK_RESERVED, abort->target - i);
}

static void mark_pointers(CodeMap *map, const Linkage *linkage)
{
    const GArray *pointers = linkage_pointers(linkage);
    const Pointer *last[2] = {0};
    FOR_EACH(const Pointer, pointer, pointers) {
        if (!pointer->symbol || pointer->target)
            code_map_set(map, MARK_POINTED_TO, linkage_own_target(linkage, pointer));
        for (size_t i = 0; i < G_N_ELEMENTS(last) && last[i]; i++)
            reserve_sequence(map, last[i], pointer);
        last[1] = last[0];
        last[0] = pointer;
    }
}

/* It reads the tables as they are, since binary_functions() would demangle every name. */
static void mark_symbols(CodeMap *map, Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || (header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM))
        return;
    const bool is_exported = header->sh_type == SHT_DYNSYM;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF || type == STT_TLS || (type != STT_FUNC && !is_exported))
            continue;
        const char *name =
            is_exported ? NULL : elf_strptr(map->elf, header->sh_link, symbol.st_name);
        code_map_set(map, name && function_symbol_is_cold(name) ? MARK_COLD : MARK_REFERENCED,
                     symbol.st_value);
    }
}

static bool measure(CodeMap *map)
{
    uint64_t high = 0;
    map->low = UINT64_MAX;
    FOR_EACH(const Elf64_Phdr, segment, image_segments(map->image)) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_vaddr > INT64_MAX)
            return false;
        map->low = MIN(map->low, segment->p_vaddr);
        high = MAX(high, segment->p_vaddr + segment->p_filesz);
    }
    map->size = high - map->low;
    return high > 0 && map->size <= INT32_MAX;
}

static bool read_index(CodeMap *map)
{
    map->unwind = map->elf ? unwind_table_open_eh_frame(map->elf) : NULL;
    map->starts = map->unwind ? unwind_table_starts(map->unwind) : NULL;
    if (!map->starts || map->starts->len == 0 || !unwind_table_entry_address(map->unwind, 0))
        return false;
    for (guint i = 0; i < map->starts->len; i++)
        if (start_at(map, i) > start_at(map, i + 1))
            return false;
    return true;
}

CodeMap *code_map_new(Binary *binary)
{
    g_autoptr(CodeMap) map = g_new0(CodeMap, 1);
    map->image = binary_image(binary);
    map->elf = elf_file_open(module_fd(binary_module(binary)));
    if (!measure(map) || !read_index(map))
        return NULL;
    for (int i = 0; i < MARK_KINDS; i++)
        map->marks[i] = g_malloc0(map->size / 8 + 1);
    FOR_EACH(const Elf64_Phdr, segment, image_segments(map->image))
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            !code_scan_search(map->image, segment, mark_references, map))
            return NULL;
    mark_pointers(map, binary_linkage(binary));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(map->elf, section));)
        mark_symbols(map, section);
    return g_steal_pointer(&map);
}

void code_map_free(CodeMap *map)
{
    for (int i = 0; i < MARK_KINDS; i++)
        g_free(map->marks[i]);
    g_clear_pointer(&map->unwind, unwind_table_close);
    elf_end(map->elf);
    g_free(map);
}

bool code_map_extent(const CodeMap *map, uint64_t address, UnwindExtent *extent)
{
    const guint next = sorted_from(map->starts, address + 1);
    return next > 0 &&
           unwind_entry_read(map->image, unwind_table_entry_address(map->unwind, next - 1),
                             extent) &&
           extent->start == start_at(map, next - 1) && address < extent->end &&
           extent->end <= start_at(map, next);
}

uint64_t code_map_next_start(const CodeMap *map, uint64_t address)
{
    return MIN(start_at(map, sorted_from(map->starts, address + 1)),
               address + image_available(map->image, address));
}

/* From an entry's start to the next one's, so it includes code that has no unwind data. */
static void mark_jumps_out_of(CodeMap *map, uint64_t start)
{
    if (code_map_has(map, MARK_DECODED, start))
        return;
    code_map_set(map, MARK_DECODED, start);
    UnwindExtent extent;
    const uint64_t end = code_map_extent(map, start, &extent) ? extent.end : start;
    g_autoptr(GArray) code =
        image_read_array(map->image, start, code_map_next_start(map, start) - start, 1);
    for (guint at = 0; at < code->len;) {
        Operation operation;
        const bool decoded = operation_decode((const uint8_t *)code->data + at, code->len - at,
                                              start + at, &operation);
        if (decoded && operation_is_direct_branch(&operation) &&
            (operation.address >= end || operation.target < start || operation.target >= end))
            code_map_set(map, MARK_JUMPED_TO, operation.target);
        at += decoded ? operation.size : 1;
    }
}

void code_map_mark_short_jumps(CodeMap *map, const UnwindExtent *extent)
{
    const uint64_t reach = SHORT_JUMP_REACH + MAX_INSTRUCTION_BYTES + FUNCTION_ALIGNMENT;
    const uint64_t low = extent->start - MIN(extent->start, reach);
    const guint next = sorted_from(map->starts, low + 1);
    if (next == 0)
        mark_jumps_out_of(map, low);
    for (guint i = next - (next > 0); start_at(map, i) < extent->end + reach; i++)
        mark_jumps_out_of(map, start_at(map, i));
}

Rule code_map_rule(const CodeMap *map, uint64_t address)
{
    return unwind_table_rule(map->unwind, address);
}

bool code_map_is_frameless(const CodeMap *map, uint64_t address)
{
    return frame_is_at_entry(code_map_rule(map, address));
}

GArray *code_map_decode(const CodeMap *map, uint64_t start, uint64_t end)
{
    GArray *operations = ARRAY_OF(Operation);
    g_autoptr(GArray) code = image_read_array(map->image, start, end - start, 1);
    Operation operation;
    for (guint at = 0; at < code->len && operation_decode((const uint8_t *)code->data + at,
                                                          code->len - at, start + at, &operation);
         at += operation.size)
        g_array_append_val(operations, operation);
    return operations;
}
