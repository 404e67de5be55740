/* Sorts ids by numbers, several times faster than a sort that calls a function to compare. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    uint32_t group; /* it counts before the key */
    uint32_t id;
} KeyedId;

/* Ascending and stable. It takes linear time, and least for a few ascending runs. */
void keyed_ids_sort(KeyedId *items, size_t count);
