#include "steer/departure.h"

#include "steer/identity.h"
#include "steer/stacks.h"
#include "steer/turns.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* By module, since the process may have gone before heddle looks. */
static void write_stack(Departure *departure)
{
    uintptr_t stack[MAX_DEPARTURE_FRAMES];
    departure->depth = stacks_take(stack, MAX_DEPARTURE_FRAMES);
    for (uint32_t i = 0; i < departure->depth; i++) {
        struct dl_find_object found;
        if (_dl_find_object((void *)(stack[i] - 1), &found) != 0)
            continue;
        const struct link_map *module = found.dlfo_link_map;
        departure->frames[i].return_address = stack[i] - module->l_addr;
        if (*module->l_name)
            strncpy(departure->frames[i].module, module->l_name, MAX_STEERED_PATH - 1);
        else
            (void)!readlink("/proc/self/exe", departure->frames[i].module, MAX_STEERED_PATH - 1);
    }
}

void depart(DepartureKind kind, const Call *call, const Step *expected)
{
    Departure *departure = &plan->departure;
    const SteeredThread *self = identity_thread();
    const uint32_t thread = self ? (uint32_t)(self - plan_thread(plan, 0)) : NO_ID;
    const int saved = errno;
    if (is_steering() && !atomic_exchange(&departure->is_claimed, true)) {
        departure->kind = kind;
        departure->thread = thread;
        departure->step = expected ? (uint32_t)(expected - plan_step(plan, 0)) : NO_ID;
        strncpy(departure->function, call->function->name, sizeof departure->function - 1);
        write_stack(departure);
        departure->is_written = true;
    }
    plan_let_go(plan, thread);
    turn_pass_for_dropped();
    errno = saved;
}
