#include "common/keyed_ids.h"

#include "common/column.h"

#include <stdbool.h>
#include <string.h>

static inline bool is_before(const KeyedId *a, const KeyedId *b)
{
    return ((__uint128_t)a->group << 64 | a->key) < ((__uint128_t)b->group << 64 | b->key);
}

static const KeyedId *end_of_run(const KeyedId *first, const KeyedId *end)
{
    const KeyedId *next = first + (first < end);
    while (next < end && !is_before(next, next - 1))
        next++;
    return next;
}

static void merge(const KeyedId *left, const KeyedId *middle, const KeyedId *end, KeyedId *out)
{
    const KeyedId *right = middle;
    while (left < middle && right < end) {
        const bool takes_right = is_before(right, left);
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof *out);
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof *out);
}

/* Merges the runs in pairs, and returns how many pairs there were. */
static size_t merge_runs(const KeyedId *from, KeyedId *to, size_t count)
{
    size_t pairs = 0;
    for (const KeyedId *first = from, *end; first < from + count; first = end, pairs++) {
        const KeyedId *middle = end_of_run(first, from + count);
        end = end_of_run(middle, from + count);
        merge(first, middle, end, to + (first - from));
    }
    return pairs;
}

void keyed_ids_sort(KeyedId *items, size_t count)
{
    if (count == 0 || end_of_run(items, items + count) == items + count)
        return;
    g_autofree KeyedId *spare = column_new(KeyedId, count);
    while (merge_runs(items, spare, count) > 1)
        if (merge_runs(spare, items, count) == 1)
            return;
    memcpy(items, spare, count * sizeof *items);
}
