/* The names of one module's code. Opening and looking up can be slow, so it shares nothing with
 * its Module but the constant fields, and may live on another thread. */
#pragma once

#include "collector/symbols/debug_files.h"
#include "collector/symbols/module.h"
#include "collector/symbols/source_map.h"

typedef struct Names Names;

/* Never fails: a module with nothing to read names everything by address. `module` must stay open
 * until names_close(). */
Names *names_open(const Module *module);
/* The same from `files`, which another thread may use too. They too must stay open. */
Names *names_open_shared(const Module *module, DebugFiles *files);
void names_close(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_close)

/* Borrowed until names_close(). */
SymbolTable *names_symbols(Names *names);
DebugFiles *names_files(Names *names);

/* The source-level frames at a place, outermost first: an array of at least one NamedFrame. */
GArray *names_at(Names *names, const CodePlace *place);

/* The outermost of them, without file or line. It reads no DWARF, so a program may wait for it. */
NamedFrame names_by_symbol(Names *names, const CodePlace *place);

/* As frame_scalars_find(), or NULL if no DWARF describes the function. */
GArray *names_frame_scalars(Names *names, uint64_t function_start);

/* Names code of which only the address is known. */
char *names_by_address(const Module *module, uint64_t function_start);
