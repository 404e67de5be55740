/* The dynamic symbols of a loaded module, read where the loader has mapped them. */
#pragma once

#include <link.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum { VERSION_HIDDEN = 0x8000 };

typedef struct {
    uintptr_t bias;
    const char *strings;
    const Elf64_Sym *symbols;
    const uint32_t *gnu_hash, *hash;
    const Elf64_Half *versions;
    const Elf64_Verdef *definitions;
    const char *soname;
} DynamicSymbols;

DynamicSymbols symbols_read(const struct link_map *module);

/* `wanted` is NAME, NAME@VERSION or NAME@@VERSION. A definition without a version has them all.
 * Both return NULL if there is none. */
const Elf64_Sym *symbols_find(const DynamicSymbols *table, const char *wanted);
void *symbols_address(const DynamicSymbols *table, const char *wanted);

/* Whether the module needs a symbol that has this text in its name. */
bool symbols_imports_part(const DynamicSymbols *table, const char *part);

#pragma GCC visibility pop
