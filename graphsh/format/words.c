#include "graphsh/format/words.h"

#include <glib.h>
#include <string.h>

enum { MAX_COMPARED = 64 };

/* Edits, a swap of neighbours being one, with letter case ignored. */
static size_t edit_distance(const char *left, const char *right)
{
    g_autofree char *a = g_ascii_strdown(left, (gssize)strnlen(left, MAX_COMPARED));
    g_autofree char *b = g_ascii_strdown(right, (gssize)strnlen(right, MAX_COMPARED));
    size_t rows = strlen(a), columns = strlen(b);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *names; names++) {
        size_t distance = edit_distance(typed, *names);
        if (distance < least) {
            least = distance;
            nearest = *names;
        }
    }
    return nearest;
}
