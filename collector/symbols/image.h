/* A module's bytes by address, read from its file through the program headers. Whatever the file
 * claims, nothing is read or allocated beyond what it holds. */
#pragma once

#include "common/arrays.h"

#include <elf.h>
#include <stdbool.h>

typedef struct ElfImage ElfImage;

/* Never fails: a file that cannot be read has no segments. `fd` must outlive it. */
ElfImage *image_open(int fd);
void image_close(ElfImage *image);

/* Elf64_Phdr. The sizes in the file are cut to what is there. */
const GArray *image_segments(const ElfImage *image);

/* Whether the module is linked for one address, so that its pointers need no relocation. */
bool image_is_fixed(const ElfImage *image);

bool image_is_code(const ElfImage *image, uint64_t address);

/* Whether the program cannot write there once it is loaded, or the module protects nothing. */
bool image_is_constant(const ElfImage *image, uint64_t address);

/* How many bytes of its segment the file holds from `address` on. */
uint64_t image_available(const ElfImage *image, uint64_t address);

/* Where the byte at `address` lies in the file, or 0. */
uint64_t image_file_offset(const ElfImage *image, uint64_t address);

/* All of the bytes, or false. */
bool image_read(ElfImage *image, uint64_t address, void *bytes, size_t size);

/* As many whole elements as there are within `size` bytes. */
GArray *image_read_array(ElfImage *image, uint64_t address, uint64_t size, guint element_size);

/* Every Elf64_Dyn of the dynamic segment, those from DT_NULL on too; NULL if there is none. */
GArray *image_read_dynamic(ElfImage *image);
/* Only those before DT_NULL, and never NULL. */
GArray *image_dynamic_entries(ElfImage *image);
/* Of the first of those entries that has the tag, or 0. */
uint64_t dynamic_value(const GArray *entries, int64_t tag);

/* For g_free(). NULL if it has no end within `limit` bytes. */
char *image_read_string(ElfImage *image, uint64_t address, size_t limit);
