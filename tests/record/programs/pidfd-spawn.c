// Finds pidfd_spawn in each way that a program can, and spawns itself with what it finds.
#include "cases.h"
#include <dlfcn.h>

typedef int Spawn(int *pidfd, const char *path, void *, void *, char **argv, char **environment);
Spawn pidfd_spawn __attribute__((weak));

CASE(child)
{
    probe_lock();
    for (char **variable = environ; *variable; variable++)
        printf("%s\n", *variable);
}

CASE(each_way)
{
    Spawn *found[] = {pidfd_spawn, dlsym(RTLD_DEFAULT, "pidfd_spawnp"),
                      dlvsym(RTLD_DEFAULT, "pidfd_spawn", "GLIBC_2.39")};
    for (size_t i = 0; i < sizeof found / sizeof *found; i++) {
        char *argv[] = {arguments[0], "child", NULL};
        int pidfd;
        siginfo_t end;
        dprintf(1, "%s\n", found[i] ? "present" : "absent");
        CHECK(!found[i] || (found[i](&pidfd, argv[0], NULL, NULL, argv, environ) == 0 &&
                            waitid(P_PIDFD, pidfd, &end, WEXITED) == 0 && end.si_status == 0));
    }
    probe_lock();
}
