// Preloaded into heddle, it has its first looks at a thread find that waiting for a processor.
// build: gcc -O2 -shared -fPIC -D_GNU_SOURCE $SRC -o $OUT
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { LOOKS = 150 };

int g_file_get_contents(const char *path, char **text, size_t *size, void **error)
{
    static int looks;
    __typeof__(g_file_get_contents) *next = dlsym(RTLD_NEXT, "g_file_get_contents");
    if (fnmatch("/proc/*/task/*/syscall", path, 0) != 0 || ++looks > LOOKS)
        return next(path, text, size, error);
    if (looks == LOOKS)
        fputs("it runs at last\n", stderr);
    *text = strdup("running\n");
    return 1;
}
