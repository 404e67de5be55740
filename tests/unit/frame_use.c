#include "frame_use.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// clang-format off
static const uint8_t FUNCTION[] = {
    0x55,                   /*  0 push rbp */
    0x48, 0x89, 0xe5,       /*  1 mov rbp, rsp */
    0x48, 0xff, 0xc8,       /*  4 dec rax */
    0x74, 0x02,             /*  7 jz 11 */
    0xeb, 0xf9,             /*  9 jmp 4 */
    0x48, 0x8b, 0xe5,       /* 11 mov rsp, rbp */
    0x5d,                   /* 14 pop rbp */
    0xc3,                   /* 15 ret */
    0xff, 0xd0,             /* 16 call rax, which sets up the frame */
    0x48, 0x8b, 0x45, 0xf8, /* 18 mov rax, [rbp - 8] */
    0xeb, 0x80,             /* 22 jmp before the start */
};
// clang-format on

static void test_only_a_body_is_said_to_have_its_frame(void **state __attribute__((unused)))
{
    static const size_t within[] = {4, 7, 9, 11, 18}, outside[] = {0, 1, 14, 15, 16, 22};
    for (size_t i = 0; i < sizeof within / sizeof *within; i++)
        assert_true(machine_uses_frame(FUNCTION, sizeof FUNCTION, within[i]));
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++)
        assert_false(machine_uses_frame(FUNCTION, sizeof FUNCTION, outside[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_body_is_said_to_have_its_frame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
