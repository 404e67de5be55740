#include "collector/hosts/arrival.h"

#include "common/arrays.h"
#include "common/draft.h"
#include "common/fail.h"
#include "trace/chunk_index.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Checking holds a trace's names and last section in memory, so few are checked at once. */
enum { CHECKING_THREADS = 2 };

struct Arrival {
    char *path;
    Draft draft;
    int fd;
    bool has_all_bytes;
    GError *error; /* the checking thread's, until it sets the state */
    _Atomic ArrivalState state;
};

static bool fail_to_write(Arrival *arrival)
{
    return fail(&arrival->error, "cannot write %s: %s", arrival->path, g_strerror(errno));
}

/* Each chunk has the checksum that the recorder gave it. */
static bool check_chunks(const Arrival *arrival, GError **error)
{
    ChunkIndex *index = chunk_index_new(arrival->path, dup(arrival->fd), NULL, error);
    if (!index)
        return false;
    g_autoptr(ChunkUnpacker) unpacker = chunk_unpacker_new();
    bool is_intact = true;
    FOR_EACH(const ChunkPlace, chunk, index->chunks)
        if (is_intact && chunk_unpack(unpacker, index, chunk).content.bad)
            is_intact =
                fail(error, "the chunk at byte %" G_GUINT64_FORMAT " is damaged", chunk->offset);
    chunk_index_free(index);
    return is_intact;
}

static ArrivalState check_trace(Arrival *arrival)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", arrival->fd);
    g_autoptr(TraceFile) file = trace_file_open(path, NULL);
    TraceOutline outline;
    if (!file || !trace_file_outline(file, &outline, NULL)) {
        fail(&arrival->error, "what it sent is no trace that this version of heddle can read");
        return ARRIVAL_FAILED;
    }
    g_array_unref(outline.milestones);
    g_autoptr(Trace) trace = outline.trace;
    const char *damage = trace_summary(trace)->damage;
    if (damage)
        fail(&arrival->error, "%s", damage);
    return !damage && check_chunks(arrival, &arrival->error) ? ARRIVAL_WHOLE : ARRIVAL_INCOMPLETE;
}

static bool sync_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool is_synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
    if (fd >= 0)
        close(fd);
    return is_synced;
}

/* NFS cannot rename without replacing, and FAT cannot link. */
static bool name_without_replacing(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(from, to) == 0);
}

/* The host deletes its copy once this has succeeded. */
static bool publish(Arrival *arrival)
{
    return fsync(arrival->fd) == 0 && draft_link(&arrival->draft, arrival->fd) &&
           name_without_replacing(arrival->draft.path, arrival->path) && sync_folder(arrival->path);
}

static void check_and_publish(void *data, G_GNUC_UNUSED void *unused)
{
    Arrival *arrival = data;
    ArrivalState state = check_trace(arrival);
    if (state != ARRIVAL_FAILED && !publish(arrival)) {
        g_clear_error(&arrival->error);
        fail_to_write(arrival);
        state = ARRIVAL_FAILED;
    }
    arrival->state = state;
    g_main_context_wakeup(NULL);
}

static void begin_check(Arrival *arrival)
{
    static GThreadPool *checkers;
    if (!checkers)
        checkers = g_thread_pool_new(check_and_publish, NULL, CHECKING_THREADS, true, NULL);
    arrival->has_all_bytes = true;
    if (checkers && g_thread_pool_get_num_threads(checkers) > 0)
        g_thread_pool_push(checkers, arrival, NULL);
    else
        check_and_publish(arrival, NULL);
}

void arrival_append(Arrival *arrival, const char *bytes, size_t size, bool is_last)
{
    while (size > 0 && arrival->state == ARRIVAL_UNDER_WAY) {
        const ssize_t written = write(arrival->fd, bytes, size);
        if (written < 0) {
            fail_to_write(arrival);
            arrival->state = ARRIVAL_FAILED;
            return;
        }
        bytes += written;
        size -= (size_t)written;
    }
    if (is_last && arrival->state == ARRIVAL_UNDER_WAY)
        begin_check(arrival);
}

bool arrival_has_all_bytes(const Arrival *arrival)
{
    return arrival->has_all_bytes;
}

ArrivalState arrival_state(const Arrival *arrival)
{
    return arrival->state;
}

const char *arrival_fault(const Arrival *arrival)
{
    return arrival->error->message;
}

Arrival *arrival_new(const char *path, GError **error)
{
    Arrival *arrival = g_new0(Arrival, 1);
    arrival->path = g_strdup(path);
    arrival->fd = draft_open(&arrival->draft, path, 0600);
    if (arrival->fd >= 0)
        return arrival;
    fail_to_write(arrival);
    g_propagate_error(error, g_steal_pointer(&arrival->error));
    arrival_free(arrival);
    return NULL;
}

void arrival_free(Arrival *arrival)
{
    while (arrival->has_all_bytes && arrival->state == ARRIVAL_UNDER_WAY)
        g_usleep(1000);
    if (arrival->fd >= 0)
        close(arrival->fd);
    draft_clear(&arrival->draft);
    g_clear_error(&arrival->error);
    g_free(arrival->path);
    g_free(arrival);
}
