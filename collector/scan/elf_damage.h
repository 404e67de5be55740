/* The readers of ELF files make do with what is there. A scan of less than the whole would claim
 * too little, so a file is checked first. */
#pragma once

/* What is wrong with a file that module_open() took, or NULL. */
const char *elf_damage_find(int fd);
