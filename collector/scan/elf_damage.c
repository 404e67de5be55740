#include "collector/scan/elf_damage.h"

#include "collector/symbols/elf_file.h"
#include "collector/symbols/image.h"

#include <sys/stat.h>

static bool fits(uint64_t offset, uint64_t size, uint64_t whole)
{
    return offset <= whole && size <= whole - offset;
}

static const char *check_segments(Elf *elf, uint64_t file_size)
{
    bool has_code = false;
    uint64_t end = 0, loaded = 0;
    Elf64_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_filesz && !fits(segment.p_offset, segment.p_filesz, file_size))
            return "it ends before its segments do";
        loaded += segment.p_filesz;
        if (segment.p_vaddr < end || segment.p_filesz > segment.p_memsz ||
            !fits(segment.p_vaddr, segment.p_memsz, UINT64_C(1) << 47) || loaded > 2 * file_size)
            return "its segments overlap, or are out of order";
        end = segment.p_vaddr + segment.p_memsz;
        has_code |= (segment.p_flags & PF_X) && segment.p_filesz > 0;
    }
    /* A library may be data alone. */
    return has_code || !elf64_getehdr(elf)->e_entry ? NULL : "it has no code";
}

static const char *check_dynamic_entry(const ElfImage *image, const Elf64_Dyn *entry)
{
    switch (entry->d_tag) {
    case DT_STRTAB:
    case DT_SYMTAB:
    case DT_JMPREL:
    case DT_GNU_HASH:
        return image_available(image, entry->d_un.d_ptr) > 0
                   ? NULL
                   : "its dynamic section points outside the file";
    default:
        return NULL;
    }
}

static const char *check_dynamic(ElfImage *image)
{
    g_autoptr(GArray) entries = image_read_dynamic(image);
    if (!entries)
        return NULL;
    FOR_EACH(const Elf64_Dyn, entry, entries) {
        const char *damage = check_dynamic_entry(image, entry);
        if (damage || entry->d_tag == DT_NULL)
            return damage;
    }
    return "its dynamic section has no end";
}

const char *elf_damage_find(int fd)
{
    g_autoptr(Elf) elf = elf_file_open(fd);
    struct stat file;
    if (!elf || fstat(fd, &file) != 0)
        return "it cannot be read";
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    const char *damage = check_segments(elf, (uint64_t)file.st_size);
    if (damage)
        return damage;
    if (!fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), (uint64_t)file.st_size))
        return "it ends before its section headers do";
    ElfImage *image = image_open(fd);
    damage = check_dynamic(image);
    image_close(image);
    return damage;
}
