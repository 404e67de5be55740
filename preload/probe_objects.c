#include "preload/probe_objects.h"

#include "preload/arena.h"
#include "preload/kernel.h"
#include "preload/real.h"

#include <sys/mman.h>

typedef struct {
    MappedProbes probes;
    struct link_map link; /* in no list of the loader's */
    void *eh_frame_header;
    ProbePatch hook_patches[LOADER_HOOK_PATCHES];
} StubObject;

ProbeState probe_state;

static char object_name[] = "heddle-probes";

static const Elf64_Phdr *segments_at(uint64_t address, Elf64_Half *count)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)address;
    *count = header->e_phnum;
    return (const Elf64_Phdr *)(address + header->e_phoff);
}

static void *find_segment(uint64_t address, uint32_t type)
{
    Elf64_Half count = 0;
    const Elf64_Phdr *segments = segments_at(address, &count);
    for (Elf64_Half i = 0; i < count; i++)
        if (segments[i].p_type == type)
            return (void *)segments[i].p_vaddr;
    return NULL;
}

static MappedProbes *find_record(const ProbeOrder *order)
{
    MappedProbes *known = probe_state.first;
    while (known && (known->order.address != order->address || known->order.bias != order->bias ||
                     known->order.object_bytes != order->object_bytes))
        known = known->next;
    return known;
}

static ProbeResult map_stubs(const ProbeOrder *order, int file, bool replaces)
{
    const long address = KERNEL(mmap, order->address, order->object_bytes, PROT_READ | PROT_EXEC,
                                MAP_PRIVATE | (replaces ? MAP_FIXED : MAP_FIXED_NOREPLACE), file);
    if (address == (long)order->address)
        return PROBES_DONE;
    return address == -EEXIST                        ? PROBES_ADDRESS_TAKEN
           : address == -EPERM || address == -EACCES ? PROBES_FORBIDDEN
                                                     : PROBES_FAILED;
}

static MappedProbes *add_record(const ProbeOrder *order)
{
    static Arena arena;
    StubObject *object = arena_take(&arena, sizeof *object);
    if (!object)
        return NULL;
    object->probes.next = probe_state.first;
    object->probes.order = *order;
    if (order->object_bytes) {
        object->link.l_name = object_name;
        object->link.l_ld = find_segment(order->address, PT_DYNAMIC);
        object->eh_frame_header = find_segment(order->address, PT_GNU_EH_FRAME);
    }
    probe_state.first = &object->probes;
    return &object->probes;
}

/* Every process has this one, so it takes no mapping. */
static ProbeResult read_hook_file(const ProbeOrder *order, int file, MappedProbes **record)
{
    StubObject *object = (StubObject *)(*record = *record ?: add_record(order));
    if (!object || order->patch_count != LOADER_HOOK_PATCHES ||
        KERNEL(pread64, file, object->hook_patches, sizeof object->hook_patches) !=
            sizeof object->hook_patches)
        return PROBES_FAILED;
    object->probes.patches = object->hook_patches;
    return PROBES_DONE;
}

/* The stubs come first, or the kernel could give their place to the patches. */
static ProbeResult map_file(const ProbeOrder *order, int file, MappedProbes **record)
{
    const ProbeResult result = map_stubs(order, file, *record);
    if (result != PROBES_DONE)
        return result;
    *record = *record ?: add_record(order);
    const size_t patch_bytes = order->patch_count * sizeof(ProbePatch);
    const long patches =
        *record ? KERNEL(mmap, 0, patch_bytes, PROT_READ, MAP_PRIVATE, file, order->object_bytes)
                : -1;
    if (patches < 0)
        return PROBES_FAILED;
    const ProbePatch *former = (*record)->patches;
    (*record)->patches = (const ProbePatch *)patches;
    if (former)
        KERNEL(munmap, former, patch_bytes);
    return PROBES_DONE;
}

ProbeResult probe_objects_map(const ProbeOrder *order, int file, MappedProbes **mapped)
{
    *mapped = find_record(order);
    if (*mapped && (*mapped)->order.patch_count != order->patch_count)
        return PROBES_FAILED;
    if (order->kind == PROBE_ORDER_PATCH_AGAIN)
        return *mapped && (*mapped)->patches ? PROBES_DONE : PROBES_FAILED;
    return (order->object_bytes ? map_file : read_hook_file)(order, file, mapped);
}

int probe_objects_find(const void *address, struct dl_find_object *found)
{
    if ((int)reals[ID__dl_find_object].function((long)address, (long)found, 0, 0, 0, 0) == 0)
        return 0;
    for (MappedProbes *known = probe_state.first; known; known = known->next) {
        const ProbeOrder *order = &known->order;
        if ((uint64_t)address - order->address >= order->object_bytes)
            continue;
        StubObject *object = (StubObject *)known;
        found->dlfo_flags = 0;
        found->dlfo_map_start = (void *)order->address;
        found->dlfo_map_end = (void *)(order->address + order->object_bytes);
        found->dlfo_link_map = &object->link;
        found->dlfo_eh_frame = object->eh_frame_header;
        return 0;
    }
    return -1;
}

int probe_objects_visit(ModuleVisitor *visit, void *data, const struct dl_phdr_info *last)
{
    int stop = 0;
    for (const MappedProbes *known = probe_state.first; known && !stop; known = known->next) {
        if (!known->order.object_bytes)
            continue;
        struct dl_phdr_info info = {
            .dlpi_name = object_name, .dlpi_adds = last->dlpi_adds, .dlpi_subs = last->dlpi_subs};
        info.dlpi_phdr = segments_at(known->order.address, &info.dlpi_phnum);
        stop = visit(&info, sizeof info, data);
    }
    return stop;
}
