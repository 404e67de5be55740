/* From an address to the source: the function, the calls inlined into it, and their lines. A unit
 * is read when an address first falls in it. */
#pragma once

#include "collector/symbols/symbol_table.h"
#include "trace/vocabulary.h"

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct SourceMap SourceMap;

/* A source-level frame. Its strings belong to whatever named it. */
typedef struct {
    const char *name; /* as shown: "::recv", "Log::write", "libzmq::fn_74d30" */
    NameSource source;
    uint64_t function_start;   /* 0 if it is inlined */
    const char *function_file; /* where the function is defined, or "" */
    uint32_t flags;            /* FrameFlags */
    uint64_t instance;         /* tells a function's inlined copies apart; else 0 */
    const char *file;          /* where this frame is executing, or "" */
    uint32_t line;
    FileSource file_source; /* of `function_file` */
    Hint hint;
} NamedFrame;

static inline TraceFunction names_function(const NamedFrame *frame, ModuleId module)
{
    return (TraceFunction){
        frame->name,          frame->source,      module,     frame->function_start,
        frame->function_file, frame->file_source, frame->hint};
}

static inline bool names_is_symbol(NameSource source)
{
    return source == NAMED_BY_SYMBOL || source == NAMED_BY_MERGED;
}

/* Both must outlive the map. */
SourceMap *source_map_new(Dwarf *dwarf, SymbolTable *symbols);
void source_map_free(SourceMap *map);

/* `frames` holds the one NamedFrame that the symbols give for `address`. This adds its file and
 * line, a name if it had none, and with `inlined` the frames inside it. Strings are the map's. */
void source_map_describe(SourceMap *map, uint64_t address, bool inlined, GArray *frames);

/* The entry of the function that starts at `address`, or NULL. Borrowed. */
Dwarf_Die *source_map_function(SourceMap *map, uint64_t address);
