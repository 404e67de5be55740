/* The frame of a function that begins by pushing the frame pointer, and pointing it at that word.
 */
#pragma once

enum { DWARF_FRAME_POINTER = 6, CFA_ABOVE_FRAME_POINTER = 16 };
enum { ENTRY_ABOVE_FRAME_POINTER = 8 }; /* the stack pointer at the function's entry */
