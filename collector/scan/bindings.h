/* Where the loader would make each module's calls and pointers lead. */
#pragma once

#include "collector/scan/module_code.h"
#include "collector/symbols/link_scopes.h"
#include "trace/scan.h"

/* A module's index and an address in it. Keys sort as a scan's functions do. A symbol that no
 * module defines has the key of its number in a module after the last. */
typedef uint64_t FunctionKey;
enum { KEY_ADDRESS_BITS = 48 };

static inline FunctionKey function_key(size_t module, uint64_t address)
{
    return (uint64_t)module << KEY_ADDRESS_BITS | address;
}

static inline uint32_t key_module(FunctionKey key)
{
    return (uint32_t)(key >> KEY_ADDRESS_BITS);
}

static inline uint64_t key_address(FunctionKey key)
{
    return key & ((UINT64_C(1) << KEY_ADDRESS_BITS) - 1);
}

typedef struct {
    ScanCallKind kind;
    GArray *targets;    /* FunctionKey */
    const char *symbol; /* by which the loader looks it up, or NULL */
    bool never_returns;
} Callee;

Callee *callee_new(ScanCallKind kind, const char *symbol);
void callee_free(void *callee);

typedef struct Bindings Bindings;

/* It borrows its arguments, and adds to `codes` the functions that it finds. A Callee is borrowed
 * until bindings_free(). */
Bindings *bindings_new(const LinkedModule *modules, ModuleCode *const *codes, size_t count);
void bindings_free(Bindings *bindings);

/* Of a call of an address, which may be a stub's. NULL if there is no code. */
const Callee *bindings_of_address(Bindings *bindings, size_t module, uint64_t address);
/* Of a call through a word. NULL unless only the loader writes that. */
const Callee *bindings_of_slot(Bindings *bindings, size_t module, uint64_t slot);
/* Of a call through a pointer as the file has it. NULL unless it leads to a function. */
const Callee *bindings_of_pointer(Bindings *bindings, size_t module, const Pointer *pointer);

/* The symbols that no module defines, by their numbers. */
const GPtrArray *bindings_missing(const Bindings *bindings);
