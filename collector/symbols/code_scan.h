/* Summarises what a function's machine code does. */
#pragma once

#include "collector/symbols/image.h"
#include "machine_code.h"

/* A call, or a jump out of the function. */
typedef struct {
    uint64_t next;    /* the instruction after it */
    uint64_t address; /* 0 if it goes through a register or memory */
    uint64_t slot;    /* the word that holds the address, if it or its stub goes through one */
    bool is_call;
} ControlTransfer;

/* The body is the code up to the first exit that no branch passes; handlers follow it. */
typedef struct {
    GArray *transfers;   /* ControlTransfer, in order of address */
    uint64_t end;        /* of the last instruction that was read */
    guint certain;       /* how many of them precede every conditional branch */
    guint in_body;       /* how many are in the body; 0 if its end was not reached */
    GArray *addresses;   /* uint64_t: the constants that may be addresses */
    guint instructions;  /* of the body, without landing pads */
    bool stores;         /* the body writes outside its frame */
    bool adjusts_this;   /* before any transfer, it steps back from a pointer or reads below one */
    bool adjusts_result; /* after one, it adds to a pointer */
} CodeScan;

enum { SCAN_BRIEF = 256, SCAN_WHOLE = 1 << 20 };

/* Of the function from `start` to `end`, at most `limit` bytes. */
CodeScan *code_scan_read(ElfImage *image, uint64_t start, uint64_t end, uint64_t limit);
void code_scan_free(CodeScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeScan, code_scan_free)

/* uint64_t: where the function from `start` to `end` branches back to its first instruction. */
GArray *code_scan_loops_to_start(ElfImage *image, uint64_t start, uint64_t end);

typedef struct {
    unsigned instructions, branches; /* conditional ones */
} CodeDistance;

/* Whether some path from `start` loads `address` within that distance. */
bool code_scan_reaches_load(ElfImage *image, uint64_t start, uint64_t address, CodeDistance left);

/* An instruction that calls an address, or puts it in a register. */
typedef struct {
    uint64_t target, at;
} AddressUse;

typedef struct {
    ControlTransfer call;
    unsigned position; /* among its arguments, from 1; 0 if no call was found */
} ArgumentUse;

/* The call to which a loaded address is passed. */
ArgumentUse code_scan_follow_load(ElfImage *image, const AddressUse *load);

/* These apply the searches of machine_code.h to all of a module's code. */
void code_scan_references(ElfImage *image, uint64_t low, uint64_t high, GArray *found);
GArray *code_scan_jumps(ElfImage *image);

/* Is given the CodeReferences of each piece of a segment in turn, and where that piece starts. */
typedef void ReferenceVisitor(const GArray *references, uint64_t start, void *context);
/* False if the segment cannot be read. */
bool code_scan_search(ElfImage *image, const Elf64_Phdr *segment, ReferenceVisitor *visit,
                      void *context);

/* AddressUse, by target, in all of the module's code. A few are only bytes that look like one. */
GArray *code_scan_loads(ElfImage *image);
GArray *code_scan_calls(ElfImage *image);
