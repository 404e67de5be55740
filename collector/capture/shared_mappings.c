#include "collector/capture/shared_mappings.h"

#include "collector/os/procfs.h"
#include "common/order.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static guint first_ending_after(const GArray *extents, uint64_t address)
{
    return BISECT(middle, 0, extents->len, g_array_index(extents, Extent, middle).end <= address);
}

static bool overlaps_at(const GArray *extents, guint index, Extent range)
{
    return index < extents->len && g_array_index(extents, Extent, index).start < range.end;
}

static void add_extent(GArray *extents, Extent range)
{
    const guint first = first_ending_after(extents, range.start);
    guint end = first;
    for (; overlaps_at(extents, end, range); end++) {
        range.start = MIN(range.start, g_array_index(extents, Extent, end).start);
        range.end = MAX(range.end, g_array_index(extents, Extent, end).end);
    }
    g_array_insert_val(g_array_remove_range(extents, first, end - first), first, range);
}

static void write_range(Tracee *tracee, Extent range, MemoryKind kind, uint64_t time_ns)
{
    trace_writer_add_memory(
        tracee->recording->writer,
        &(TraceMemory){tracee->id, time_ns, range.start, range.end, kind, .path = ""});
}

static void remove_range(Tracee *tracee, Extent range, uint64_t time_ns)
{
    const GArray *shared = tracee->ever_shared;
    if (range.start < range.end &&
        overlaps_at(shared, first_ending_after(shared, range.start), range))
        write_range(tracee, range, MEMORY_PRIVATE, time_ns);
}

/* The path may mean another file by now, so the inode is checked. */
static uint64_t find_creation_ns(pid_t tid, int fd, const TraceMemory *memory)
{
    g_autofree char *path = fd >= 0 ? g_strdup_printf("/proc/%d/fd/%d", tid, fd)
                                    : g_strdup_printf("/proc/%d/root%s", tid, memory->path);
    struct statx file;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_BTIME, &file) != 0 ||
        !(file.stx_mask & STATX_BTIME) || file.stx_ino != memory->inode)
        return 0;
    return (uint64_t)file.stx_btime.tv_sec * NS_PER_S + file.stx_btime.tv_nsec;
}

/* A System V segment shows its id as its inode, and each IPC namespace has ids of its own. */
static void identify(pid_t tid, int fd, TraceMemory *memory)
{
    if (!g_pattern_match_simple("/SYSV????????", memory->path)) {
        memory->created_ns = find_creation_ns(tid, fd, memory);
        return;
    }
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/ipc", tid);
    struct stat namespace;
    memory->kind = MEMORY_SYSTEM_V;
    memory->device = stat(path, &namespace) == 0 ? namespace.st_ino : 0;
}

/* New mappings mostly lie lowest, so little of a long list is read. The list of a process that
 * exits meanwhile just ends, and so a range is restated only as far as it was read. */
static bool read_range(Tracee *tracee, pid_t tid, const MappingChange *change, uint64_t time_ns)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid), *line = NULL;
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    size_t size = 0;
    uint64_t stated = change->start;
    MappedCode memory = {0};
    while (memory.end < change->end && getline(&line, &size, maps) > 0) {
        if (!mapped_code_parse(line, &memory) || !memory.is_shared || memory.end <= change->start ||
            memory.start >= change->end || g_str_equal(memory.path, "/memfd:heddle"))
            continue;
        remove_range(tracee, (Extent){stated, memory.start}, time_ns);
        stated = memory.end;
        TraceMemory identified = {tracee->id,
                                  time_ns,
                                  memory.start,
                                  memory.end,
                                  MEMORY_FILE,
                                  .offset = memory.offset,
                                  .device = memory.device,
                                  .inode = memory.inode,
                                  .path = memory.path};
        identify(tid, change->fd, &identified);
        trace_writer_add_memory(tracee->recording->writer, &identified);
        add_extent(tracee->ever_shared, (Extent){memory.start, memory.end});
    }
    fclose(maps);
    remove_range(tracee, (Extent){stated, MIN(memory.end, change->end)}, time_ns);
    return memory.end != 0;
}

void shared_mappings_read(Tracee *tracee, uint64_t time_ns)
{
    if (!(tracee->recording->groups & GROUP_LOCK))
        return;
    /* The first page is never shared. This shows a reader that shared memory was looked for. */
    write_range(tracee, (Extent){0, PAGE_BYTES}, MEMORY_PRIVATE, time_ns);
    if (tracee->pid && !tracee->replaced)
        read_range(tracee, tracee->pid, &(MappingChange){.end = UINT64_MAX, .fd = -1}, time_ns);
}

void shared_mappings_change(Tracee *tracee, pid_t tid, const MappingChange *change,
                            uint64_t time_ns)
{
    if (!(tracee->recording->groups & GROUP_LOCK) || change->start >= change->end ||
        (change->effect != MAPPING_REMOVED && tid && read_range(tracee, tid, change, time_ns)))
        return;
    /* Neither shmat nor shmdt gives the segment's size. */
    const Extent range = {change->start,
                          change->end == UINT64_MAX ? change->start + PAGE_BYTES : change->end};
    if (change->effect != MAPPING_SHARED || range.start >= range.end) {
        remove_range(tracee, range, time_ns);
        return;
    }
    write_range(tracee, range, MEMORY_UNIDENTIFIED, time_ns);
    add_extent(tracee->ever_shared, range);
    if (tid && procfs_thread_lives(tid))
        recording_note(tracee->recording, NOTE_WARNING,
                       "cannot read the mappings of %s, so locks in its shared memory are matched "
                       "only with those of its forks",
                       tracee->program);
}
