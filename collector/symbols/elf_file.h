/* Small additions to libelf. */
#pragma once

#include "elf_abi.h"

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* NULL unless `fd` holds a native program or library. `fd` is borrowed until elf_end(). */
Elf *elf_file_open(int fd);
/* The same for any kind of native ELF file. */
Elf *elf_file_open_any(int fd);

/* Lower-case hex, or "". */
char *elf_file_build_id(Elf *elf);
char *elf_file_hex(const void *bytes, size_t size);

/* NULL if there is no such section, or it has no bytes in the file. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
