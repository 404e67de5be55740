#include "collector/shim/shared_memory.h"

#include "common/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The file is sparse, but its length still counts against `ulimit -f`. */
static uint32_t allowed_rings(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    const uint64_t room = limit.rlim_cur > sizeof(Region) ? limit.rlim_cur - sizeof(Region) : 0;
    return (uint32_t)CLAMP(room / sizeof(Ring), 1, MAX_RINGS);
}

bool shared_memory_create(SharedMemory *memory, GError **error)
{
    *memory = (SharedMemory){.fd = memfd_create("heddle", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                             .ring_limit = allowed_rings()};
    struct stat file;
    char *room = mmap(NULL, PAGE_BYTES + sizeof(Region), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory->page_before = room == MAP_FAILED ? NULL : room;
    void *region = MAP_FAILED;
    /* Sealed, since shrinking it would fault whoever then touched it. */
    if (memory->page_before && memory->fd >= 0 &&
        ftruncate(memory->fd, (off_t)ring_offset(memory->ring_limit)) == 0 &&
        fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        fstat(memory->fd, &file) == 0)
        region = mmap(room + PAGE_BYTES, sizeof(Region), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_FIXED, memory->fd, 0);
    if (region == MAP_FAILED)
        return fail(error, "cannot make shared memory: %s", g_strerror(errno));
    memory->region = region;
    memory->inode = file.st_ino;
    return true;
}

void shared_memory_clear(SharedMemory *memory)
{
    if (memory->page_before)
        munmap(memory->page_before, PAGE_BYTES + sizeof(Region));
    if (memory->fd >= 0)
        close(memory->fd);
}

int shared_memory_reopen(int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return open(path, O_RDWR | O_CLOEXEC);
}

bool shared_memory_is_orphaned(int fd)
{
    uint32_t collector = 0;
    return pread(fd, &collector, sizeof collector, offsetof(Region, collector)) > 0 &&
           collector == FUTEX_OWNER_DIED;
}

/* The program gets an open file of its own, locked. A mapping keeps that file open, through fork,
 * so the lock lasts exactly until the last of those processes has exited or executed another. */
int shared_memory_share(const SharedMemory *memory)
{
    const int fd = shared_memory_reopen(memory->fd);
    if (fd >= 0)
        flock(fd, LOCK_SH);
    return fd;
}

bool shared_memory_is_in_use(const SharedMemory *memory)
{
    return flock(memory->fd, LOCK_EX | LOCK_NB) != 0;
}

bool shared_memory_reaches_ring(const SharedMemory *memory, uint32_t index)
{
    return index < memory->ring_limit &&
           (lseek(memory->fd, (off_t)ring_offset(index), SEEK_DATA) >= 0 || errno != ENXIO);
}

Ring *shared_memory_map_ring(const SharedMemory *memory, uint32_t index)
{
    void *ring = mmap(NULL, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd,
                      (off_t)ring_offset(index));
    return ring == MAP_FAILED ? NULL : ring;
}

static void release(int fd, uint64_t start, uint64_t end)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start));
}

void shared_memory_release_slots(const SharedMemory *memory, uint32_t index)
{
    release(memory->fd, ring_offset(index) + PAGE_BYTES, ring_offset(index + 1));
}

void shared_memory_release_rings(int fd)
{
    release(fd, PAGE_BYTES, ring_offset(MAX_RINGS));
}

void ring_wake_thread(Ring *ring)
{
    if (ring->waiting && atomic_exchange(&ring->waiting, false)) {
        ring->progress++;
        futex_wake(&ring->progress);
    }
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    const struct timespec timeout = {(time_t)(timeout_ns / 1000000000),
                                     (long)(timeout_ns % 1000000000)};
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout);
}

void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
