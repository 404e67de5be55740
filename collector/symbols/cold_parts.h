/* Compilers move a function's rarely run code elsewhere, under an unwind entry of its own. Without
 * symbols, the jumps between the two show whose it is. */
#pragma once

#include "collector/symbols/binary.h"

typedef struct ColdParts ColdParts;

/* Searches all of the module's code. `binary` must outlive it. */
ColdParts *cold_parts_find(Binary *binary);
void cold_parts_free(ColdParts *parts);

/* The start of the function that the unwind entry at `start` is proved to be part of, or 0. */
uint64_t cold_parts_owner(ColdParts *parts, uint64_t start);
