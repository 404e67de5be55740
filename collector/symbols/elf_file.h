/* What libelf leaves to its callers. */
#pragma once

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* NULL unless `fd` holds an x86-64 program or library. `fd` is borrowed until elf_end(). */
Elf *elf_file_open(int fd);

/* Lower-case hex, or "". */
char *elf_file_build_id(Elf *elf);

/* NULL if there is no such section, or it has no bytes in the file. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);

/* A descriptor for the separate debug file with this build id, or -1. */
int elf_file_open_debug(const char *build_id);
