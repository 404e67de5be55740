/* The cipher, and the keys that keep one process's bytes from its relatives. */
#include "collector/capture/payload_keys.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void the_cipher_gives_the_example_of_fips_197(G_GNUC_UNUSED void **state)
{
    CipherBlock secret, plain;
    for (int i = 0; i < CIPHER_BLOCK_BYTES; i++) {
        ((uint8_t *)&secret)[i] = (uint8_t)i;
        ((uint8_t *)&plain)[i] = (uint8_t)(i * 0x11);
    }
    CipherKey key, derived;
    cipher_set_key(&key, &secret);
    cipher_derive_key(&derived, &key, &plain);
    assert_memory_equal(derived.rounds,
                        "\x69\xc4\xe0\xd8\x6a\x7b\x04\x30\xd8\xcd\xb7\x80\x70\xb4\xc5\x5a", 16);
}

static void a_key_is_found_even_if_the_child_is_announced_first(G_GNUC_UNUSED void **state)
{
    const CipherBlock first = {{1, 2}};
    const ThreadNote root = {.process = 10}, child = {.process = 11, .parent = 10, .salt = {{3}}};
    CipherKey expected;
    cipher_set_key(&expected, &first);
    cipher_derive_key(&expected, &expected, &child.salt);

    PayloadKeys *keys = payload_keys_new(&first);
    PayloadKey *key = payload_keys_add_thread(keys, &child);
    assert_null(payload_key_cipher(key));
    PayloadKey *parent = payload_keys_add_thread(keys, &root);
    assert_memory_equal(payload_key_cipher(key), &expected, sizeof expected);
    assert_memory_not_equal(payload_key_cipher(parent), &expected, sizeof expected);
    payload_keys_free(keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cipher_gives_the_example_of_fips_197),
        cmocka_unit_test(a_key_is_found_even_if_the_child_is_announced_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
