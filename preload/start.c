#include "preload/start.h"

#include "preload/environment.h"
#include "preload/exports.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/payload_key.h"
#include "preload/probe.h"
#include "preload/real.h"
#include "preload/ring.h"
#include "preload/stall_mark.h"
#include "preload/text.h"
#include "preload/thread.h"

#include <sys/mman.h>

/* Anyone may bind an abstract name once its collector has gone. */
static bool peer_is_trusted(long socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return KERNEL(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == KERNEL(geteuid, 0) || peer.uid == KERNEL(getuid, 0));
}

static bool send_hello(long socket, long timeout_ms)
{
    const struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *end = text_append(address.sun_path, launch_info.address);
    const bool abstract = address.sun_path[0] == '@';
    if (abstract)
        address.sun_path[0] = '\0';
    const Hello hello = {LAYOUT_VERSION, ROW_COUNT, launch_info.key, launch_info.birth};
    return KERNEL(connect, socket, &address, end - (char *)&address) == 0 &&
           (!abstract || peer_is_trusted(socket)) &&
           KERNEL(sendto, socket, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
}

static int receive_descriptor(long socket)
{
    char byte = 0;
    struct iovec part = {&byte, 1};
    struct {
        _Alignas(struct cmsghdr) char header[sizeof(struct cmsghdr)];
        int fd, padding;
    } control = {.fd = -1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    while (KERNEL(recvmsg, socket, &message, MSG_CMSG_CLOEXEC) == -EINTR)
        continue;
    return control.fd;
}

Region *shim_receive_region(long socket)
{
    const int memory = receive_descriptor(socket);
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
    const bool is_connected = send_hello(
        socket, is_independent && stall_mark_is_set() ? LEAST_PATIENCE_MS : STALL_LIMIT_MS);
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
    shim.ring_limit = region->ring_limit < MAX_RINGS ? region->ring_limit : MAX_RINGS;
    shim.uses_tsc = region->uses_tsc;
    ring_start_clock();
    probe_start();
    payload_key_adopt(region);
    launch_info.loader = executable_loader();
    shim.gate = &region->groups;
}

__attribute__((constructor)) void shim_start(void)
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
    shim_use_region(region);
    self.birth = launch_info.birth;
    thread_join();
    self.birth = 0;
}
