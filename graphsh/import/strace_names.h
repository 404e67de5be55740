/* strace names an address after the nearest symbol below it. In a stripped file that is often
 * another function, which has ended long before. */
#pragma once

#include "graphsh/import/symbols.h"

typedef struct StraceNames StraceNames;

StraceNames *strace_names_new(void);
void strace_names_free(StraceNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StraceNames, strace_names_free)

/* Whether the place, `offset` bytes past the symbol's start, is in the symbol. The module's file
 * decides if it is on this machine and has that symbol at that start; else the offset's size. */
bool strace_name_holds(StraceNames *names, const TextSymbol *symbol, uint64_t place,
                       uint64_t offset);

/* The first library whose names were judged by offset alone, or NULL. */
const char *strace_names_unchecked(const StraceNames *names);
