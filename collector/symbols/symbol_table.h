/* The function symbols of one module, from any number of its ELF files. */
#pragma once

#include "collector/symbols/go_table.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct SymbolTable SymbolTable;

typedef struct {
    const char *name; /* mangled */
    uint64_t start, end;
    uint32_t source_file; /* tells static functions of one name apart; 0 for the others */
    uint8_t type;         /* STT_FUNC, STT_GNU_IFUNC or STT_NOTYPE */
} Symbol;

SymbolTable *symbol_table_new(void);
void symbol_table_free(SymbolTable *table);

/* Adds .symtab and .dynsym. Keeps nothing of `elf`, and invalidates earlier Symbols. */
void symbol_table_add(SymbolTable *table, Elf *elf);
/* Adds those of Go's functions that have no symbol yet. It borrows their names from `go`. */
void symbol_table_add_go(SymbolTable *table, const GoTable *go);

/* The innermost symbol whose size covers `address`, under its most public name, or NULL. For code
 * that the compiler moved out of line as cold, the function that it belongs to. */
const Symbol *symbol_table_find(SymbolTable *table, uint64_t address);

/* Whether what symbol_table_find() gave is also another function, as a compiler or linker leaves
 * one copy of identical code. */
bool symbol_table_is_merged(const SymbolTable *table, const Symbol *symbol);

/* Every symbol, aliases included, in order of address. */
size_t symbol_table_count(const SymbolTable *table);
const Symbol *symbol_table_get(const SymbolTable *table, size_t index);
