/* Where one module's functions begin, by its symbols and its unwind entries. */
#pragma once

#include "collector/symbols/image.h"
#include "collector/symbols/module.h"
#include "collector/symbols/symbol_table.h"

typedef enum {
    FUNCTION_WHOLE,
    FUNCTION_PART,     /* what remains when the compiler splits off a function's first test */
    FUNCTION_COLD,     /* rarely run code, entered by a jump */
    FUNCTION_RESOLVER, /* an IFUNC: the loader runs it to choose the real function */
} FunctionKind;

typedef struct {
    uint64_t start, end;
    const char *symbol;
    const char *name;  /* as shown, but a thunk has its method's */
    const char *scope; /* its class or namespace, or NULL */
    uint32_t source_file;
    FunctionKind kind;
} Function;

bool function_symbol_is_cold(const char *symbol);

typedef struct Functions Functions;

/* Never fails. Everything below is borrowed until functions_free(). */
Functions *functions_read(const Module *module, const ElfImage *image, SymbolTable *symbols);
void functions_free(Functions *functions);

/* Function, by start: one for each symbol, so aliases follow one another. */
const GArray *functions_named(const Functions *functions);

/* The first of those that start at `address`, or NULL. */
const Function *functions_at(const Functions *functions, uint64_t address);

/* The functions and cold pieces with the name of `part`, other than parts. */
const GPtrArray *functions_relatives(Functions *functions, const Function *part);

/* uint64_t, for g_array_unref(): the unwind entries outside every symbol and the linker's stubs. */
GArray *functions_unnamed(const Functions *functions);

/* Whether `address` is among the linker's stubs. */
bool functions_is_stub(const Functions *functions, uint64_t address);

/* uint64_t, ascending: where the unwind entries start. NULL if there are none. */
const GArray *functions_entries(const Functions *functions);

/* The last of those that is at most `address`, or 0. */
uint64_t functions_entry_of(const Functions *functions, uint64_t address);

/* RULE_CUT where there is none. */
Rule functions_rule(const Functions *functions, uint64_t address);

/* Whether that is the rule of a function's first instruction. */
bool functions_is_frameless(const Functions *functions, uint64_t address);

/* Whether a call may lead to `address`. It is true for code that neither a symbol nor an unwind
 * entry covers. */
bool functions_may_start(const Functions *functions, uint64_t address);

/* Whether a symbol or an unwind entry proves that. */
bool functions_is_start(const Functions *functions, uint64_t address);

/* Returns an upper bound on the function's end. */
uint64_t functions_end(const Functions *functions, uint64_t start);
