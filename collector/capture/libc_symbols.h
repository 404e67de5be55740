/* What breakpoints need to find in libc, the loader, or a static program, which holds both. */
#pragma once

#include "collector/capture/code.h"

/* Addresses are the module's own, and 0 for what it lacks. */
typedef struct {
    bool is_static;
    bool has_symbols;
    bool has_musl;
    uint64_t loader_hook, loader_list; /* _dl_debug_state and _r_debug */
    uint64_t errno_location;
    GHashTable *rows;      /* const BoundaryRow, by address */
    GHashTable *row_ends;  /* likewise */
    uint64_t fork;         /* the function that makes that system call, or 0 */
    GArray *hooked;        /* uint64_t: the functions for HOOK_SYSCALL */
    GArray *start_code;    /* Extent: what runs around main and start routines */
    GArray *private_locks; /* Extent */
} LibcSymbols;

LibcSymbols *libc_symbols_find(const Module *module);
void libc_symbols_free(LibcSymbols *libc);
