#include "collector/capture/io_uring.h"

#include "collector/os/procfs.h"

#define LEAST_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_PAUSE_NS (5 * NS_PER_S)

void io_uring_note(const Tracee *tracee)
{
    recording_note(tracee->recording, NOTE_WARNING,
                   "%s has set up io_uring, and what it reads, writes or waits for through that is "
                   "not seen",
                   tracee->program);
}

bool io_uring_look_for(Tracee *tracee, uint64_t now_ns)
{
    if (now_ns - tracee->io_uring.sought_ns < tracee->io_uring.pause_ns)
        return false;
    tracee->io_uring.sought_ns = now_ns;
    tracee->io_uring.pause_ns =
        CLAMP(2 * tracee->io_uring.pause_ns, LEAST_PAUSE_NS, LONGEST_PAUSE_NS);
    g_autofree char *maps = tracee->replaced ? NULL : procfs_read("%d/maps", tracee->pid);
    if (maps && strstr(maps, " anon_inode:[io_uring]\n"))
        io_uring_note(tracee);
    return true;
}
