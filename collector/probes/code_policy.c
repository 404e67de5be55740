#include "collector/probes/code_policy.h"

#include "collector/os/procfs.h"
#include "elf_abi.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t count_filters(pid_t pid)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    return MAX(procfs_field(status, "Seccomp_filters"), 0);
}

static bool child_can_make_code(void)
{
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        _exit(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
              mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC) != 0);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool code_policy_may_forbid(pid_t pid, uint32_t known_filters)
{
    static enum { UNTRIED, ALLOWED, FORBIDDEN } by_own_filters;
    const int64_t inherited = count_filters(pid) - known_filters;
    if (inherited <= 0)
        return false;
    if (inherited != count_filters(getpid()))
        return true;
    if (by_own_filters == UNTRIED)
        by_own_filters = child_can_make_code() ? ALLOWED : FORBIDDEN;
    return by_own_filters == FORBIDDEN;
}
