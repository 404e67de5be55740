/* Functions whose first instruction has been replaced by a jump. */
#pragma once

#include "preload/probe_orders.h"

enum { FUNCTION_HEAD_BYTES = 16 };

/* `head` begins a function at `address`. If that is empty and followed by padding, this fills two
 * patches that make it jump to `target`. The first changes one byte, and the second only padding,
 * so a thread may run the function while they are written. */
bool machine_redirect_empty_function(const uint8_t head[FUNCTION_HEAD_BYTES], uint64_t address,
                                     uint64_t target, ProbePatch patches[LOADER_HOOK_PATCHES]);

/* Whether a function begins with a jump that its file lacks, perhaps under a breakpoint. */
bool machine_is_redirected(const uint8_t in_memory[FUNCTION_HEAD_BYTES],
                           const uint8_t in_file[FUNCTION_HEAD_BYTES]);

/* Whether `bytes`, at `address`, begin with a direct jump; if so, where it leads. */
bool machine_jump_target(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target);
