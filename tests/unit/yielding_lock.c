#include "collector/os/yielding_lock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static YieldingLock lock;
static guint turns;

static void *take_turn(G_GNUC_UNUSED void *unused)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = yielding_lock_take(&lock);
    turns++;
    return NULL;
}

static void test_one_yield_gives_every_waiting_thread_its_turn(void **state)
{
    (void)state;
    GThread *threads[3];
    yielding_lock_take(&lock);
    for (guint i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("waiter", take_turn, NULL);
    while (lock.waiters < G_N_ELEMENTS(threads))
        g_usleep(1000);
    yielding_lock_yield(&lock);
    assert_int_equal(turns, G_N_ELEMENTS(threads));
    g_mutex_unlock(&lock.mutex);
    for (guint i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_yield_gives_every_waiting_thread_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
