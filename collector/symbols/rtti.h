/* The type information and virtual tables of one module, as the Itanium C++ ABI lays them out.
 * They are found by their pointers, so no symbol is needed. */
#pragma once

#include "collector/symbols/functions.h"
#include "collector/symbols/linkage.h"

typedef struct {
    uint64_t address;
    const char *symbol; /* "_ZTI3Log", whether or not the module has that symbol */
    const char *name;
    bool internal; /* another source file may have another class of this name */
    guint first_base, base_count;
} TypeInfo;

typedef struct {
    const Pointer *type;
    bool is_virtual;
    int64_t offset; /* within the object; if virtual, of the word before a table that holds that */
} TypeBase;

/* A class has one for each base that does not share its address, and more for the time when it is
 * being constructed as part of another. */
typedef struct {
    const Pointer *type;
    int64_t offset_to_top; /* 0 in the primary table */
    guint first_slot, slot_count;
} Vtable;

typedef struct {
    GArray *types;    /* TypeInfo, by address */
    GArray *bases;    /* TypeBase */
    GArray *vtables;  /* Vtable, by address */
    GPtrArray *slots; /* Pointer, or NULL where the slot is empty, pure or deleted */
    GStringChunk *strings;
} Rtti;

/* Never fails. It borrows from `linkage`. */
Rtti *rtti_read(ElfImage *image, const Linkage *linkage, const Functions *functions);
void rtti_free(Rtti *rtti);
