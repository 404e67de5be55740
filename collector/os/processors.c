#include "collector/os/processors.h"

#include "common/arrays.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* The list is as in "0-3,8". A container may have no /sys. */
GArray *processors_online(void)
{
    g_autofree char *list = NULL;
    if (!g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL))
        list = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    GArray *numbers = ARRAY_OF(int);
    for (char *next = list; g_ascii_isdigit(*next); next += *next == ',') {
        const int first = (int)strtol(next, &next, 10);
        const int last = *next == '-' ? (int)strtol(next + 1, &next, 10) : first;
        for (int number = first; number <= last; number++)
            g_array_append_val(numbers, number);
    }
    return numbers;
}
