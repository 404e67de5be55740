#include "collector/hosts/download.h"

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

struct Download {
    char *path;
    Draft draft;
    int fd;
    bool has_all_bytes;
    GError *error; /* the checking thread's, until it sets the state */
    _Atomic DownloadState state;
};

static bool fail_to_write(Download *download)
{
    return fail(&download->error, "cannot write %s: %s", download->path, g_strerror(errno));
}

/* Each chunk has the checksum that the recorder gave it. */
static bool check_chunks(const Download *download, GError **error)
{
    ChunkIndex *index = chunk_index_new(download->path, dup(download->fd), NULL, error);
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

static DownloadState check_trace(Download *download)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", download->fd);
    g_autoptr(TraceFile) file = trace_file_open(path, NULL);
    TraceOutline outline;
    if (!file || !trace_file_outline(file, &outline, NULL)) {
        fail(&download->error,
             "it sent something that this version of heddle cannot read as a trace");
        return DOWNLOAD_FAILED;
    }
    g_array_unref(outline.milestones);
    g_autoptr(Trace) trace = outline.trace;
    const char *damage = trace_summary(trace)->damage;
    if (damage)
        fail(&download->error, "%s", damage);
    return !damage && check_chunks(download, &download->error) ? DOWNLOAD_WHOLE
                                                               : DOWNLOAD_INCOMPLETE;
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
static bool publish(Download *download)
{
    return fsync(download->fd) == 0 && draft_link(&download->draft, download->fd) &&
           name_without_replacing(download->draft.path, download->path) &&
           sync_folder(download->path);
}

static void check_and_publish(void *data, G_GNUC_UNUSED void *unused)
{
    Download *download = data;
    DownloadState state = check_trace(download);
    if (state != DOWNLOAD_FAILED && !publish(download)) {
        g_clear_error(&download->error);
        fail_to_write(download);
        state = DOWNLOAD_FAILED;
    }
    download->state = state;
    g_main_context_wakeup(NULL);
}

static void begin_check(Download *download)
{
    static GThreadPool *checkers;
    if (!checkers)
        checkers = g_thread_pool_new(check_and_publish, NULL, CHECKING_THREADS, true, NULL);
    download->has_all_bytes = true;
    if (checkers && g_thread_pool_get_num_threads(checkers) > 0)
        g_thread_pool_push(checkers, download, NULL);
    else
        check_and_publish(download, NULL);
}

void download_append(Download *download, const char *bytes, size_t size, bool is_last)
{
    while (size > 0 && download->state == DOWNLOAD_UNDER_WAY) {
        const ssize_t written = write(download->fd, bytes, size);
        if (written < 0) {
            fail_to_write(download);
            download->state = DOWNLOAD_FAILED;
            return;
        }
        bytes += written;
        size -= (size_t)written;
    }
    if (is_last && download->state == DOWNLOAD_UNDER_WAY)
        begin_check(download);
}

bool download_has_all_bytes(const Download *download)
{
    return download->has_all_bytes;
}

DownloadState download_state(const Download *download)
{
    return download->state;
}

const char *download_fault(const Download *download)
{
    return download->error->message;
}

Download *download_new(const char *path, GError **error)
{
    Download *download = g_new0(Download, 1);
    download->path = g_strdup(path);
    download->fd = draft_open(&download->draft, path, 0600);
    if (download->fd >= 0)
        return download;
    fail_to_write(download);
    g_propagate_error(error, g_steal_pointer(&download->error));
    download_free(download);
    return NULL;
}

void download_free(Download *download)
{
    while (download->has_all_bytes && download->state == DOWNLOAD_UNDER_WAY)
        g_usleep(1000);
    if (download->fd >= 0)
        close(download->fd);
    draft_clear(&download->draft);
    g_clear_error(&download->error);
    g_free(download->path);
    g_free(download);
}
