/* Tells from generated code whether an interrupted function has its frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether some path from `code[at]` uses a slot of the frame, or takes the frame down, before it
 * changes the frame pointer, calls or returns. No prologue does, nor what follows an epilogue. */
bool machine_uses_frame(const uint8_t *code, size_t size, size_t at);
