// Threads and children that do nothing, so that libc's own code is all that runs in them.
#include "../../record/programs/cases.h"

NOINLINE void *watched(void *leaves)
{
    if (leaves)
        pthread_exit(NULL);
    return NULL;
}

CASE(threads)
{
    finish(start(watched, NULL));
    finish(start(watched, "leaves"));
}

static void in_child(void)
{
    watched(NULL);
}

CASE(child)
{
    pthread_atfork(NULL, NULL, in_child);
    const pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    reap(pid);
}
