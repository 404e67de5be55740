/* Compares two copies of generated code, which its runtime may have patched in between. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether they are the same instructions, but for where calls lead and which objects are loaded. */
bool machine_is_same_code(const uint8_t *before, const uint8_t *after, size_t size);
