/* Prints Heddle's name for each symbol on standard input, mangled or not, one to a line.
 * With --llvm, they are as LLVM prints them. */
#include "common/function_name.h"
#include "common/llvm_name.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    const bool is_llvm = count > 1 && strcmp(arguments[1], "--llvm") == 0;
    g_autofree char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        g_autofree char *text = is_llvm ? llvm_name_respell(g_strchomp(line)) : NULL;
        g_autofree char *name = function_name(text ? text : g_strchomp(line));
        puts(name);
    }
    return 0;
}
