/* An id is a 32-bit index into a table. */
#pragma once

#include <stdint.h>

#define NO_ID UINT32_MAX
