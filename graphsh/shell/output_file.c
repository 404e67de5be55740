#include "graphsh/shell/output_file.h"

#include "common/fail.h"
#include "common/files.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/open_drafts.h"
#include "graphsh/shell/protected_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct OutputFile {
    char *path;
    char *target; /* NULL if it is written to directly */
    OpenDraft temporary;
    FILE *stream;
};

/* Unlike realpath(), it also follows a link to a file that is yet to be made. */
static char *follow_links(const char *path)
{
    char *target = g_strdup(path);
    for (int i = 0; i < MAX_LINKS; i++) {
        g_autofree char *link = g_file_read_link(target, NULL);
        if (!link)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
    }
    return target;
}

static int open_draft(OutputFile *file, const struct stat *old)
{
    file->target = follow_links(file->path);
    if (old && access(file->target, W_OK) != 0)
        return -1;
    open_drafts_add(&file->temporary);
    int descriptor = draft_open(&file->temporary.draft, file->target, old ? 0600 : 0666);
    /* Where the group cannot be kept, its permissions must not pass to another. */
    if (descriptor >= 0 && old)
        fchmod(descriptor,
               old->st_mode & (fchown(descriptor, (uid_t)-1, old->st_gid) == 0 ? 0777 : 0707));
    return descriptor;
}

static bool finish_draft(OutputFile *file)
{
    return fdatasync(fileno(file->stream)) == 0 &&
           draft_link(&file->temporary.draft, fileno(file->stream));
}

static bool names_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int open_descriptor(OutputFile *file)
{
    (void)fflush(stdout);
    /* That may be redirected, or be a stand-in without a descriptor. */
    if (names_stdout(file->path))
        return fcntl(MAX(fileno(stdout), STDOUT_FILENO), F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (stat(file->path, &status) != 0)
        return errno == ENOENT && *file->path ? open_draft(file, NULL) : -1;
    /* Opened anew, a redirected stream would have a second offset, and overwrite itself. */
    for (int standard = STDOUT_FILENO; standard <= STDERR_FILENO; standard++)
        if (file_is_open_as(file->path, standard))
            return fcntl(standard, F_DUPFD_CLOEXEC, 0);
    if (!S_ISREG(status.st_mode) || g_str_has_prefix(file->path, "/dev/fd/") ||
        g_str_has_prefix(file->path, "/proc/self/fd/"))
        return open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return open_draft(file, &status);
}

static bool cannot_write(const OutputFile *file, GError **error)
{
    if (progress_interrupted())
        return fail(error, "interrupted; %s was not written", file->path);
    return fail(error, "cannot write %s: %s", file->path, g_strerror(errno));
}

static bool is_named(const char *path)
{
    return strcmp(path, "-") != 0;
}

static OutputFile *open_unchecked(const char *path, GError **error)
{
    g_autoptr(OutputFile) file = g_new0(OutputFile, 1);
    file->path = g_strdup(path);
    int descriptor = open_descriptor(file);
    if (descriptor >= 0 && isatty(descriptor))
        console_make_way();
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (file->stream)
        return g_steal_pointer(&file);
    cannot_write(file, error);
    return NULL;
}

OutputFile *output_file_open(const char *path, GError **error)
{
    return !is_named(path) || protected_files_check(path, error) ? open_unchecked(path, error)
                                                                 : NULL;
}

OutputFile *output_file_extend(const char *path, GError **error)
{
    g_autoptr(OutputFile) file = output_file_open(path, error);
    if (file && file->target && g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(GMappedFile) old = g_mapped_file_new(path, false, error);
        if (!old)
            return NULL;
        (void)fwrite(g_mapped_file_get_contents(old) ?: "", 1, g_mapped_file_get_length(old),
                     file->stream);
    }
    return g_steal_pointer(&file);
}

FILE *output_file_stream(const OutputFile *file)
{
    return file->stream;
}

static bool commit_unchecked(OutputFile *file, GError **error)
{
    if (progress_interrupted() || fflush(file->stream) != 0 || ferror(file->stream) ||
        (file->target && !finish_draft(file)) || fclose(g_steal_pointer(&file->stream)) != 0 ||
        (file->target && rename(file->temporary.draft.path, file->target) != 0))
        return cannot_write(file, error);
    return true;
}

bool output_file_commit(OutputFile *file, GError **error)
{
    /* The command may have read the file since it was opened. */
    return (!file->target || protected_files_check(file->path, error)) &&
           commit_unchecked(file, error);
}

void output_file_free(OutputFile *file)
{
    if (file->stream)
        (void)fclose(file->stream);
    open_drafts_remove(&file->temporary);
    g_free(file->path);
    g_free(file->target);
    draft_clear(&file->temporary.draft);
    g_free(file);
}

bool output_file_write_script(const char *path, const char *text, const char *revisable,
                              GError **error)
{
    if (is_named(path) && !protected_files_check_script(path, text, revisable, error))
        return false;
    g_autoptr(OutputFile) file = open_unchecked(path, error);
    if (!file)
        return false;
    (void)fputs(text, file->stream);
    return commit_unchecked(file, error);
}
