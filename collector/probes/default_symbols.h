/* Finds the functions that have probes by default. Every program waits for this as it starts, so it
 * reads no debug file, and demangles only the few names that might match. */
#pragma once

#include "collector/symbols/module.h"
#include "common/pattern.h"

typedef struct DefaultSymbols DefaultSymbols;

DefaultSymbols *default_symbols_new(const Module *module);
void default_symbols_free(DefaultSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DefaultSymbols, default_symbols_free)

/* uint64_t: where the functions start that have `part` in their symbol, and match `pattern`. `part`
 * must last as long as `symbols`. */
GArray *default_symbols_match(DefaultSymbols *symbols, const char *part, const Pattern *pattern);
