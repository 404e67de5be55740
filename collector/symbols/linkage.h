/* Reads a module's dynamic section: what it needs and exports, and the pointers in its data. */
#pragma once

#include "collector/symbols/image.h"

typedef struct {
    uint64_t at;
    uint64_t target;    /* an address in the module, or with `symbol` what is added to that */
    const char *symbol; /* for the loader to look up, or NULL */
    bool to_data;       /* the symbol is known to be no function */
    bool in_got;        /* the linker's own, and no part of any object */
} Pointer;

typedef struct Linkage Linkage;

/* Never fails. Everything below is borrowed until linkage_free(). */
Linkage *linkage_read(ElfImage *image);
void linkage_free(Linkage *linkage);

const char *linkage_soname(const Linkage *linkage); /* or "" */
const GPtrArray *linkage_needed(const Linkage *linkage);
/* Its DT_RPATH or DT_RUNPATH, or NULL. */
const char *linkage_search_path(const Linkage *linkage, int64_t tag);

/* Where the module defines a symbol for all, or 0. A program's copy of a library's data, which is
 * empty in the file, is no definition; pointers to it have the symbol. */
uint64_t linkage_export(const Linkage *linkage, const char *symbol);

/* Whether the symbol stands for that address only: it is no IFUNC, and its versions agree. */
bool linkage_export_is_plain(const Linkage *linkage, const char *symbol);

/* Where exported data starts and ends, and the loader's arrays start: uint64_t, in no order. */
const GArray *linkage_object_edges(const Linkage *linkage);

/* Pointer, by address. At a fixed address, any word that could be a pointer is taken for one. */
const GArray *linkage_pointers(const Linkage *linkage);
const Pointer *linkage_pointer_at(const Linkage *linkage, uint64_t address); /* or NULL */

/* The IFUNC of the module's own whose result the loader puts in the word at `address`, or 0. */
uint64_t linkage_resolver_at(const Linkage *linkage, uint64_t address);

/* Where a pointer leads if no other module takes precedence, or 0 if that is not in this one. */
uint64_t linkage_own_target(const Linkage *linkage, const Pointer *pointer);
