#include "collector/symbols/unwind_table.h"

#include "collector/symbols/elf_file.h"
#include "common/arrays.h"
#include "common/order.h"

#include <dwarf.h>
#include <string.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70 };

/* .eh_frame_hdr, in the form that linkers write. Offsets are from its own address. */
typedef struct {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t pointer;
    uint32_t count;
    struct {
        int32_t start, entry;
    } rows[];
} LinkerIndex;

struct UnwindTable {
    Dwarf *dwarf; /* owns `cfi`, for .debug_frame */
    Dwarf_CFI *cfi;
    GArray *starts;           /* uint64_t, ascending */
    const LinkerIndex *index; /* or NULL */
    uint64_t index_address;
};

static bool read_linker_index(Elf *elf, const GElf_Phdr *segment, UnwindTable *table)
{
    GArray *starts = table->starts;
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < sizeof(LinkerIndex))
        return false;
    const LinkerIndex *index = data->d_buf;
    if (index->version != 1 || index->pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        index->count > (data->d_size - sizeof *index) / sizeof index->rows[0])
        return false;
    g_array_set_size(starts, index->count);
    for (uint32_t i = 0; i < index->count; i++)
        g_array_index(starts, uint64_t, i) = segment->p_vaddr + (uint64_t)index->rows[i].start;
    table->index = index;
    table->index_address = segment->p_vaddr;
    return true;
}

/* 0 for the formats that compilers do not use for code addresses. */
static size_t encoded_size(uint8_t encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

/* Each letter of the augmentation owns some bytes of its data; R's is the encoding. */
static uint8_t address_encoding(const Dwarf_CIE *common)
{
    size_t at = 0;
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (!strchr("RLP", *letter))
            continue;
        if (at >= common->augmentation_data_size)
            return DW_EH_PE_omit;
        uint8_t encoding = common->augmentation_data[at++];
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            at += encoded_size(encoding);
    }
    return DW_EH_PE_absptr;
}

/* `own_address` is where the entry's first field is loaded. 0 if it cannot be read. */
static uint64_t entry_start(const Dwarf_FDE *entry, uint8_t encoding, uint64_t own_address)
{
    size_t size = encoded_size(encoding);
    uint64_t value = 0;
    if (size == 0 || size > (size_t)(entry->end - entry->start))
        return 0;
    memcpy(&value, entry->start, size);
    if ((encoding & ENCODING_FORMAT) == DW_EH_PE_sdata4)
        value = (uint64_t)(int32_t)value;
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
        return own_address + value;
    return (encoding & ENCODING_BASE) == DW_EH_PE_absptr ? value : 0;
}

/* For the sections that have no index: .debug_frame, and .eh_frame of a static program. */
static void scan_entries(Elf *elf, Elf_Scn *section, bool is_eh_frame, GArray *starts)
{
    const unsigned char *ident = elf64_getehdr(elf)->e_ident;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return;
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry common;
    Dwarf_Off next = 0;
    Dwarf_Off unused = 0;
    while (dwarf_next_cfi(ident, data, is_eh_frame, next, &next, &entry) == 0) {
        if (dwarf_cfi_cie_p(&entry) ||
            dwarf_next_cfi(ident, data, is_eh_frame, entry.fde.CIE_pointer, &unused, &common) !=
                0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        uint64_t offset = (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        uint64_t start = entry_start(&entry.fde, address_encoding(&common.cie),
                                     elf64_getshdr(section)->sh_addr + offset);
        g_array_append_val(starts, start);
    }
    g_array_sort(starts, compare_uint64);
}

static UnwindTable *table_new(Dwarf *dwarf, Dwarf_CFI *cfi)
{
    UnwindTable *table = g_new(UnwindTable, 1);
    *table = (UnwindTable){dwarf, cfi, .starts = ARRAY_OF(uint64_t)};
    return table;
}

UnwindTable *unwind_table_open_eh_frame(Elf *elf)
{
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    if (!cfi)
        return NULL;
    UnwindTable *table = table_new(NULL, cfi);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME && read_linker_index(elf, &segment, table))
            return table;
    scan_entries(elf, elf_file_section(elf, ".eh_frame"), true, table->starts);
    return table;
}

UnwindTable *unwind_table_open_debug_frame(Elf *elf)
{
    Elf_Scn *section = elf_file_section(elf, ".debug_frame");
    if (!section)
        section = elf_file_section(elf, ".zdebug_frame");
    /* This also decompresses the section, in place. */
    Dwarf *dwarf = section ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CFI *cfi = dwarf_getcfi(dwarf);
    if (!cfi) {
        dwarf_end(dwarf);
        return NULL;
    }
    UnwindTable *table = table_new(dwarf, cfi);
    scan_entries(elf, section, false, table->starts);
    return table;
}

void unwind_table_close(UnwindTable *table)
{
    if (table->dwarf)
        dwarf_end(table->dwarf);
    else
        dwarf_cfi_end(table->cfi);
    g_array_unref(table->starts);
    g_free(table);
}

Dwarf_Frame *unwind_table_row(UnwindTable *table, uint64_t address)
{
    Dwarf_Frame *row = NULL;
    return dwarf_cfi_addrframe(table->cfi, address, &row) == 0 ? row : NULL;
}

uint64_t unwind_table_entry_start(const UnwindTable *table, uint64_t address)
{
    guint low = BISECT(middle, 0, table->starts->len,
                       g_array_index(table->starts, uint64_t, middle) <= address);
    return low > 0 ? g_array_index(table->starts, uint64_t, low - 1) : 0;
}

const GArray *unwind_table_starts(const UnwindTable *table)
{
    return table->starts;
}

uint64_t unwind_table_entry_address(const UnwindTable *table, guint index)
{
    return table->index ? table->index_address + (uint64_t)table->index->rows[index].entry : 0;
}

Rule unwind_table_rule(UnwindTable *table, uint64_t address)
{
    g_autofree Dwarf_Frame *row = unwind_table_row(table, address);
    return row ? frame_rule(row, address) : (Rule){.kind = RULE_CUT};
}

bool unwind_table_begins_function(UnwindTable *table, uint64_t address)
{
    return unwind_table_entry_start(table, address) == address &&
           frame_is_at_entry(unwind_table_rule(table, address));
}
