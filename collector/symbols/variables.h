/* The names of one module's writable data. Like Names, it can be slow, shares nothing with its
 * Module but the constant fields, and may live on another thread. Addresses are the module's own.
 */
#pragma once

#include "collector/symbols/module.h"

typedef struct Variables Variables;

/* Never fails. `module` must stay open until variables_close(). */
Variables *variables_open(const Module *module);
void variables_close(Variables *variables);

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
