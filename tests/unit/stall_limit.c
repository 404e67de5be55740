/* How long the program waits for a collector that comes late. */
#include "collector/shim/stall_limit.h"

#include "preload/layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MS UINT64_C(1000000)

static uint64_t runnable_ns;

static uint64_t read_runnable(void)
{
    return runnable_ns;
}

static uint32_t after_rounds(StallLimit *limit, int count, uint64_t apart_ms, uint64_t runnable_ms)
{
    for (runnable_ns = limit->runnable_ns; count--;) {
        runnable_ns += runnable_ms * MS;
        stall_limit_note_round(limit, 20 * MS, limit->round_ns + apart_ms * MS, read_runnable);
    }
    return stall_limit_ms(limit);
}

static void test_a_starved_collector_is_not_awaited_until_it_recovers(void **state)
{
    StallLimit limit = {0};
    (void)state;
    assert_int_equal(after_rounds(&limit, 21, 100, 0), STALL_LIMIT_MS - 20 * 60);
    assert_int_equal(after_rounds(&limit, 50, 100, 1), 0);
    assert_int_equal(after_rounds(&limit, 25, 20, 0), STALL_LIMIT_MS);
}

static void test_a_collector_that_is_late_from_working_or_queueing_is_awaited(void **state)
{
    (void)state;
    assert_int_equal(after_rounds(&(StallLimit){0}, 100, 1000, 1000), STALL_LIMIT_MS);
}

static void test_one_long_pause_leaves_half_of_the_wait(void **state)
{
    (void)state;
    assert_int_equal(after_rounds(&(StallLimit){0}, 2, 60000, 0), STALL_LIMIT_MS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_starved_collector_is_not_awaited_until_it_recovers),
        cmocka_unit_test(test_a_collector_that_is_late_from_working_or_queueing_is_awaited),
        cmocka_unit_test(test_one_long_pause_leaves_half_of_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
