#include "common/gallop.h"
#include "common/keyed_ids.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_galloping_finds_every_place_from_every_guess(void **state G_GNUC_UNUSED)
{
    static const uint32_t starts[] = {0, 5, UINT32_MAX - 40};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        for (uint32_t from = starts[i], to = from; to < from + 40; to++)
            for (uint32_t near = from; near <= to; near++)
                for (uint32_t place = from; place <= to; place++)
                    assert_int_equal(GALLOP(at, from, to, near, at < place), place);
}

static void test_ids_are_sorted_by_group_and_key_and_keep_their_order(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t count = 0; count < 200; count++) {
        KeyedId items[200], given[200];
        for (uint32_t id = 0; id < count; id++)
            items[id] = given[id] = (KeyedId){(uint64_t)g_rand_int_range(random, 0, 8) << 61,
                                              (uint32_t)g_rand_int_range(random, 0, 3), id};
        keyed_ids_sort(items, count);
        for (const KeyedId *item = items; item < items + count; item++) {
            assert_memory_equal(item, &given[item->id], sizeof *item);
            assert_true(item == items || (COMPARE(item[-1].group, item->group)
                                              ?: COMPARE(item[-1].key, item->key)
                                                 ?: COMPARE(item[-1].id, item->id)) < 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_galloping_finds_every_place_from_every_guess),
        cmocka_unit_test(test_ids_are_sorted_by_group_and_key_and_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
