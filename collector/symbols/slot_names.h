/* Names for the virtual functions of one module, from the tables that hold them. */
#pragma once

#include "collector/symbols/binary.h"

typedef struct SlotNames SlotNames;

/* Reads nothing until it is asked. `binary` must outlive it. */
SlotNames *slot_names_new(Binary *binary);
void slot_names_free(SlotNames *names);

/* "Class::method" if a base has a symbol in that slot, else "Class::vfn_SLOT"; for g_free(). NULL
 * if the function is in no table, or in those of unrelated classes. Bases are sought in `process`:
 * Binarys, which must outlive `names` too. */
char *slot_names_find(SlotNames *names, const GPtrArray *process, uint64_t address);
