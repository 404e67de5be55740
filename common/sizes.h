#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A positive number of bytes, which may end in K, M, G or T for a power of 1,024. */
bool size_parse(const char *text, uint64_t *bytes);
