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

/* An item's digits are the bytes of its key and then of its group, lowest first. */
enum { KEY_DIGITS = sizeof(uint64_t), DIGITS = KEY_DIGITS + sizeof(uint32_t) };

static inline uint8_t digit_of(const KeyedId *item, unsigned digit)
{
    return (uint8_t)(digit < KEY_DIGITS ? item->key >> CHAR_BIT * digit
                                        : item->group >> CHAR_BIT * (digit - KEY_DIGITS));
}

static void sort_by_digit(const KeyedId *from, KeyedId *to, size_t count, unsigned digit)
{
    size_t next[UINT8_MAX + 2] = {0};
    for (const KeyedId *item = from; item < from + count; item++)
        next[digit_of(item, digit) + 1]++;
    for (unsigned value = 0; value < UINT8_MAX; value++)
        next[value + 1] += next[value];
    for (const KeyedId *item = from; item < from + count; item++)
        to[next[digit_of(item, digit)]++] = *item;
}

/* Both of these return whichever of the two arrays has the result. */
static KeyedId *sort_by_digits(KeyedId *from, KeyedId *to, size_t count, const KeyedId *varying)
{
    for (unsigned digit = 0; digit < DIGITS; digit++) {
        if (digit_of(varying, digit) == 0)
            continue;
        sort_by_digit(from, to, count, digit);
        KeyedId *const spare = from;
        from = to;
        to = spare;
    }
    return from;
}

static KeyedId *sort_by_merging(KeyedId *items, KeyedId *spare, size_t count)
{
    while (merge_runs(items, spare, count) > 1)
        if (merge_runs(spare, items, count) == 1)
            return items;
    return spare;
}

/* Merging takes a pass for each halving of the runs, and a radix sort for each digit that varies.
 */
void keyed_ids_sort(KeyedId *items, size_t count)
{
    enum { LEAST_FOR_RADIX = 256 };
    size_t runs = 1;
    KeyedId varying = {0};
    for (size_t i = 1; i < count; i++) {
        runs += is_before(&items[i], &items[i - 1]);
        varying.key |= items[i].key ^ items->key;
        varying.group |= items[i].group ^ items->group;
    }
    if (runs == 1)
        return;
    unsigned digits = 0;
    for (unsigned digit = 0; digit < DIGITS; digit++)
        digits += digit_of(&varying, digit) != 0;
    g_autofree KeyedId *spare = column_new(KeyedId, count);
    const KeyedId *sorted = count >= LEAST_FOR_RADIX && runs > (size_t)1 << digits
                                ? sort_by_digits(items, spare, count, &varying)
                                : sort_by_merging(items, spare, count);
    if (sorted != items)
        memcpy(items, sorted, count * sizeof *items);
}
