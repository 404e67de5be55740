#include "steer/bindings.h"

#include <stdatomic.h>
#include <sys/mman.h>

static _Atomic uintptr_t *addresses; /* by object */
static _Atomic uint32_t *slots;      /* a hash table by address: 1 + an object, or 0 */
static size_t slot_count;

bool bindings_start(void)
{
    slot_count = 2 * (size_t)plan->objects.count + 1;
    const size_t bytes = plan->objects.count * sizeof *addresses + slot_count * sizeof *slots;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || madvise(memory, bytes, MADV_WIPEONFORK) != 0)
        return false;
    addresses = memory;
    slots = (void *)(addresses + plan->objects.count);
    return true;
}

uintptr_t bindings_address(uint32_t object)
{
    return addresses[object];
}

/* The slot that has this address, or else the free one where it belongs. */
static _Atomic uint32_t *find_slot(uintptr_t address, uint32_t *content)
{
    size_t index = (address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % slot_count;
    while ((*content = slots[index]) && addresses[*content - 1] != address)
        index = (index + 1) % slot_count;
    return &slots[index];
}

uint32_t bindings_object(uintptr_t address)
{
    uint32_t content;
    find_slot(address, &content);
    const SteeredObject *object = content ? plan_object(plan, content - 1) : NULL;
    return object && (!object->is_destroyed || object->taken < object->steps) ? content - 1 : NO_ID;
}

bool bindings_bind(uint32_t object, uintptr_t address)
{
    uintptr_t known = addresses[object];
    if (known == address)
        return true;
    if (plan_object(plan, object)->may_be_several) {
        addresses[object] = address;
        return true;
    }
    /* Memory is often freed without its lock being destroyed. */
    const uint32_t other = bindings_object(address);
    if (known || (other != NO_ID && other != object &&
                  plan_object(plan, other)->taken < plan_object(plan, other)->steps))
        return false;
    if (!atomic_compare_exchange_strong(&addresses[object], &known, address))
        return known == address;
    for (uint32_t content;;) {
        _Atomic uint32_t *slot = find_slot(address, &content);
        if (atomic_compare_exchange_strong(slot, &content, object + 1))
            return true;
    }
}
