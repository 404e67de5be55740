/* Prints Heddle's name for each symbol on standard input, mangled or not, one to a line. */
#include "common/function_name.h"

#include <glib.h>
#include <stdio.h>

int main(void)
{
    g_autofree char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        g_autofree char *name = function_name(g_strchomp(line));
        puts(name);
    }
    return 0;
}
