/* The names of one module's writable data. Looking up can be slow. Addresses are the module's own.
 */
#pragma once

#include "collector/symbols/debug_files.h"

typedef struct Variables Variables;

/* Never fails. `files` must stay open until variables_close(). */
Variables *variables_open(DebugFiles *files);
void variables_close(Variables *variables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variables, variables_close)

/* "log_lock", "server.queues[2].mutex" or "server+0x28", for g_free(). NULL outside every symbol.
 */
char *variables_name(Variables *variables, uint64_t address);

/* The addresses of the variables that could be pointers, ascending, as uint64_t. */
const GArray *variables_pointers(const Variables *variables);

/* How many bytes one of those is known to lead to, or 0. */
uint64_t variables_pointee_size(Variables *variables, uint64_t pointer);

/* The name for an offset within what it leads to: "pool_lock", "pool->mutex". For g_free(); NULL if
 * that is not the start of any member. */
char *variables_name_pointee(Variables *variables, uint64_t pointer, uint64_t offset);
