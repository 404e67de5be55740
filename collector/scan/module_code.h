/* One module's code, and what a single pass over all of it shows: where instructions and functions
 * start, which addresses are taken, and which functions never return. */
#pragma once

#include "collector/probes/unwind_entry.h"
#include "collector/symbols/binary.h"
#include "movable.h"

typedef struct ModuleCode ModuleCode;

/* `binary` must outlive it. */
ModuleCode *module_code_read(Binary *binary);
void module_code_free(ModuleCode *code);

Binary *module_code_binary(const ModuleCode *code);
uint64_t module_code_size(const ModuleCode *code);

/* Borrowed; NULL outside the code. */
const uint8_t *module_code_bytes(const ModuleCode *code, uint64_t address);
bool module_code_decode(const ModuleCode *code, uint64_t address, Operation *operation);
bool module_code_is_retpoline(const ModuleCode *code, uint64_t address);

/* The unwind entry that covers an address or, where there is none, the symbol; or NULL. */
const UnwindExtent *module_code_extent(const ModuleCode *code, uint64_t address);

/* The first holds only within extents. */
bool module_code_is_instruction(const ModuleCode *code, uint64_t address);
bool module_code_is_function(const ModuleCode *code, uint64_t address);
bool module_code_never_returns(const ModuleCode *code, uint64_t function);

/* uint64_t, in the order in which they were found. */
const GArray *module_code_functions(const ModuleCode *code);
/* Returns false if there is no code at that address. */
bool module_code_add_function(ModuleCode *code, uint64_t address);
/* Whether an address that is taken is a function's, and not that of data or of a label. */
bool module_code_may_be_function(const ModuleCode *code, uint64_t address);

/* uint64_t, ascending: the addresses of data that an instruction or a pointer has. */
const GArray *module_code_data_references(const ModuleCode *code);

/* The word that the linker's stub at `address` jumps through, or 0 if there is no stub. */
uint64_t module_code_stub_slot(const ModuleCode *code, uint64_t address);

/* The address that an instruction refers to, other than by a direct call or branch; or 0. */
uint64_t module_code_reference(const ModuleCode *code, const Operation *operation);
