#include "preload/start.h"

#include "preload/environment.h"
#include "preload/exports.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/payload_key.h"
#include "preload/probe.h"
#include "preload/probe_loading.h"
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

bool shim_send_first(long socket, const void *bytes, size_t size, long timeout_ms)
{
    const struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *end = text_append(address.sun_path, launch_info.address);
    const bool abstract = address.sun_path[0] == '@';
    if (abstract)
        address.sun_path[0] = '\0';
    return KERNEL(connect, socket, &address, end - (char *)&address) == 0 &&
           (!abstract || peer_is_trusted(socket)) &&
           KERNEL(sendto, socket, bytes, size, MSG_NOSIGNAL) == (long)size;
}

long shim_receive(long socket, void *bytes, size_t size, int *fd)
{
    struct iovec part = {bytes, size};
    struct {
        _Alignas(struct cmsghdr) char header[sizeof(struct cmsghdr)];
        int fd, padding;
    } control = {.fd = -1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    long received = -EINTR;
    while (received == -EINTR)
        received = KERNEL(recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
    *fd = control.fd;
    return received;
}

Region *shim_receive_region(long socket)
{
    int memory = -1;
    shim_receive(socket, &(char){0}, 1, &memory);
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
    const bool is_connected =
        shim_send_first(socket, &hello, sizeof hello,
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
