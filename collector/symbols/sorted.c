#include "collector/symbols/sorted.h"

#include "common/order.h"

#include <string.h>

static void *element(const GArray *array, guint index)
{
    return array->data + (size_t)index * g_array_get_element_size((GArray *)array);
}

static uint64_t key_of(const void *element)
{
    return *(const uint64_t *)element;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(key_of(left), key_of(right));
}

void sorted_sort(GArray *array)
{
    g_array_sort(array, compare_keys);
}

guint sorted_from(const GArray *array, uint64_t key)
{
    return BISECT(middle, 0, array->len, key_of(element(array, middle)) < key);
}

const void *sorted_find(const GArray *array, uint64_t key)
{
    guint index = sorted_from(array, key);
    return index < array->len && key_of(element(array, index)) == key ? element(array, index)
                                                                      : NULL;
}

void *sorted_floor(const GArray *array, uint64_t key)
{
    guint after = sorted_from(array, key + 1);
    return after ? element(array, after - 1) : NULL;
}

void sorted_make_unique(GArray *array)
{
    sorted_sort(array);
    guint kept = 0;
    for (guint i = 0; i < array->len; i++)
        if (kept == 0 || key_of(element(array, i)) != key_of(element(array, kept - 1)))
            memmove(element(array, kept++), element(array, i), g_array_get_element_size(array));
    g_array_set_size(array, kept);
}
