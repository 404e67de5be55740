#include "trace/amendment.h"

#include "common/draft.h"
#include "common/fail.h"
#include "common/files.h"
#include "trace/contents.h"
#include "trace/disk_space.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct Amendment {
    const char *path;
    int fd;
    struct stat status;
    GMappedFile *bytes;
    Trace *trace;
    TraceWriter *writer;
};

static bool load(Amendment *amendment, GError **error)
{
    const char *path = amendment->path;
    if (amendment->fd < 0)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    if (flock(amendment->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, "%s is still being recorded", path);
    if (fstat(amendment->fd, &amendment->status) != 0 || !S_ISREG(amendment->status.st_mode))
        return fail(error, "%s is not an ordinary file", path);
    amendment->bytes = g_mapped_file_new_from_fd(amendment->fd, FALSE, error);
    if (!amendment->bytes)
        return false;
    amendment->trace = trace_open_bytes(path, g_mapped_file_get_contents(amendment->bytes),
                                        g_mapped_file_get_length(amendment->bytes), error);
    if (!amendment->trace)
        return false;
    const Trace *trace = amendment->trace;
    if (!trace->intact.has_all_code)
        return fail(error, "cannot add names to %s: %s", path, trace->summary.damage);
    amendment->writer = trace_writer_new_after(trace->intact.functions);
    return true;
}

Amendment *amendment_open(const char *path, GError **error)
{
    g_autoptr(Amendment) amendment = g_new(Amendment, 1);
    *amendment = (Amendment){path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    return load(amendment, error) ? g_steal_pointer(&amendment) : NULL;
}

void amendment_free(Amendment *amendment)
{
    trace_writer_free(amendment->writer);
    trace_close(amendment->trace);
    g_clear_pointer(&amendment->bytes, g_mapped_file_unref);
    if (amendment->fd >= 0)
        close(amendment->fd);
    g_free(amendment);
}

const Trace *amendment_trace(const Amendment *amendment)
{
    return amendment->trace;
}

uint32_t amendment_site_count(const Amendment *amendment)
{
    return amendment->trace->sites->len;
}

StoredSite amendment_site(const Amendment *amendment, SiteId id)
{
    const LoadedSite *site = AT(amendment->trace->sites, LoadedSite, id);
    return (StoredSite){{site->module, site->address, site->function},
                        site->frame_count
                            ? AT(amendment->trace->site_frames, TraceSiteFrame, site->first_frame)
                            : NULL,
                        site->frame_count,
                        site->callee};
}

uint32_t amendment_function_count(const Amendment *amendment)
{
    return amendment->trace->intact.functions;
}

TraceWriter *amendment_writer(Amendment *amendment)
{
    return amendment->writer;
}

static bool write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written = 0; size > 0; bytes += written, size -= (size_t)written)
        if ((written = write(fd, bytes, size)) < 0)
            return false;
    return true;
}

static bool write_copy(Amendment *amendment, GBytes *added, int fd)
{
    const char *bytes = g_mapped_file_get_contents(amendment->bytes);
    const size_t size = g_mapped_file_get_length(amendment->bytes);
    const size_t intact = amendment->trace->intact.bytes;
    /* Otherwise a file that root amends would be unreadable to its owner. */
    if (geteuid() == 0 && fchown(fd, amendment->status.st_uid, amendment->status.st_gid) != 0)
        return false;
    return fchmod(fd, 0600) == 0 && write_all(fd, bytes, intact) &&
           write_all(fd, g_bytes_get_data(added, NULL), g_bytes_get_size(added)) &&
           write_all(fd, bytes + intact, size - intact) && fsync(fd) == 0;
}

static bool is_unchanged(const Amendment *amendment, const char *file)
{
    const struct stat *then = &amendment->status;
    struct stat now;
    return stat(file, &now) == 0 && file_is_same(&now, then) && now.st_size == then->st_size;
}

static bool cannot_replace(const Amendment *amendment, const char *cause, GError **error)
{
    return fail(error, "cannot replace %s: %s", amendment->path, cause);
}

static bool replace(Amendment *amendment, const char *file, Draft *draft, int fd, GError **error)
{
    g_autoptr(GBytes) added = trace_writer_pack_code(amendment->writer);
    if (!disk_space_check(fd, g_mapped_file_get_length(amendment->bytes) + g_bytes_get_size(added),
                          amendment->path, error))
        return false;
    if (!write_copy(amendment, added, fd) || !draft_link(draft, fd))
        return cannot_replace(amendment, g_strerror(errno), error);
    if (!is_unchanged(amendment, file))
        return cannot_replace(amendment, "it has changed meanwhile", error);
    return rename(draft->path, file) == 0 || cannot_replace(amendment, g_strerror(errno), error);
}

bool amendment_commit(Amendment *amendment, GError **error)
{
    /* A link stays, and its target is replaced. */
    g_autofree char *file = realpath(amendment->path, NULL) ?: g_strdup(amendment->path);
    /* Signals are blocked, so that no temporary file is left behind. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    Draft draft = {0};
    const int fd = draft_open(&draft, file, 0600);
    const bool replaced = fd >= 0 ? replace(amendment, file, &draft, fd, error)
                                  : cannot_replace(amendment, g_strerror(errno), error);
    if (fd >= 0)
        close(fd);
    draft_clear(&draft);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return replaced;
}
