/* Finds where to watch a Go program: in its scheduler, where libraries call handlers, and in the
 * functions that the user has chosen. It needs no symbols and no DWARF. */
#pragma once

#include "collector/golang/hook_kinds.h"
#include "collector/symbols/module.h"

typedef struct {
    HookTag tag;
    uint64_t address; /* in the module */
    uint64_t offset;  /* in its file */
    uint64_t next;    /* the instruction after it, if it is a call */
    /* The start of a watched function, or for HOOK_DISPATCH and its HOOK_RETURN, of the caller. */
    uint64_t function;
    const char *callees; /* a glob for those callees of a HOOK_DISPATCH that are handlers */
} Hook;

/* A Hook for each place, with its position as its index. `watched` has the starts of functions, as
 * uint64_t. It fails unless all of the scheduler's places are found. */
GArray *hooks_find(const Module *module, const GArray *watched, GError **error);

/* Whether a HOOK_DISPATCH that calls this function has reached a handler. */
bool hooks_is_handler(const Hook *hook, const char *callee);
