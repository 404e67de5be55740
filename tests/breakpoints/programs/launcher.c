// Ways to execute the program that the arguments after the case name.
#include "../../record/programs/cases.h"

NOINLINE void *watched(void *unused)
{
    for (;; usleep(100))
        probe_lock();
    return unused;
}

static void *launch(void *first_thread)
{
    if (first_thread)
        finish((pthread_t)first_thread);
    CHECK(execv(arguments[2], arguments + 2) == 0);
    return NULL;
}

CASE(by_descriptor)
{
    CHECK(fexecve(open(arguments[2], O_PATH), arguments + 2, environ) == 0);
}

CASE(from_folder)
{
    CHECK(execveat(open(".", O_PATH), basename(arguments[2]), arguments + 2, environ, 0) == 0);
}

CASE(from_first_thread)
{
    start(watched, NULL);
    launch(NULL);
}

CASE(from_other_thread)
{
    start(launch, NULL);
    watched(NULL);
}

CASE(after_first_thread)
{
    start(watched, NULL);
    start(launch, (void *)pthread_self());
    pthread_exit(NULL);
}
