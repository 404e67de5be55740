#include "collector/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

Elf *elf_file_open(int fd)
{
    elf_version(EV_CURRENT);
    /* Not mapped: copying a new plugin over an old one would end the recording with SIGBUS. */
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    bool usable = header && header->e_machine == EM_X86_64 &&
                  (header->e_type == ET_EXEC || header->e_type == ET_DYN);
    return usable ? g_steal_pointer(&elf) : NULL;
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    GString *hex = g_string_new("");
    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, FALSE);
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

int elf_file_open_debug(const char *build_id)
{
    if (strlen(build_id) <= 2)
        return -1;
    g_autofree char *path =
        g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return open(path, O_RDONLY | O_CLOEXEC);
}
