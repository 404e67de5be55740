/* Joining a collector while the program runs, perhaps not for the first time. */

#include "continuation.h"
#include "preload/descriptors.h"
#include "preload/environment.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/probe.h"
#include "preload/probe_loading.h"
#include "preload/probe_objects.h"
#include "preload/program_memory.h"
#include "preload/python_runtime.h"
#include "preload/python_stacks.h"
#include "preload/real.h"
#include "preload/recognise.h"
#include "preload/record.h"
#include "preload/register_places.h"
#include "preload/rules.h"
#include "preload/sandbox.h"
#include "preload/stdio_hooks.h"
#include "preload/thread.h"

#include <sys/mman.h>
#include <sys/prctl.h>

static bool may_record(void)
{
    int counter = PR_TSC_ENABLE;
    KERNEL(prctl, PR_GET_TSC, &counter);
    const bool retired = shim.region && !shim.ring_limit;
    return !retired && counter == PR_TSC_ENABLE &&
           KERNEL(madvise, &process, sizeof process, MADV_WIPEONFORK) == 0;
}

static void forget_collector(Region *former, Region *next)
{
    /* A call that is under way still holds a stack's id, which must not come to mean another. */
    const uint32_t first_free = former->next_stack;
    if (first_free > next->next_stack && first_free < MAX_STACKS / 2)
        next->next_stack = next->first_stack = first_free;
    descriptors_forget(0, UINT32_MAX);
    recognise_reset();
    python_stacks_reset();
    register_places_reset();
    rules_reset();
    thread_reset_all();
    KERNEL(munmap, former, sizeof *former);
}

static EntryResult try_to_enter(const EntryRequest *request)
{
    if (!may_record())
        return ENTRY_FORBIDDEN;
    /* A starting thread's index is held under the process's token, and would pass for free under
     * the next. */
    if (threads_are_starting())
        return ENTRY_TOO_SOON;
    Region *region = shim_receive_region(request->socket);
    if (!region)
        return ENTRY_FAILED;
    if (shim.region)
        forget_collector(shim.region, region);
    environment_adopt(request->socket_value, request->shim_path);
    shim_use_region(region);
    shim.is_server = true;
    own_memory_unlock_image();
    stdio_note_open_files();
    python_runtime_seek();
    heddle_attachment.loader_lists = probe_loading_lists();
    return ENTRY_MADE;
}

static void enter(EntryRequest *request)
{
    request->result = try_to_enter(request);
}

static void describe(DescribeRequest *request)
{
    const bool joined = thread_join();
    for (uint64_t *place = request->handles; place < request->handles + request->count; place++)
        *place = joined ? descriptor_get((int)*place).handle : 0;
}

static void note_files(MappedFilesRequest *request)
{
    for (uint64_t i = 0; i < request->count; i++)
        program_memory_note_file(request->files[i].start, request->files[i].bytes);
}

static void map_probes(MapRequest *request)
{
    request->result = probe_objects_map(&request->order, request->file, &request->mapped);
}

/* A tracer finds it by its bytes. */
CONTINUATION_STUB(finish_system_call);

Attachment heddle_attachment = {
    .version = LAYOUT_VERSION,
    .rows = ROW_COUNT,
    .region = &shim.region,
    .enter = enter,
    .describe = describe,
    .note_files = note_files,
    .map_probes = map_probes,
    .filters = &sandbox_filters,
    .probes = &probe_state,
    .is_changing_probes = &process.is_changing_probes,
    .probe_routine = probe_routine,
    .loader_hook = probe_loading_hook,
};
