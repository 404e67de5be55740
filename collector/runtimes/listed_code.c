#include "collector/runtimes/listed_code.h"

#include "collector/os/clock.h"
#include "collector/os/procfs.h"
#include "collector/runtimes/code_lists.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file's times, and a process's start, are only as fine as the kernel's tick. */
#define TICK_NS (10 * NS_PER_MS)

struct ListedCode {
    Runtime runtime;
    int folder; /* the process's /tmp, which can still be read after it has gone */
    char *map_name;
    uid_t owner;
    uint64_t start_ns; /* of the process; an older map is that of another with its pid */
    FILE *map, *dump;
    struct stat seen; /* the snapshot, as it was last read */
    GHashTable *dump_names;
    CodeHistory *history;
    uint64_t read_ns, snapshot_ns, complete_ns;
};

static uint64_t to_monotonic_ns(uint64_t time_ns, clockid_t clock)
{
    const uint64_t age_ns = MAX(clock_system_ns(clock), time_ns) - time_ns;
    const uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    return now_ns - MIN(age_ns, now_ns);
}

static uint64_t written_ns(const struct stat *file)
{
    return to_monotonic_ns((uint64_t)file->st_mtim.tv_sec * NS_PER_S +
                               (uint64_t)file->st_mtim.tv_nsec,
                           CLOCK_REALTIME) +
           TICK_NS;
}

static uint64_t start_of(pid_t pid)
{
    const int64_t ticks = procfs_stat_field(pid, STAT_START_TIME);
    const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    return ticks < 0 ? UINT64_MAX : to_monotonic_ns((uint64_t)ticks * tick_ns, CLOCK_BOOTTIME);
}

ListedCode *listed_code_new(pid_t pid, Runtime runtime, int dump)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    g_autofree char *folder = g_strdup_printf("/proc/%d/root/tmp", pid);
    const ListedCode listed = {
        .runtime = runtime,
        .folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .map_name = g_strdup_printf("perf-%ld.map", status ? procfs_field(status, "NSpid") : 0),
        .owner = (uid_t)(status ? procfs_field(status, "Uid") : -1),
        .start_ns = start_of(pid),
        .dump = dump >= 0 ? fdopen(dump, "r") : NULL,
        .dump_names = g_hash_table_new(NULL, NULL),
        .history = code_history_new()};
    return g_memdup2(&listed, sizeof listed);
}

void listed_code_free(ListedCode *listed)
{
    if (listed->folder >= 0)
        close(listed->folder);
    g_clear_pointer(&listed->map, fclose);
    g_clear_pointer(&listed->dump, fclose);
    g_hash_table_unref(listed->dump_names);
    code_history_free(listed->history);
    g_free(listed->map_name);
    g_free(listed);
}

/* Anyone can write to /tmp, so only a plain file of the process's own user is believed. */
static FILE *open_map(const ListedCode *listed, struct stat *file)
{
    const int fd = openat(listed->folder, listed->map_name,
                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (fstat(fd, file) == 0 && S_ISREG(file->st_mode) && file->st_uid == listed->owner &&
        written_ns(file) >= listed->start_ns)
        return fdopen(fd, "r");
    close(fd);
    return NULL;
}

static void read_snapshot(ListedCode *listed)
{
    struct stat file;
    FILE *map = open_map(listed, &file);
    if (!map)
        return;
    if (file.st_size != listed->seen.st_size || file.st_mtime != listed->seen.st_mtime ||
        file.st_mtim.tv_nsec != listed->seen.st_mtim.tv_nsec) {
        code_history_free(listed->history);
        listed->history = code_history_new();
        code_list_read_map(map, listed->history, 0, 0);
        listed->seen = file;
        listed->snapshot_ns = written_ns(&file);
        listed->complete_ns = UINT64_MAX;
    }
    fclose(map);
}

/* V8 writes each line before its code runs. */
static void read_log(ListedCode *listed)
{
    struct stat file;
    const uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (fstat(fileno(listed->map), &file) != 0)
        return;
    code_list_read_map(listed->map, listed->history, listed->read_ns, written_ns(&file));
    listed->read_ns = now_ns;
    /* Once it has been emptied, what it said may no longer hold. */
    const bool is_emptied = file.st_size < listed->seen.st_size;
    listed->complete_ns = is_emptied ? MIN(listed->complete_ns, now_ns) : UINT64_MAX;
    listed->seen.st_size = is_emptied ? INT64_MAX : file.st_size;
}

void listed_code_update(ListedCode *listed)
{
    if (listed->runtime == RUNTIME_V8 && !listed->map && !listed->complete_ns)
        listed->map = open_map(listed, &listed->seen);
    if (listed->map) {
        read_log(listed);
    } else if (listed->dump) {
        const uint64_t complete_ns =
            code_list_read_dump(listed->dump, listed->history, listed->dump_names);
        listed->complete_ns = complete_ns ?: listed->complete_ns;
    } else if (listed->runtime == RUNTIME_JVM) {
        read_snapshot(listed);
    }
}

uint64_t listed_code_snapshot_ns(const ListedCode *listed)
{
    return listed->snapshot_ns;
}

CodeVerdict listed_code_judge(const ListedCode *listed, uint64_t address, uint64_t from_ns,
                              uint64_t until_ns)
{
    return until_ns > listed->complete_ns
               ? (CodeVerdict){0}
               : code_history_judge(listed->history, address, from_ns, until_ns);
}
