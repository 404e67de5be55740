/* The functions that --at and --at-type ask for. Use it from one thread at a time. */
#pragma once

#include "collector/symbols/binary.h"
#include "common/pattern.h"

typedef struct Targets Targets;

/* Both lists end with NULL. Fails on a pattern that is malformed. */
Targets *targets_new(const char *const *patterns, const char *const *classes, GError **error);
void targets_free(Targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_free)

typedef struct {
    const Module *module; /* only its constant fields are used; keep it until targets_forget() */
    uint64_t bias;
    uint32_t link_namespace; /* 0 unless it came by dlmopen */
} LoadedModule;

typedef struct {
    size_t loaded;       /* index of its LoadedModule */
    uint64_t address;    /* of its first instruction, in the module */
    uint64_t end;        /* a bound on it */
    bool is_singled_out; /* else only a pattern for all of its module's functions matches it */
} TargetFunction;

/* Every function to watch in a process that has these modules, in the loader's order: an array of
 * TargetFunction, each once. No single call passes through two of them, so a thunk is among them
 * only if its method is inlined into it. What it learns of a module is kept, so calling it again is
 * cheap. */
GArray *targets_find(Targets *targets, const LoadedModule *modules, size_t count);

/* uint64_t: the starts of a module's functions that another pattern matches, by the same rules. */
GArray *targets_match(Targets *targets, const Module *module, const Pattern *pattern);

/* Borrowed until targets_forget(). */
Binary *targets_binary(Targets *targets, const Module *module);

/* Drops what it has learned of a module, which may then be closed. */
void targets_forget(Targets *targets, const Module *module);

/* What RTTI calls a function that has no symbol, among the modules last given; for g_free(), or
 * NULL. */
char *targets_method_name(Targets *targets, const Module *module, uint64_t address);

/* Gives a function the inferred name by which a pattern has matched it, if any. */
void targets_add_inferred_name(Targets *targets, const Module *module, NamedFrame *frame);

/* The patterns, or else the classes, that have matched nothing so far. */
GStrv targets_unmatched(const Targets *targets, bool of_classes);
