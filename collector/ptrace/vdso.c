#include "collector/ptrace/vdso.h"

#include "continuation.h"

#include <dwarf.h>
#include <elf.h>
#include <glib.h>

/* The last page ends with padding, after section headers that no program needs. */
enum { PADDING_BYTES = 256 };

/* The program may have written to its vDSO, so every offset is checked. */
static bool copy_out(const CodeCopy *vdso, uint64_t offset, void *to, size_t bytes)
{
    return offset <= vdso->size && bytes <= vdso->size - offset &&
           memcpy(to, vdso->bytes + offset, bytes);
}

/* Returns the section's offset, or 0. */
static uint64_t find_section(const CodeCopy *vdso, const char *name)
{
    const Elf64_Ehdr *header = (const void *)vdso->bytes;
    Elf64_Shdr names, section;
    char found[32];
    if (!copy_out(vdso, header->e_shoff + header->e_shstrndx * sizeof names, &names, sizeof names))
        return 0;
    for (unsigned i = 0; i < header->e_shnum; i++)
        if (copy_out(vdso, header->e_shoff + i * sizeof section, &section, sizeof section) &&
            copy_out(vdso, names.sh_offset + section.sh_name, found, sizeof found) &&
            strncmp(found, name, sizeof found) == 0)
            return section.sh_offset;
    return 0;
}

/* The table in .eh_frame_hdr has no room for another entry. So the last function's entry is pointed
 * at a longer copy of its FDE, which covers the stub too. All addresses here are offsets. */
static bool add_unwind_data(const Target *target, const CodeCopy *vdso, int32_t stub, size_t size,
                            size_t tail)
{
    struct {
        uint8_t version, frame_encoding, count_encoding, table_encoding;
        uint32_t frame, count;
    } index;
    struct {
        int32_t function, fde;
    } last;
    struct {
        uint32_t length;
        int32_t cie, function, range;
        uint8_t rules[PADDING_BYTES - 16];
    } fde;
    const int32_t base = (int32_t)find_section(vdso, ".eh_frame_hdr");
    if (!base || !copy_out(vdso, (uint64_t)base, &index, sizeof index) ||
        index.count_encoding != DW_EH_PE_udata4 ||
        index.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    const uint64_t last_at = (uint64_t)base + sizeof index + (index.count - 1) * sizeof last;
    if (!copy_out(vdso, last_at, &last, sizeof last))
        return false;
    const int32_t old = base + last.fde, new = (int32_t)(vdso->size - sizeof fde);
    const int32_t function = base + last.function;
    const uint8_t rules[] = {/* The rules that the function ended with no longer hold. */
                             DW_CFA_same_value, 6,
                             DW_CFA_same_value, 12,
                             DW_CFA_same_value, 13,
                             DW_CFA_same_value, 14,
                             DW_CFA_same_value, 15,
                             STUB_RULES,        DW_CFA_advance_loc1,
                             (uint8_t)tail,     STUB_TAIL_RULES};
    int32_t location = 0;
    if (!copy_out(vdso, (uint64_t)old, &fde, sizeof fde) ||
        old + (int32_t)offsetof(typeof(fde), function) + fde.function != function ||
        function + fde.range > stub ||
        fde.length + sizeof fde.length + 1 + sizeof location + sizeof rules > sizeof fde)
        return false;
    uint8_t *const start = (uint8_t *)&fde, *end = start + sizeof fde.length + fde.length;
    *end++ = DW_CFA_set_loc;
    location = stub - (new + (int32_t)(end - start));
    end = mempcpy(mempcpy(end, &location, sizeof location), rules, sizeof rules);
    fde.length = (uint32_t)(end - (uint8_t *)&fde.cie);
    fde.cie += new - old;
    fde.function -= new - old;
    fde.range = stub + (int32_t)size - function;
    last.fde = new - base;
    return target_write(target, vdso->address + (uint64_t) new, &fde, (size_t)(end - start)) &&
           target_write(target, vdso->address + last_at, &last, sizeof last);
}

uint64_t vdso_add_stub(const Target *target, const CodeCopy *vdso, const char *stub, size_t size,
                       size_t tail)
{
    const Elf64_Ehdr *header = (const void *)vdso->bytes;
    if (!header->e_shoff || header->e_shoff + sizeof(Elf64_Shdr) + PADDING_BYTES > vdso->size)
        return 0;
    /* Unwinders know only the loaded segment, which leaves out the padding. That segment ends with
     * the tables by which the kernel patched the code at boot, and nothing reads those again. */
    uint64_t offset = find_section(vdso, ".altinstructions");
    if (!offset || offset + size > header->e_shoff ||
        !add_unwind_data(target, vdso, (int32_t)offset, size, tail))
        offset = vdso->size - size;
    return target_write(target, vdso->address + offset, stub, size) ? vdso->address + offset : 0;
}
