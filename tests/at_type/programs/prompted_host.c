/* Loads and runs the plugin that each line of its input names. */
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    char path[4096];
    for (dprintf(1, "ready\n"); scanf("%4095s", path) == 1; dprintf(1, "done\n"))
        ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "run"))();
    return 0;
}
