#include "collector/steering/shared_plan.h"

#include "collector/os/graphsh.h"
#include "common/fail.h"

#include <sys/mman.h>
#include <unistd.h>

static void hold_as_supervisor(Plan *plan)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&plan->supervisor, &attributes);
    pthread_mutex_lock(&plan->supervisor);
}

bool shared_plan_open(SharedPlan *shared, const char *trace, const char *options, GError **error)
{
    g_autofree char *command = g_strconcat("schedule - ", options, NULL);
    if ((shared->fd = graphsh_output(trace, command, false, error)) < 0)
        return false;
    shared->bytes = (size_t)lseek(shared->fd, 0, SEEK_END);
    Plan *plan = mmap(NULL, shared->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared->fd, 0);
    if (plan == MAP_FAILED)
        return fail(error, "cannot map the plan for %s: %s", trace, g_strerror(errno));
    if (plan->magic != STEERING_MAGIC || plan->bytes != shared->bytes)
        return fail(
            error,
            "graphsh wrote a plan that this heddle cannot read; install the same version of both");
    hold_as_supervisor(plan);
    shared->plan = plan;
    g_snprintf(shared->path, sizeof shared->path, "/proc/%d/fd/%d", getpid(), shared->fd);
    return true;
}

void shared_plan_clear(SharedPlan *shared)
{
    if (!shared->plan)
        return;
    shared->plan->is_free = true;
    pthread_mutex_unlock(&shared->plan->supervisor);
    munmap(g_steal_pointer(&shared->plan), shared->bytes);
    close(shared->fd);
}
