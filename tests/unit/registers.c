#include "registers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static Registers registers_of_a_sleeper(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(pause());
    assert_true(child > 0 && ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
    Registers registers = {0};
    while (!machine_will_restart(&registers)) {
        ptrace(PTRACE_CONT, child, 0, 0);
        usleep(1000);
        ptrace(PTRACE_INTERRUPT, child, 0, 0);
        assert_true(waitpid(child, NULL, 0) == child && machine_get(child, &registers));
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return registers;
}

static void test_a_thread_on_its_way_back_to_sleep_shows_its_call(void **state)
{
    (void)state;
    Registers asleep = registers_of_a_sleeper(), resumed = machine_resumption(asleep);
    assert_false(machine_undo_restart(&asleep));
    /* As after an interrupt that came before the thread's first instruction. */
    machine_leave_syscall(&resumed);
    assert_true(machine_undo_restart(&resumed) && machine_will_restart(&resumed));
    assert_int_equal(machine_syscall(&resumed), SYS_pause);
    assert_int_equal(machine_pc(&resumed), machine_pc(&asleep));
}

static void test_so_does_one_whose_call_was_moved_to_another_instruction(void **state)
{
    (void)state;
    Registers moved = registers_of_a_sleeper();
    machine_set_syscall_return(&moved, 0x1000);
    Registers resumed = machine_resumption(moved);
    assert_true(machine_undo_restart(&resumed));
    assert_int_equal(machine_pc(&resumed), 0x1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_thread_on_its_way_back_to_sleep_shows_its_call),
        cmocka_unit_test(test_so_does_one_whose_call_was_moved_to_another_instruction)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
