/* Arrays whose elements begin with a uint64_t key, mostly an address. */
#pragma once

#include "common/arrays.h"

#include <stdbool.h>
#include <stdint.h>

/* Elements with equal keys keep their order. */
void sorted_sort(GArray *array);

/* The index of the first element whose key is at least `key`, or the length. */
guint sorted_from(const GArray *array, uint64_t key);

/* The first element with this key, or NULL. */
const void *sorted_find(const GArray *array, uint64_t key);
/* The last element whose key is at most `key`, or NULL. */
void *sorted_floor(const GArray *array, uint64_t key);

/* Sorts, and keeps only the first element of each key. */
void sorted_make_unique(GArray *array);
