#include "steer/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

/* Under -o the shim is preloaded first, and so stands between the program and this library. */
static struct dl_find_object own, shim;

static bool lies_in(const struct dl_find_object *module, uintptr_t address)
{
    return address >= (uintptr_t)module->dlfo_map_start &&
           address < (uintptr_t)module->dlfo_map_end;
}

void stacks_start(void)
{
    if (_dl_find_object(&own, &own) != 0)
        return;
    /* heddle passes a library by its descriptor if its path would not do for LD_PRELOAD. */
    const struct link_map *before = own.dlfo_link_map->l_prev;
    if (before && (strstr(before->l_name, "libheddle.so") || strstr(before->l_name, "/fd/")))
        _dl_find_object(before->l_ld, &shim);
}

typedef struct {
    uintptr_t *return_addresses;
    uint32_t count, room;
} Walk;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    Walk *walk = data;
    const uintptr_t address = _Unwind_GetIP(context);
    if (address && !lies_in(&own, address) && !lies_in(&shim, address))
        walk->return_addresses[walk->count++] = address;
    return walk->count < walk->room ? _URC_NO_REASON : _URC_END_OF_STACK;
}

uint32_t stacks_take(uintptr_t *return_addresses, uint32_t room)
{
    Walk walk = {return_addresses, 0, room};
    _Unwind_Backtrace(add_frame, &walk);
    return walk.count;
}

/* A trace has the last byte of each call instruction. */
static bool is_place(uintptr_t return_address, uint16_t place)
{
    return place_of(return_address - 1) == place;
}

bool stacks_site_matches(const Call *call, const SteeredStack *stack)
{
    uintptr_t site = call->return_address;
    if (stack->depth == 0 || (lies_in(&shim, site) && stacks_take(&site, 1) == 0))
        return true;
    return is_place(site, stack->places[0]);
}

bool stacks_match(const Call *call, const SteeredStack *stack)
{
    if (!stacks_site_matches(call, stack))
        return false;
    uintptr_t actual[STEERED_DEPTH];
    const uint32_t depth = stack->depth > 1 ? stacks_take(actual, stack->depth) : 0;
    for (uint32_t i = 1; i < depth; i++)
        if (!is_place(actual[i], stack->places[i]))
            return false;
    return true;
}
