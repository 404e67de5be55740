/* Gives the checks of tests/fuzz/framing.c each file, and seeded mutations of it. Prints how many
 * inputs passed.
 *
 * usage: mutate_framing MUTATIONS FILE... */
#include <glib.h>
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
    const guint64 mutations = g_ascii_strtoull(argv[1], NULL, 10);
    size_t passed = 0;
    for (int i = 2; i < argc; i++) {
        g_autofree char *seed = NULL;
        size_t size = 0;
        if (!g_file_get_contents(argv[i], &seed, &size, NULL) || size == 0)
            return 1;
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        for (guint64 round = 0; round <= mutations; round++, passed++) {
            g_autofree uint8_t *input = g_memdup2(seed, size);
            if (round > 0)
                input[0] = (uint8_t)g_rand_int(random);
            for (guint64 change = 0; change < round % 4; change++)
                input[g_rand_int(random) % size] ^= (uint8_t)(1 << g_rand_int(random) % 8);
            LLVMFuzzerTestOneInput(input, size);
        }
    }
    printf("%zu\n", passed);
    return 0;
}
