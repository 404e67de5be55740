/* Reads names of functions and files from DWARF. */
#pragma once

#include <elfutils/libdw.h>

/* The name of a subprogram or an inlined call, spelled as by function_name(), or NULL. For
 * g_free(). */
char *source_names_function(Dwarf_Die *function);

/* The entry that all of a function's copies lead back to. */
Dwarf_Die source_names_declaration(Dwarf_Die entry);

/* `file` as the line table of `unit` has it, made absolute if the unit says how. For g_free(). */
char *source_names_path(Dwarf_Die *unit, const char *file);

/* The file that DW_AT_decl_file or DW_AT_call_file stands for, likewise, or NULL. */
char *source_names_file(Dwarf_Attribute *attribute);
