#include "steer/identity.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static __thread SteeredThread *self;

/* Fork handlers take locks in the child before fork has returned. */
static __thread pid_t forking_pid;
static __thread uint32_t forked_thread;

static void become(uint32_t thread)
{
    self = thread == NO_ID ? NULL : plan_thread(plan, thread);
    if (!self)
        return;
    plan_image(plan, self->image)->pid = getpid();
    self->tid = gettid();
}

/* In place of the pid of the image that an image replaced: there is none, or it has not run. */
enum { REPLACES_NONE = -1, NOT_RUN = 0 };

static bool is_named(const SteeredImage *image, const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return path && *image->program && strcmp(image->program, slash ? slash + 1 : path) == 0;
}

/* A trace names a program by its file, or by the link that its caller or a #! line gave. */
static bool is_this_program(const SteeredImage *image, const char *file)
{
    return is_named(image, file) || is_named(image, (const char *)getauxval(AT_EXECFN)) ||
           is_named(image, program_invocation_name);
}

static bool claim(const char *file, pid_t replaced_pid)
{
    for (uint32_t i = 0; i < plan->images.count; i++) {
        SteeredImage *image = plan_image(plan, i);
        const pid_t pid =
            image->replaced == NO_ID ? REPLACES_NONE : plan_image(plan, image->replaced)->pid;
        if (pid == replaced_pid && is_this_program(image, file) &&
            atomic_compare_exchange_strong(&image->pid, &(int32_t){0}, getpid())) {
            become(image->main_thread);
            return true;
        }
    }
    return false;
}

bool identity_claim_image(void)
{
    char file[PATH_MAX] = "";
    (void)!readlink("/proc/self/exe", file, sizeof file - 1);
    return claim(file, getpid()) || claim(file, REPLACES_NONE) || claim(file, NOT_RUN);
}

SteeredThread *identity_thread(void)
{
    if (forking_pid && forking_pid != getpid()) {
        forking_pid = 0;
        become(forked_thread);
    }
    return self;
}

long identity_fork(const Call *call, uint32_t child)
{
    forked_thread = child;
    forking_pid = getpid();
    const long returned = call_real(call);
    identity_thread();
    forking_pid = 0;
    return returned;
}

/* malloc may be the program's own, and take locks that the recording does not have. */
enum { START_SLOTS = 1024 };

static struct {
    _Atomic bool is_used;
    long (*routine)(long);
    long argument;
    uint32_t thread;
} starts[START_SLOTS];

/* It ends in a jump, and so leaves no frame. */
static long start_thread(long slot)
{
    long (*routine)(long) = starts[slot].routine;
    const long argument = starts[slot].argument;
    become(starts[slot].thread);
    starts[slot].is_used = false;
    return routine(argument);
}

static long take_slot(void)
{
    for (;; session_nap(NAP_NS))
        for (long slot = 0; slot < START_SLOTS; slot++)
            if (!atomic_exchange(&starts[slot].is_used, true))
                return slot;
}

long identity_create(const Call *call, uint32_t child)
{
    Call changed = *call;
    long *routine = &changed.arguments[call->function == &functions[ID_pthread_create] ? 2 : 1];
    const long slot = take_slot();
    starts[slot].routine = (long (*)(long))routine[0];
    starts[slot].argument = routine[1];
    starts[slot].thread = child;
    routine[0] = (long)start_thread;
    routine[1] = slot;
    const long returned = call_real(&changed);
    if (call_outcome(call, returned) != OUTCOME_SUCCEEDS)
        starts[slot].is_used = false;
    return returned;
}
