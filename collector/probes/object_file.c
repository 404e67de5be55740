/* An unwinder sees a stub as a frame of no size, whose caller is the function that it serves, at
 * the original instruction. So the module's own unwind rows and exception tables apply unchanged.
 */
#include "collector/probes/object_file.h"

#include "call_frame.h"
#include "collector/symbols/module.h"
#include "collector/symbols/sorted.h"
#include "elf_abi.h"

#include <dwarf.h>

enum { SEGMENTS = 4, DYNAMIC_ENTRIES = 6, WORD = sizeof(uint64_t) };
enum { SECTION_DYNAMIC = 1, SECTION_TEXT, SECTION_FRAMES, SECTION_INDEX, SECTION_NAMES, SECTIONS };

/* A loader needs the table of symbols, though it is empty. */
typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segments[SEGMENTS];
    Elf64_Dyn dynamic[DYNAMIC_ENTRIES];
    Elf64_Sym no_symbol;
    char strings[1 + sizeof STUBS_SONAME];
} ObjectHeaders;

_Static_assert(sizeof(ObjectHeaders) <= OBJECT_FILE_CODE_OFFSET, "the headers fit");

#define APPEND_BYTES(file, ...) \
    g_byte_array_append(file, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void append_32(GByteArray *file, uint64_t value)
{
    g_byte_array_append(file, (const uint8_t *)&(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void align(GByteArray *file)
{
    g_byte_array_append(file, (uint8_t[WORD]){0}, -file->len % WORD);
}

static guint begin_entry(GByteArray *file)
{
    append_32(file, 0);
    return file->len;
}

static void end_entry(GByteArray *file, guint begun)
{
    align(file);
    memcpy(file->data + begun - sizeof(uint32_t), &(uint32_t){file->len - begun}, sizeof(uint32_t));
}

static void append_cie(GByteArray *file)
{
    const guint begun = begin_entry(file);
    append_32(file, 0);
    APPEND_BYTES(file, 1, 'z', 'R', 0);       /* the version and the augmentation */
    APPEND_BYTES(file, 1, 0x78, REGISTER_PC); /* alignments of 1 and -8 */
    APPEND_BYTES(file, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    APPEND_BYTES(file, DW_CFA_def_cfa, REGISTER_SP, 0);
    end_entry(file, begun);
}

static void append_row(GByteArray *file, const StubRow *row, const StubRow *previous)
{
    if (previous)
        APPEND_BYTES(file, DW_CFA_advance_loc | (uint8_t)(row->address - previous->address));
    if (row->pushed != (previous ? previous->pushed : 0))
        APPEND_BYTES(file, DW_CFA_def_cfa_offset, (uint8_t)(row->pushed | 0x80),
                     (uint8_t)(row->pushed >> 7));
    if (!previous || row->original != previous->original) {
        /* Unwinders look up the byte before a return address. */
        const uint64_t return_address = row->original + 1;
        APPEND_BYTES(file, DW_CFA_val_expression, REGISTER_PC, 1 + WORD, DW_OP_const8u);
        g_byte_array_append(file, (const uint8_t *)&return_address, WORD);
    }
}

static void append_fde(GByteArray *file, guint cie, const StubCode *code, uint64_t start,
                       uint64_t end)
{
    const uint64_t base = code->start - OBJECT_FILE_CODE_OFFSET;
    const guint begun = begin_entry(file);
    append_32(file, begun - cie);
    append_32(file, start - (base + file->len));
    append_32(file, end - start);
    APPEND_BYTES(file, 0);
    const StubRow *rows = (const StubRow *)code->rows->data;
    const guint first = sorted_from(code->rows, start);
    for (guint i = first; i < code->rows->len && rows[i].address < end; i++)
        append_row(file, &rows[i], i > first ? &rows[i - 1] : NULL);
    end_entry(file, begun);
}

/* Returns where the index begins. */
static guint append_unwind_data(GByteArray *file, const StubCode *code, const GArray *starts)
{
    const uint64_t base = code->start - OBJECT_FILE_CODE_OFFSET;
    const uint64_t *start = (const uint64_t *)starts->data;
    g_autofree guint *entries = g_new(guint, starts->len);
    const guint cie = file->len;
    append_cie(file);
    for (guint i = 0; i < starts->len; i++) {
        entries[i] = file->len;
        append_fde(file, cie, code, start[i],
                   i + 1 < starts->len ? start[i + 1] : stub_code_end(code));
    }
    append_32(file, 0);
    const guint index = file->len;
    APPEND_BYTES(file, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                 DW_EH_PE_datarel | DW_EH_PE_sdata4);
    append_32(file, cie - file->len);
    append_32(file, starts->len);
    for (guint i = 0; i < starts->len; i++) {
        append_32(file, start[i] - (base + index));
        append_32(file, entries[i] - index);
    }
    return index;
}

/* A section mostly lasts until the next begins. Returns where their table is. */
static guint append_sections(GByteArray *file, uint64_t base, const guint offsets[SECTIONS])
{
    static const char names[] = "\0.dynamic\0.text\0.eh_frame\0.eh_frame_hdr\0.shstrtab";
    g_byte_array_append(file, (const uint8_t *)names, sizeof names);
    align(file);
    Elf64_Shdr sections[SECTIONS] = {0};
    for (uint32_t i = SECTION_DYNAMIC, name = 1; i < SECTIONS; i++) {
        sections[i] = (Elf64_Shdr){
            .sh_name = name,
            .sh_type = i == SECTION_NAMES ? SHT_STRTAB : SHT_PROGBITS,
            .sh_flags = SHF_ALLOC | (i == SECTION_TEXT ? SHF_EXECINSTR : 0),
            .sh_addr = base + offsets[i],
            .sh_offset = offsets[i],
            .sh_size = i == SECTION_NAMES ? sizeof names : offsets[i + 1] - offsets[i],
            .sh_addralign = 1,
        };
        name += (uint32_t)strlen(names + name) + 1;
    }
    sections[SECTION_DYNAMIC].sh_type = SHT_DYNAMIC;
    sections[SECTION_DYNAMIC].sh_size = DYNAMIC_ENTRIES * sizeof(Elf64_Dyn);
    sections[SECTION_DYNAMIC].sh_link = SECTION_NAMES;
    g_byte_array_append(file, (const uint8_t *)sections, sizeof sections);
    return file->len - (guint)sizeof sections;
}

static Elf64_Phdr segment(uint32_t type, uint64_t base, uint64_t offset, uint64_t size)
{
    const bool is_load = type == PT_LOAD;
    return (Elf64_Phdr){type,          PF_R | (is_load ? PF_X : 0),
                        offset,        base + offset,
                        base + offset, size,
                        size,          is_load ? PAGE_BYTES : sizeof(uint32_t)};
}

static void write_headers(GByteArray *file, uint64_t base, const guint offsets[SECTIONS],
                          guint section_table)
{

    const ObjectHeaders headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = ELF_MACHINE,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(ObjectHeaders, segments),
                 .e_shoff = section_table,
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = SEGMENTS,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTIONS,
                 .e_shstrndx = SECTION_NAMES},
        .segments = {segment(PT_LOAD, base, 0, file->len),
                     segment(PT_DYNAMIC, base, offsetof(ObjectHeaders, dynamic),
                             sizeof headers.dynamic),
                     segment(PT_GNU_EH_FRAME, base, offsets[SECTION_INDEX],
                             offsets[SECTION_NAMES] - offsets[SECTION_INDEX]),
                     {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
        .dynamic = {{DT_SYMTAB, {base + offsetof(ObjectHeaders, no_symbol)}},
                    {DT_SYMENT, {sizeof(Elf64_Sym)}},
                    {DT_STRTAB, {base + offsetof(ObjectHeaders, strings)}},
                    {DT_STRSZ, {sizeof headers.strings}},
                    {DT_SONAME, {1}}},
        .strings = "\0" STUBS_SONAME,
    };
    memcpy(file->data, &headers, sizeof headers);
}

GBytes *object_file_write(const StubCode *code, const GArray *starts)
{
    const uint64_t base = code->start - OBJECT_FILE_CODE_OFFSET;
    GByteArray *file = g_byte_array_new();
    g_byte_array_append(file, (uint8_t[OBJECT_FILE_CODE_OFFSET]){0}, OBJECT_FILE_CODE_OFFSET);
    guint offsets[SECTIONS] = {
        [SECTION_DYNAMIC] = offsetof(ObjectHeaders, dynamic), [SECTION_TEXT] = file->len};
    g_byte_array_append(file, code->bytes->data, code->bytes->len);
    align(file);
    offsets[SECTION_FRAMES] = file->len;
    offsets[SECTION_INDEX] = append_unwind_data(file, code, starts);
    offsets[SECTION_NAMES] = file->len;
    const guint section_table = append_sections(file, base, offsets);
    write_headers(file, base, offsets, section_table);
    return g_byte_array_free_to_bytes(file);
}
