/* From an address to the source: the function, the calls inlined into it, and their lines. A unit
 * is read when an address first falls in it. */
#pragma once

#include "collector/symbols/names.h"

#include <elfutils/libdw.h>

typedef struct SourceMap SourceMap;

/* Both must outlive the map. */
SourceMap *source_map_new(Dwarf *dwarf, SymbolTable *symbols);
void source_map_free(SourceMap *map);

/* `frames` holds the one NamedFrame that the symbols give for `address`. This adds its file and
 * line, a name if it had none, and with `inlined` the frames inside it. Strings are the map's. */
void source_map_describe(SourceMap *map, uint64_t address, bool inlined, GArray *frames);
