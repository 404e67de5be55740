/* Finds the arrays in a module's data whose rows pair a word with a function, as command tables do.
 */
#pragma once

#include "collector/symbols/literals.h"

typedef struct {
    const char *word;
    bool is_unique; /* the word and the function are paired with nothing else */
} TableEntry;

typedef struct NameTables NameTables;

NameTables *name_tables_find(Binary *binary, const Literals *literals);
void name_tables_free(NameTables *tables);

/* NULL if the function is in no table, or goes with several words. */
const TableEntry *name_tables_entry(const NameTables *tables, uint64_t function);
