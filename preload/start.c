#include "preload/start.h"

#include "preload/collector_socket.h"
#include "preload/environment.h"
#include "preload/exports.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/payload_key.h"
#include "preload/probe.h"
#include "preload/probe_loading.h"
#include "preload/readable_memory.h"
#include "preload/real.h"
#include "preload/ring.h"
#include "preload/stall_mark.h"
#include "preload/thread.h"

#include <sys/mman.h>

Region *shim_receive_region(long socket)
{
    int memory = -1;
    collector_socket_receive(socket, &(char){0}, 1, &memory);
    if (memory < 0)
        return NULL;
    const long region = KERNEL(mmap, 0, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED, memory);
    KERNEL(close, memory);
    if (region < 0)
        return NULL;
    KERNEL(madvise, region, sizeof(Region), MADV_DONTDUMP);
    own_memory_unlock((Region *)region, sizeof(Region));
    return (Region *)region;
}

static Region *fetch_region(void)
{
    const long socket = KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    if (socket < 0)
        return NULL;
    /* A traced program launches another only once it has seen the collector run. */
    const bool is_independent = !launch_info.birth;
    const Hello hello = {LAYOUT_VERSION, ROW_COUNT, launch_info.key, launch_info.birth};
    const bool is_connected = collector_socket_send_first(
        socket, &hello, sizeof hello,
        is_independent && stall_mark_is_set() ? LEAST_PATIENCE_MS : STALL_LIMIT_MS);
    Region *region = is_connected ? shim_receive_region(socket) : NULL;
    if (is_connected && !region && is_independent)
        stall_mark_set(socket);
    KERNEL(close, socket);
    return region;
}

void shim_use_region(Region *region)
{
    shim.region = region;
    shim.rseq_offset = __rseq_offset;
    shim.has_rseq = __rseq_size != 0;
    shim.ring_limit = region->ring_limit < MAX_RINGS ? region->ring_limit : MAX_RINGS;
    shim.uses_tsc = region->uses_tsc;
    ring_start_clock();
    probe_start();
    payload_key_adopt(region);
    launch_info.loader = executable_loader();
    shim.gate = &region->groups;
}

void shim_start(void)
{
    if (shim.started)
        return;
    shim.started = true;
    exports_update();
    real_find_all(heddle_attachment.bindings);
    shim.gate = &no_groups;
    if (real_came_late() || !environment_accept() ||
        KERNEL(madvise, &process, sizeof process, MADV_WIPEONFORK) != 0)
        return;
    Region *region = fetch_region();
    if (!region)
        return;
    readable_memory_start();
    shim_use_region(region);
    self.birth = launch_info.birth;
    thread_join();
    self.birth = 0;
}

/* A wrapper may have started the shim earlier, when the loader's lists were not complete. */
__attribute__((constructor)) static void construct(void)
{
    shim_start();
    probe_loading_start();
}
