/* Whoever writes a trace, or is about to replace it, holds an exclusive flock() on it. */
#include "trace/destination.h"

#include "common/draft.h"
#include "common/fail.h"
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { PRIVATE = 0600, WRITING = O_WRONLY | O_CLOEXEC | O_NOCTTY };

/* A file that may be replaced, locked so that this stays true. */
typedef struct {
    int fd; /* or -1 */
    bool is_trace;
} LockedFile;

struct Destination {
    char *path;         /* as given */
    char *target, *old; /* the file that it leads to, and where that is kept */
    int fd;
    bool is_new; /* nothing was at the path, so the file is there already, though not published */
    Draft draft;
    LockedFile of_target, of_old;
    Draft successor;
    int successor_fd; /* or -1 */
};

G_DEFINE_QUARK(heddle_destination_busy, destination_busy)

static bool fail_as_busy(const char *path, GError **error)
{
    g_set_error(error, destination_busy_quark(), 0,
                "%s is still being written by another heddle; choose another name", path);
    return false;
}

/* False if another process has it. A file system without locks cannot tell. */
static bool lock(int fd)
{
    /* NFS gives an exclusive lock only to a writer. */
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ||
           (errno == EBADF && flock(fd, LOCK_SH | LOCK_NB) == 0) || errno != EWOULDBLOCK;
}

static void release(int *fd)
{
    if (*fd < 0)
        return;
    flock(*fd, LOCK_UN); /* a forked helper may still have the descriptor */
    close(*fd);
    *fd = -1;
}

static bool claim_file(LockedFile *claim, const char *file, const char *shown, GError **error)
{
    struct stat status;
    if (lstat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a Heddle trace, so it is left alone", shown);
    claim->fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (claim->fd < 0)
        return fail(error, "%s cannot be read (%s), so it is left alone", shown, g_strerror(errno));
    if (!lock(claim->fd) || !file_is_open_as(file, claim->fd))
        return fail_as_busy(shown, error);
    claim->is_trace = file_begins_with(file, FORMAT_MAGIC);
    return claim->is_trace || lseek(claim->fd, 0, SEEK_END) == 0 ||
           fail(error, "%s is not a Heddle trace, so it is left alone", shown);
}

static bool claim_old(Destination *destination, GError **error)
{
    struct stat status;
    release(&destination->of_old.fd);
    if (!destination->of_target.is_trace || lstat(destination->old, &status) != 0 ||
        (S_ISREG(status.st_mode) && file_is_open_as(destination->old, destination->of_target.fd)) ||
        claim_file(&destination->of_old, destination->old, destination->old, error))
        return true;
    g_prefix_error(error, "cannot keep the earlier %s: ", destination->path);
    return false;
}

static bool cannot_write(const Destination *destination, GError **error)
{
    return fail(error, "cannot write %s: %s", destination->path, g_strerror(errno));
}

static bool open_new(Destination *destination, GError **error)
{
    destination->fd = open(destination->path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, PRIVATE);
    if (destination->fd < 0 && errno != EEXIST)
        return cannot_write(destination, error);
    if (destination->fd < 0 && g_file_test(destination->path, G_FILE_TEST_IS_SYMLINK))
        return fail(error, "cannot write %s: it is a link to nothing", destination->path);
    destination->is_new = destination->fd >= 0 && lock(destination->fd) &&
                          file_is_open_as(destination->path, destination->fd);
    return destination->is_new || fail_as_busy(destination->path, error);
}

static bool open_draft(Destination *destination, GError **error)
{
    /* A link stays where it is, and its target is replaced: it could be /dev/stdout. */
    destination->target = g_file_test(destination->path, G_FILE_TEST_IS_SYMLINK)
                              ? realpath(destination->path, NULL)
                              : g_strdup(destination->path);
    if (!destination->target)
        return cannot_write(destination, error);
    destination->old = g_strconcat(destination->target, ".old", NULL);
    if (!claim_file(&destination->of_target, destination->target, destination->path, error) ||
        !claim_old(destination, error))
        return false;
    destination->fd = draft_open(&destination->draft, destination->target, PRIVATE);
    return (destination->fd >= 0 && lock(destination->fd)) || cannot_write(destination, error);
}

static bool open_file(Destination *destination, GError **error)
{
    struct stat status;
    if (stat(destination->path, &status) != 0)
        return errno == ENOENT ? open_new(destination, error) : cannot_write(destination, error);
    if (S_ISREG(status.st_mode))
        return open_draft(destination, error);
    if (S_ISBLK(status.st_mode))
        return fail(error, "%s is a block device, so it is left alone", destination->path);
    destination->fd = open(destination->path, WRITING);
    return destination->fd >= 0 || cannot_write(destination, error);
}

Destination *destination_open(const char *path, GError **error)
{
    g_autoptr(Destination) destination = g_new(Destination, 1);
    *destination = (Destination){g_strdup(path), .fd = -1, .of_target.fd = -1, .of_old.fd = -1,
                                 .successor_fd = -1};
    return open_file(destination, error) ? g_steal_pointer(&destination) : NULL;
}

int destination_fd(const Destination *destination)
{
    return destination->fd;
}

bool destination_has_earlier_trace(const Destination *destination)
{
    return destination->draft.path && destination->of_target.is_trace;
}

/* If the path were free for a moment, another recorder could take it. */
static bool rotate(const char *draft, const char *target, const char *old)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, target, RENAME_EXCHANGE) != 0)
        return rename(target, old) == 0 && rename(draft, target) == 0; /* as on NFS */
    if (rename(draft, old) == 0)
        return true;
    const int cause = errno;
    renameat2(AT_FDCWD, draft, AT_FDCWD, target, RENAME_EXCHANGE);
    errno = cause;
    return false;
}

static bool replace(Destination *destination, GError **error)
{
    const char *draft = destination->draft.path, *target = destination->target;
    const LockedFile *claim = &destination->of_target;
    if (!g_file_test(target, G_FILE_TEST_EXISTS))
        return rename(draft, target) == 0 || cannot_write(destination, error);
    /* Other programs know nothing of the locks, and may have written to either name by now. */
    if (!file_is_open_as(target, claim->fd) ||
        (claim->is_trace ? !file_begins_with(target, FORMAT_MAGIC)
                         : lseek(claim->fd, 0, SEEK_END) != 0))
        return fail(error, "%s has changed meanwhile, so it is left alone", destination->path);
    if (!claim_old(destination, error))
        return false;
    return (claim->is_trace ? rotate(draft, target, destination->old)
                            : rename(draft, target) == 0) ||
           cannot_write(destination, error);
}

bool destination_publish(Destination *destination, GError **error)
{
    destination->is_new = false;
    if (!destination->draft.path)
        return true;
    if (!draft_link(&destination->draft, destination->fd))
        return cannot_write(destination, error);
    g_autoptr(GError) cause = NULL;
    const bool replaced = replace(destination, &cause);
    release(&destination->of_target.fd);
    release(&destination->of_old.fd);
    if (replaced) {
        draft_clear(&destination->draft);
        return true;
    }
    g_autofree char *kept = g_steal_pointer(&destination->draft.path);
    return fail(error, "%s; the new trace is %s", cause->message, kept);
}

static const char *file_of(const Destination *destination)
{
    return destination->target ?: destination->path;
}

bool destination_has_its_name(const Destination *destination)
{
    return !destination->is_new && file_is_open_as(file_of(destination), destination->fd);
}

void destination_drop_successor(Destination *destination)
{
    draft_clear(&destination->successor);
    release(&destination->successor_fd);
}

int destination_begin_successor(Destination *destination)
{
    destination_drop_successor(destination);
    destination->successor_fd = draft_open(&destination->successor, file_of(destination), PRIVATE);
    return destination->successor_fd;
}

bool destination_take_successor(Destination *destination)
{
    const int fd = destination->successor_fd;
    struct stat status;
    /* Whoever was let read the file still may. */
    if (fstat(destination->fd, &status) == 0 && fchown(fd, status.st_uid, status.st_gid) == 0)
        fchmod(fd, status.st_mode & ACCESSPERMS);
    if (!lock(fd) || !draft_link(&destination->successor, fd) ||
        rename(destination->successor.path, file_of(destination)) != 0)
        return false;
    destination->successor_fd = destination->fd;
    destination->fd = fd;
    destination_drop_successor(destination);
    return true;
}

void destination_free(Destination *destination)
{
    destination_drop_successor(destination);
    if (destination->is_new && file_is_open_as(destination->path, destination->fd))
        unlink(destination->path);
    draft_clear(&destination->draft);
    release(&destination->fd);
    release(&destination->of_target.fd);
    release(&destination->of_old.fd);
    g_free(destination->path);
    g_free(destination->target);
    g_free(destination->old);
    g_free(destination);
}
