/* What the rest of a module does with each byte of its code. It is made by one search that decodes
 * nothing, so that a few functions of a large module are quickly planned. */
#pragma once

#include "collector/probes/unwind_entry.h"
#include "collector/symbols/binary.h"
#include "movable.h"

typedef struct CodeMap CodeMap;

typedef enum {
    MARK_JUMPED_TO,  /* from outside its own unwind entry */
    MARK_REFERENCED, /* it is called, or has a function's symbol, or its address is taken */
    MARK_POINTED_TO, /* by a word of data */
    MARK_COLD,       /* a function's cold part is known to start here */
    MARK_RESERVED,   /* it lies in a restartable sequence */
    MARK_PATCHED,    /* a function's region has it */
    MARK_DECODED,    /* the short jumps of the unwind entry that starts here are marked */
    MARK_KINDS,
} CodeMark;

/* NULL if the module has no index of its unwind data, or is too large for any stub to reach. */
CodeMap *code_map_new(Binary *binary);
void code_map_free(CodeMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMap, code_map_free)

ElfImage *code_map_image(const CodeMap *map);

bool code_map_has(const CodeMap *map, CodeMark mark, uint64_t address);
void code_map_set(CodeMap *map, CodeMark mark, uint64_t address);

/* Whether anything but a jump leads there. */
bool code_map_is_entered(const CodeMap *map, uint64_t address);

/* The search finds no short jumps. This marks those that may lead into `extent` or its padding. */
void code_map_mark_short_jumps(CodeMap *map, const UnwindExtent *extent);

/* Finds the unwind entry that covers `address`. */
bool code_map_extent(const CodeMap *map, uint64_t address, UnwindExtent *extent);
/* Where the first unwind entry after `address` starts, or else the segment ends. */
uint64_t code_map_next_start(const CodeMap *map, uint64_t address);

/* RULE_CUT where there is none. */
Rule code_map_rule(const CodeMap *map, uint64_t address);
/* Whether the return address is on top of the stack there. */
bool code_map_is_frameless(const CodeMap *map, uint64_t address);

/* Operation, for g_array_unref(). It stops at the first bytes that are no instruction. */
GArray *code_map_decode(const CodeMap *map, uint64_t start, uint64_t end);
