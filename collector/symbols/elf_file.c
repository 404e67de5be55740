#include "collector/symbols/elf_file.h"

#include <elfutils/libdwelf.h>

Elf *elf_file_open_any(int fd)
{
    elf_version(EV_CURRENT);
    /* It is not mapped: copying a new plugin over an old one would end the recording with
     * SIGBUS. */
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    return header && header->e_machine == ELF_MACHINE ? g_steal_pointer(&elf) : NULL;
}

Elf *elf_file_open(int fd)
{
    g_autoptr(Elf) elf = elf_file_open_any(fd);
    const int type = elf ? elf64_getehdr(elf)->e_type : ET_NONE;
    return type == ET_EXEC || type == ET_DYN ? g_steal_pointer(&elf) : NULL;
}

char *elf_file_hex(const void *bytes, size_t size)
{
    GString *hex = g_string_new("");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, FALSE);
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return elf_file_hex(bytes, (size_t)MAX(size, 0));
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}
